package testkit

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// A Workload is a program of test/gpu/programs. The GPU suite runs it, and CI replays its recording.
type Workload struct {
	Name    string
	Program string
	Flags   []string // flags of gpuspan run, none of which may change the shape of traces
	Wrapper []string // the command that runs the program, if it needs one other than python3; under sh, the program is $0
	check   func(*testing.T, Result)
}

// Workloads lists them all.
var Workloads = []Workload{
	{Name: "graphs", Program: "graphs.cu", Flags: []string{"--kernel-params"}, check: checkGraphs},
	{Name: "whole-graphs", Program: "graphs.cu", Flags: []string{"--whole-graphs"}, check: checkWholeGraphs},
	{Name: "slow", Program: "slow.cu", Flags: []string{"--kernel-params"}, check: checkSlow},
	{Name: "two-processes", Program: "known.cu", check: checkTwoProcesses, Wrapper: []string{"sh", "-c", `export SLURM_JOB_ID=4711 SLURM_NTASKS=2
		SLURM_PROCID=0 CUDA_VISIBLE_DEVICES=0 "$0" steps &
		SLURM_PROCID=1 CUDA_VISIBLE_DEVICES=$(nvidia-smi --id=0 --query-gpu=uuid --format=csv,noheader) "$0" steps && wait $!`}},
	{Name: "generate", Program: "generate.py", check: checkGenerate},
	{Name: "compiled", Program: "compiled.py", check: checkCompiled},
	{Name: "operators", Program: "operators.py", check: checkOperators},
	{Name: "jax", Program: "jax_steps.py", check: checkJAX},
	{Name: "cupy", Program: "cupy_kernels.py", check: checkCuPy},
	{Name: "triton", Program: "triton_kernels.py", Flags: []string{"--kernel-params"}, check: checkTriton},
	{Name: "nccl", Program: "collective.py", check: checkNCCL, Wrapper: []string{"torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"}},
	{Name: "batching", Program: "batching_server.py", check: checkBatching},
	{Name: "no-ranges", Program: "no_ranges.py", check: checkNoRanges},
}

// Verify checks what holds for every workload, and then what holds for w.
func (w Workload) Verify(t *testing.T, r Result) {
	t.Helper()
	r.Says(t, "Nothing was lost")
	r.Lacks(t, "Sampled out", "metrics")
	sizes, refs := map[string]int{}, map[string]bool{}
	var ops, kernelTime int
	for _, s := range r.Spans {
		sizes[s.Trace]++
		if sizes[s.Trace] == 2001 {
			t.Errorf("the trace of %s is over the cap", s.Name)
		}
		refs[s.Ref()] = true
		if _, onGPU := s.Attrs["cuda.device.uuid"]; onGPU && len(s.Children) == 0 {
			ops += Spans{s}.Count()
		}
		if s.Kind() == "kernel" || s.Kind() == "graph" && len(s.Children) == 0 {
			kernelTime += s.Time()
		}
	}
	command := slices.MaxFunc(r.Spans.OfKind("process"), func(a, b *Span) int { return int(b.Start - a.Start) })
	want := command.Int("gpuspan.gpu.ops")
	if ops != want || ops == 0 {
		t.Errorf("the spans stand for %d GPU operations, of %d", ops, want)
	}
	kernels := r.Metrics.Of("gpuspan.kernel.duration").Total()
	if math.Abs(kernels.Value*1e9-float64(kernelTime)) > 1 || len(kernels.Exemplars) == 0 {
		t.Errorf("kernels took %d ns by their spans and %v s by the metric, which has %d exemplars", kernelTime, kernels.Value, len(kernels.Exemplars))
	}
	for _, p := range r.Metrics {
		i := slices.IndexFunc(p.Exemplars, func(ref string) bool { return !refs[ref] })
		if i >= 0 {
			t.Errorf("an exemplar of %s %v is of no span", p.Name, p.Attrs)
		}
	}
	events := command.Int("gpuspan.ranges") + command.Int("gpuspan.marks") + command.Int("gpuspan.gpu.ops") + command.Int("gpuspan.calls")
	got := r.Metrics.Of("gpuspan.events", "gpuspan.outcome", "exported").Total().Value
	if int(got) != events {
		t.Errorf("the ledger's metric has %v events, of %d", got, events)
	}
	w.check(t, r)
}

// Time returns s's duration, or the sum of those that it stands for.
func (s *Span) Time() int {
	if sum, folded := s.Attrs["gpuspan.fold.sum_ns"].(int); folded {
		return sum
	}
	return int(s.End - s.Start)
}

// wantTrees checks that there are n spans, and that each is the tree.
func wantTrees(t *testing.T, spans Spans, n int, tree string) {
	t.Helper()
	if len(spans) != n {
		t.Fatalf("got %d spans, want %d like %s", len(spans), n, tree)
	}
	for _, s := range spans {
		got := s.Tree()
		if got != tree {
			t.Fatalf("got %.1000s, want %s", got, tree)
		}
	}
}

// wantCount checks how many spans these stand for.
func wantCount(t *testing.T, what string, spans Spans, n int) {
	t.Helper()
	got := spans.Count()
	if got != n {
		t.Fatalf("got %d %s, want %d", got, what, n)
	}
}

// BatchingCallers returns the refs of the requests that batching_server.py serves.
func BatchingCallers() (refs []string) {
	for n := 1; n <= 12; n++ {
		refs = append(refs, fmt.Sprintf("%032x/%016x", n, n))
	}
	return refs
}
