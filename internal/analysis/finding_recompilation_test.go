package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestLoadsAreRecompilationOnlyIfTheyGoOnAfterTheWarmUp(t *testing.T) {
	for loads, evidence := range map[int]string{10: "load", warmUpSteps: ""} {
		checkFinding(t, recompilation, evidence, func(s *eventtest.Stream) {
			steps(s, 10, func(i int) {
				if i < loads {
					s.Call(event.OpLoad, func() { s.Sleep(20 * time.Millisecond) })
				}
				s.Launch("k", time.Millisecond)
				s.Sync()
			})
		})
	}
}
