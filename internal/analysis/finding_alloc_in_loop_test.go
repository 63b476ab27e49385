package analysis

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestAllocationsAreFoundOnlyIfTheyGoOnAfterTheWarmUp(t *testing.T) {
	run := func(allocating int) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 50, func(i int) {
				if i < allocating {
					s.Call(event.OpAlloc, func() { s.Sleep(2 * ms) })
				}
				computeAndWait(s, ms)
			})
		})
	}
	f := wantOnly(t, run(50).Findings(), "alloc-in-loop", "1 call a step", "2.00 ms each")
	wantAbout(t, f.PerStep, 2*ms)
	wantNone(t, run(2), "bound by the GPU")
}
