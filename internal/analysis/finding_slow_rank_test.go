package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestARankIsSlowIfItsStepsTakeAFifthLonger(t *testing.T) {
	for second, evidence := range map[time.Duration]string{15 * time.Millisecond: "In rank 1", 11 * time.Millisecond: ""} {
		checkFinding(t, "slow-rank", evidence, func(s *eventtest.Stream) {
			steps(s, 10, func(int) { s.Sleep(10 * time.Millisecond) })
			s.Process = 2
			s.StartProcess("RANK=1")
			steps(s, 10, func(int) { s.Sleep(second) })
		})
	}
}
