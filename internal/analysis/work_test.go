package analysis

import (
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func TestRowsHaveTheFactsOfAGraphsNodes(t *testing.T) {
	nodes := eventtest.Chain(1, 0, 4*ms, ms, 2*ms)
	nodes[0].Work.Kernel = withMemory(eventtest.Shaped("gemm", 500, 256), 100<<10, 64).Kernel
	nodes[1].Work.Kernel = eventtest.Shaped("gemm", 800, 256).Kernel
	nodes[2].Work.Op, nodes[2].Work.Kernel, nodes[2].Work.Bytes = event.OpMemcpy, event.Kernel{}, 50e6
	r := resultOf(t, func(s *eventtest.Stream) {
		s.Emit(&event.Device{Limits: eventtest.Limits})
		repeat(s, 40, func(int) {
			s.Replay(nodes, 0)
			s.Sync()
		})
	})
	want := stats.Launch{Blocks: 500, Threads: 256, SharedMemory: 100 << 10, LocalMemory: 64, Occupancy: 0.25, Limit: "shared memory", BlocksPerSM: 2, Waves: 2.5}
	for _, rows := range [][]stats.Row{r.Kernels, {r.Steady.Kernels[0].Row, r.Steady.Kernels[1].Row}} {
		if *rows[0].Launch != want || rows[1].Bytes != 50e6*rows[1].Count || rows[1].BytesPerSecond != 25e9 {
			t.Errorf("got %+v and %+v", rows[0].Launch, rows[1])
		}
	}
	var kinds []stats.KindRow
	for _, k := range r.Steady.Kinds {
		kinds = append(kinds, stats.KindRow{Kind: k.Kind, PerStep: k.PerStep})
	}
	if !slices.Equal(kinds, []stats.KindRow{{Kind: "gemm", PerStep: 5e6}, {Kind: "copy", PerStep: 2e6}}) {
		t.Errorf("got %+v", r.Steady.Kinds)
	}
}
