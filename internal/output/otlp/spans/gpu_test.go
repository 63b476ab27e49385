package spans_test

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestAKernelHasAnOccupancyOnlyOnAGPUWithKnownLimits(t *testing.T) {
	s := newRun(correlate.Config{})
	s.Emit(&event.Device{Index: 1, Limits: eventtest.Limits})
	w := eventtest.Shaped("gemm", 600, 256)
	w.Kernel.Registers, w.Kernel.LocalMemory = 64, 128
	s.In("unknown", func() { s.launch(w) })
	w.Device = 1
	s.In("known", func() { s.launch(w) })
	spans := s.spans(t)
	spans.One(t, "known").Children.One(t, "gemm").Want(t, map[string]any{
		"cuda.kernel.kind": "gemm", "cuda.kernel.local_memory": 128, "cuda.kernel.occupancy": 0.5,
		"cuda.kernel.occupancy_limit": "registers", "cuda.kernel.blocks_per_sm": 4, "cuda.kernel.waves": 1.5,
	})
	spans.One(t, "unknown").Children.One(t, "gemm").Want(t, map[string]any{"cuda.kernel.kind": "gemm", "cuda.kernel.occupancy": nil})
}
