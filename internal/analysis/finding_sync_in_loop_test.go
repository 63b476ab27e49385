package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestAWaitInEveryStepIsFoundIfTheGPUIdlesAfterIt(t *testing.T) {
	run := func(work time.Duration) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 50, func(int) {
				compute(s, work)
				s.In("item", s.Sync)
				s.Sleep(100 * µs)
			})
		})
	}
	f := wantOnly(t, run(200*µs).Findings(), "sync-in-loop", `1 time a step, mostly in "item"`)
	wantAbout(t, f.PerStep, 100*µs)
	wantNone(t, run(10*ms), "bound by the GPU")
}
