package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestAWaitInEveryStepIsFoundIfTheGPUIdlesAfterIt(t *testing.T) {
	for kernel, evidence := range map[time.Duration]string{200 * time.Microsecond: `49 times, mostly in "item"`, 10 * time.Millisecond: ""} {
		checkFinding(t, "sync-in-loop", evidence, func(s *eventtest.Stream) {
			steps(s, 50, func(int) {
				s.Launch("k", kernel)
				s.In("item", s.Sync)
				s.Sleep(100 * time.Microsecond)
			})
		})
	}
}
