package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestShortKernelsWithGapsBetweenThemAreLaunchBound(t *testing.T) {
	for kernel, evidence := range map[time.Duration]string{2 * time.Microsecond: "ran 200 kernels of 2.00 µs", 19 * time.Microsecond: ""} {
		checkFinding(t, "launch-bound", evidence, func(s *eventtest.Stream) {
			steps(s, 200, func(int) {
				s.Launch("k", kernel)
				s.Sleep(20 * time.Microsecond)
			})
		})
	}
}
