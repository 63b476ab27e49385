package correlate

import (
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
)

func TestOnlyALongAllocationIsAStall(t *testing.T) {
	for took, want := range map[int64][]string{minBlocking / 2: nil, minBlocking: {"<app>(.)"}} {
		s := newScript(Config{})
		s.Call(event.OpAlloc, func() { s.Now += took })
		s.finish(t)
		if !slices.Equal(s.traces, want) {
			t.Errorf("an allocation of %d ns gave %q, want %q", took, s.traces, want)
		}
	}
}
