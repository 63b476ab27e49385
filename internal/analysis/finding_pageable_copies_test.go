package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestCopiesInALoopAreFoundOnlyIfTheyArePageable(t *testing.T) {
	run := func(memory event.Copy) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 30, func(int) {
				s.LaunchWork(event.Work{Op: event.OpMemcpy, Copy: memory, Bytes: 1 << 20}, ms)
				computeAndWait(s, 3*ms)
			})
		})
	}
	pageable, pinned := event.Copy{Source: 1}, event.Copy{Source: 2}
	f := wantOnly(t, run(pageable).Findings(), "pageable-copies", "1 copy a step", "1 MiB", "1.0 GB/s")
	wantAbout(t, f.PerStep, ms)
	wantNone(t, run(pinned), "bound by the GPU")
}

func TestSavingTheResultOnceIsNoFault(t *testing.T) {
	wantNone(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 200, func(int) { computeAndWait(s, 3*ms) })
		s.LaunchWork(event.Work{Op: event.OpMemcpy, Copy: event.Copy{Source: 1}, Bytes: 1 << 30}, time.Second)
		upload(s, 2)
	}), "bound by the GPU")
}
