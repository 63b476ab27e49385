package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestGoRangesUnderTheWrapper(t *testing.T) {
	r := trace(t, filepath.Join(work, "goranges")).Succeeded(t)
	r.Spans.WantForest(t, "outer[loaded é](upload read["+strings.Repeat("long", 100)+"]) request(infer(left open))")
	r.Spans.One(t, "outer").Want(t, map[string]any{"nvtx.category": "one", "thread.name": "main thread"})
	r.Spans.One(t, "upload").Want(t, map[string]any{"nvtx.color": "#76B900", "nvtx.payload": 200})
	r.Spans.One(t, "read").Want(t, map[string]any{"nvtx.color": "#000000", "nvtx.payload": 2.5, "nvtx.category": "disk", "nvtx.domain": "io"})
	r.Spans.One(t, "request").Want(t, map[string]any{"nvtx.payload": 7, "nvtx.domain": "io"})
	if r.Stdout != "ids: true sampled: true\n" {
		t.Errorf("it printed %q", r.Stdout)
	}
}

// Hiding the GPU gives the same trees on every machine. The GPU suite has the rest.

func TestDemoWithoutAGPU(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "-1")
	r := trace(t, filepath.Join(work, "vectoradd")).Succeeded(t)
	r.Spans.WantForest(t, "vector add(upload compute download)")
	if !strings.Contains(r.Stdout, "ranges alone") || !strings.Contains(r.Stdout, "1 + 2 = 3") {
		t.Errorf("it printed %q", r.Stdout)
	}
}

func TestGoServiceWithoutAGPU(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "-1")
	testkit.CheckGoService(t, gpuspan, filepath.Join(work, "service"), "predict(infer)", func(*testing.T, int, *testkit.Span) {})
}
