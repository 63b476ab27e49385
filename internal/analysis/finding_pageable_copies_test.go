package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestCopiesInALoopAreFoundOnlyIfTheyArePageable(t *testing.T) {
	pageable, pinned := event.Copy{Source: 1}, event.Copy{Source: 2}
	for memory, evidence := range map[event.Copy]string{pageable: "10 transfers of pageable memory, 10 MiB in all", pinned: ""} {
		checkFinding(t, "pageable-copies", evidence, func(s *eventtest.Stream) {
			steps(s, 10, func(int) {
				s.LaunchWork(event.Work{Op: event.OpMemcpy, Copy: memory, Bytes: 1 << 20}, time.Millisecond)
				s.Launch("k", 3*time.Millisecond)
			})
		})
	}
}
