package testkit

import (
	"strings"
	"testing"
)

func checkGraphs(t *testing.T, r Result) {
	const whole = "graph launch(memset first(attention(attend) spin) second(attention(attend) spin) output(memcpy DtoD))"
	const bare = "graph launch(memset attend spin attend spin memcpy DtoD)"
	spans := r.Spans.WithoutStalls()
	wantTrees(t, spans.Named("replay"), 20, "replay("+whole+")")
	wantTrees(t, spans.Named("updated alike"), 1, "updated alike("+whole+")")
	wantTrees(t, spans.Named("updated otherwise"), 1, "updated otherwise("+bare+")")
	wantTrees(t, spans.Named("nested"), 1, "nested("+bare+")")
	wantTrees(t, spans.OfKind("window"), 3, "<graphs>("+bare+")")
	for _, replay := range spans.Named("replay") {
		launch := replay.Children[0]
		launch.Want(t, map[string]any{"gpuspan.kind": "graph", "gpuspan.gpu.ops": 6, "gpuspan.gpu.busy_ns": replay.Int("gpuspan.gpu.busy_ns")})
		layer := launch.Children[1]
		layer.Want(t, map[string]any{"gpuspan.kind": "range", "gpuspan.replayed": true, "gpuspan.gpu.ops": 2})
		attend, spin := layer.Children[0].Children[0], layer.Children[1]
		attend.Want(t, map[string]any{"cuda.kernel.param_sizes": []any{0x140, 4}})
		if layer.Start != attend.Start || layer.End != spin.End {
			t.Errorf("a replayed range does not have the times of its work")
		}
	}
}

func checkWholeGraphs(t *testing.T, r Result) {
	wantTrees(t, r.Spans.WithoutStalls().Named("replay"), 20, "replay(graph launch)")
	wantCount(t, "kernels", r.Spans.OfKind("kernel"), 0)
	for _, launch := range r.Spans.OfKind("graph") {
		if launch.Time() < 200_000 || launch.Int("cuda.graph.id") == 0 {
			t.Errorf("a graph with two kernels of 100 µs took %d ns: %v", launch.Time(), launch.Attrs)
		}
	}
}

func checkSlow(t *testing.T, r Result) {
	for name, wait := range map[string]string{"stream": "stream sync", "device": "device sync", "event": "event sync", "copy": "blocking copy", "free": "blocking free"} {
		s := r.Spans.One(t, "wait for "+name).Children.One(t, wait)
		s.Want(t, map[string]any{"gpuspan.kind": "sync"})
		if s.End < s.Parent.Children.One(t, "spin").End || s.End > s.Parent.End {
			t.Errorf("%s does not last until the kernel's end", wait)
		}
	}
	loads := r.Spans.One(t, "first launch").Children.Named("module load").OfKind("compile")
	if len(loads) == 0 {
		t.Error("the first launch loaded no module")
	}
	for name, size := range map[string]int{"compile": 0x140, "compile again": 4} {
		work := r.Spans.One(t, name).Children
		work.One(t, "jit").Want(t, map[string]any{"gpuspan.kind": "compile"})
		work.One(t, "from_ptx").Want(t, map[string]any{"cuda.kernel.param_sizes": []any{size}})
	}
	for _, k := range r.Spans.Named("takes_struct") {
		k.Want(t, map[string]any{"cuda.kernel.param_sizes": []any{1, 0x140, 8}})
	}
	if sizes, known := r.Spans.One(t, "empty").Attrs["cuda.kernel.param_sizes"].([]any); !known || len(sizes) > 0 {
		t.Errorf("a kernel without parameters has the sizes %v", sizes)
	}

	rates := map[string]int{}
	for _, memory := range []string{"pageable", "pinned"} {
		work := r.Spans.One(t, memory).Children
		s := work.One(t, "memcpy HtoD")
		s.Want(t, map[string]any{"cuda.memcpy.host_memory": memory, "cuda.memcpy.bytes_per_second": int(float64(64<<20) * 1e9 / float64(s.Time()))})
		blocked := len(work.Named("blocking copy")) > 0
		if blocked != (memory == "pageable") {
			t.Errorf("the %s copy is %s", memory, work.join())
		}
		rates[memory] = s.Int("cuda.memcpy.bytes_per_second")
	}
	t.Logf("bytes a second: %v", rates)
	got := r.Metrics.Of("gpuspan.memcpy.bytes", "cuda.memcpy.kind", "HtoD").Total().Value
	if got != 2*64<<20 {
		t.Errorf("the metric has %v bytes", got)
	}

	// The program goes on after its lack of memory.
	for name, want := range map[string]string{"out of memory": "", "bad launch": "cuLaunchKernel: CUDA_ERROR_INVALID_VALUE"} {
		s := r.Spans.One(t, name)
		if s.Error != want || len(s.Events) != 1 {
			t.Fatalf("%s has the error %q", s.Tree(), s.Error)
		}
	}
	r.Spans.One(t, "bad launch").Want(t, map[string]any{"error.type": "CUDA_ERROR_INVALID_VALUE"})
	r.Spans.One(t, "out of memory").Events[0].Want(t, map[string]any{"error.type": "CUDA_ERROR_OUT_OF_MEMORY", "cuda.bytes": 1 << 40, "gpuspan.recovered": true})
	wantCount(t, "errors", r.Spans.Where(func(s *Span) bool { return s.Error != "" }), 1)
	r.Says(t, "1 CUDA call failed: cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY", "host threads held up")
}

func checkTwoProcesses(t *testing.T, r Result) {
	wantTrees(t, r.Spans.WithoutStalls().Named("step"), 2*10, "step(empty empty empty)")
	pids, first := map[any]any{}, r.Spans.OfKind("kernel")[0]
	for _, k := range r.Spans.OfKind("kernel") {
		k.Want(t, map[string]any{"cuda.device.index": 0, "cuda.device.uuid": first.Attrs["cuda.device.uuid"]})
		pids[k.Resource["gpuspan.rank"]] = k.Resource["process.pid"]
		if k.Resource["gpuspan.job.id"] != "4711" || k.Resource["gpuspan.world_size"] != 2 {
			t.Fatalf("a kernel's resource is %v", k.Resource)
		}
	}
	if pids[0] == nil || pids[1] == nil || pids[0] == pids[1] {
		t.Errorf("the ranks' pids are %v", pids)
	}
	busy := r.Metrics.Of("gpuspan.gpu.busy")
	if len(busy) != 1 || busy[0].Value <= 0 || strings.Count(r.Stderr, "was busy") != 1 {
		t.Errorf("they do not share one GPU: %v", busy)
	}
}
