package testkit

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// These checks serve both the GPU suite and the replay of its recordings.

// CheckEveryKind checks the spans of the scenario every-kind in test/gpu/programs/known.cu.
func CheckEveryKind(t *testing.T, spans Spans) {
	t.Helper()
	spans = spans.WithoutStalls().ByMessage()
	want := map[string]string{
		"transfers":      "transfers(memcpy HtoD memset memcpy DtoD memcpy DtoH)",
		"block":          "block(spin)",
		"other launches": "other launches[cuLaunchKernel failed](empty empty empty)",
		"capture":        "capture",
	}
	for step := 1; step <= 10; step++ {
		name := fmt.Sprint("step ", step)
		want[name] = name + "(" + strings.TrimSpace(strings.Repeat("saxpy ", step)) + ")"
		r := spans.One(t, name)
		for _, k := range r.Children {
			if k.Start < r.End {
				t.Errorf("a kernel of %s ran before the range closed, so its parent proves nothing", name)
			}
			k.Want(t, map[string]any{
				"cuda.kernel.name": "void blas::saxpy<float>(float, float*)", "cuda.kernel.shared_memory": 256 + 128,
				"cuda.kernel.grid": []any{step, 2, 3}, "cuda.kernel.block": []any{64, 1, 1},
				"cuda.stream.name": "work", "cuda.device.index": 0, "cuda.device.name": "first",
			})
		}
		r.Want(t, map[string]any{"gpuspan.gpu.ops": step})
	}
	for name, tree := range want {
		r := spans.One(t, name)
		r.Want(t, map[string]any{"gpuspan.incomplete": nil})
		got := r.Tree()
		if got != tree {
			t.Fatalf("got %s, want %s", got, tree)
		}
	}
	spans.One(t, "memcpy HtoD").Want(t, map[string]any{"cuda.bytes": 1 << 20, "cuda.memcpy.host_memory": "pageable", "cuda.stream.name": "default"})
	spans.One(t, "memcpy DtoH").Want(t, map[string]any{"cuda.bytes": 4096, "cuda.memcpy.host_memory": "pinned", "cuda.memcpy.kind": "DtoH"})
	spans.One(t, "memcpy DtoD").Want(t, map[string]any{"cuda.bytes": 2048, "cuda.memcpy.host_memory": nil})

	spin := spans.One(t, "block").Children[0]
	off := float64(spin.End-spin.Start)/50e6 - 1
	t.Logf("the 50 ms kernel took %d ns: %+.4f%%", spin.End-spin.Start, 100*off)
	if math.Abs(off) > 0.01 {
		t.Error("that is more than 1% off")
	}

	replays := spans.Named("replay").Where(func(s *Span) bool { return s.Tree() == "replay(graph launch(memset empty spin))" })
	threads := spans.Where(func(s *Span) bool { return strings.HasPrefix(s.Name, "thread ") && len(s.Children) == 20 })
	if len(replays) != 3 || len(threads) != 8 {
		t.Errorf("%d replays and %d threads are whole, want 3 and 8", len(replays), len(threads))
	}
	for _, r := range threads {
		for _, k := range r.Children {
			if r.Name != fmt.Sprint("thread ", k.Int("thread.id")) {
				t.Errorf("a kernel of thread %d is under %s", k.Int("thread.id"), r.Name)
			}
		}
	}
	got := spans.OfKind("window").Forest()
	if got != "<known>(empty)" {
		t.Errorf("the windows are %s", got)
	}
	kernels, wantKernels := len(spans.OfKind("kernel")), 1+55+3+3*2+8*20+1
	if kernels != wantKernels {
		t.Errorf("got %d kernels, want %d", kernels, wantKernels)
	}
}

// WorkByRange counts GPU spans by "range: kind", looking past the ranges that libraries add.
func WorkByRange(spans Spans) map[string]int {
	counts := map[string]int{}
	for _, s := range spans {
		if _, onGPU := s.Attrs["cuda.stream.id"]; onGPU {
			r := s.Parent
			for r.Attrs["nvtx.domain"] != nil {
				r = r.Parent
			}
			counts[r.Name+": "+s.Kind()]++
		}
	}
	return counts
}

// CheckTraining checks the spans of examples/pytorch/train.py.
func CheckTraining(t *testing.T, spans Spans) {
	t.Helper()
	steps := spans.Named("step").OfKind("range")
	if len(steps) != 10 {
		t.Fatalf("got %d steps, want 10", len(steps))
	}
	for i, step := range steps {
		step.Want(t, map[string]any{"gpuspan.sequence": i})
	}
	inferred := 0
	for _, k := range spans.OfKind("kernel") {
		if k.Attrs["gpuspan.parent.inferred"] == true {
			inferred++
			if k.Parent.Name != "backward" || k.Int("thread.id") == k.Parent.Int("thread.id") {
				t.Errorf("%s was inferred to be under %s", k.Name, k.Parent.Name)
			}
		}
	}
	if inferred == 0 {
		t.Error("no kernel of the autograd thread is under backward")
	}
}
