package analysis

import (
	"fmt"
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
	f := wantOnly(t, run(200*µs).Findings(), "sync-in-loop", `once a step, mostly in "item"`)
	wantAbout(t, f.PerStep, 100*µs)
	wantNone(t, run(10*ms), "bound by the GPU")
}

func TestWithAWaitAfterEveryFewLaunchesTheLateLaunchesAreTheWaitsFault(t *testing.T) {
	f := wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 200, func(int) {
			for i := range 3 {
				s.Sleep(20 * µs)
				s.Launch(fmt.Sprint("reduce", i), 2*µs)
			}
			s.Sync()
			s.Sleep(10 * µs)
		})
	}).Findings(), "sync-in-loop")
	wantAbout(t, f.PerStep, 66*µs)
}
