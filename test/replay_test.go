package test

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"google.golang.org/protobuf/proto"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func replay(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	c := testkit.NewCollector(t)
	r := cli(t, append([]string{"export", "--endpoint", c.GRPC}, args...)...).Succeeded(t)
	r.Lacks(t, "do not add up")
	r.Spans, r.Metrics = c.Spans(), c.Metrics()
	r.Spans.Check(t, testkit.BatchingCallers()...)
	return r
}

// The recordings in testdata are from the GPU suite: see docs/contributing.md.

func TestRecordedCUDAProgram(t *testing.T) {
	r := replay(t, "testdata/every-kind.gpuspan")
	testkit.CheckEveryKind(t, r.Spans)
	r.Says(t, ") was busy for 50.", "25 ranges, 0 marks, 233 GPU operations", "Nothing was lost")
	service := func(spans testkit.Spans) any { return spans.OfKind("kernel")[0].Resource["service.name"] }
	single := replay(t, "--single-service", "--service=x", "testdata/every-kind.gpuspan").Spans
	if service(r.Spans) != "known-gpu" || service(single) != "x" {
		t.Errorf("kernels are in the services %v and %v", service(r.Spans), service(single))
	}
}

func TestRecordedTrainingAgreesWithTorchProfiler(t *testing.T) {
	spans := replay(t, "--max-trace-duration=1m", "testdata/pytorch-train.gpuspan").Spans
	testkit.CheckTraining(t, spans)
	profiled := map[string]int{
		"setup: memcpy": 15, "load: memcpy": 10, "forward: kernel": 170, "forward: memset": 62, "backward: kernel": 580,
		"backward: memcpy": 30, "backward: memset": 212, "optimizer: kernel": 75, "read loss: memcpy": 10,
	}
	diff := cmp.Diff(profiled, testkit.WorkByRange(spans))
	if diff != "" {
		t.Error(diff)
	}
}

func TestRecordedWorkloads(t *testing.T) {
	for _, w := range testkit.Workloads {
		t.Run(w.Name, func(t *testing.T) { w.Verify(t, replay(t, "testdata/"+w.Name+".gpuspan")) })
	}
}

func TestContainersKeepTheTotalsOfWholeTraces(t *testing.T) {
	whole := replay(t, "--max-trace-duration=1m", "testdata/pytorch-train.gpuspan").Spans.OfKind("range")
	for i, r := range replay(t, "--max-trace-duration=1ms", "testdata/pytorch-train.gpuspan").Spans.OfKind("range") {
		r.Want(t, map[string]any{"gpuspan.gpu.ops": whole[i].Attrs["gpuspan.gpu.ops"], "gpuspan.gpu.busy_ns": whole[i].Attrs["gpuspan.gpu.busy_ns"]})
	}
}

func TestReplayGivesTheSpansOfTheLiveRun(t *testing.T) {
	folder := t.TempDir()
	live := testkit.Trace(t, gpuspan, []string{"RANK=3"}, "--output", folder+"/it's %r%%", "sh", "-c", `"$0" forms; "$0" attributes; exit 3`, program(t, "nvtx.c"))
	live.Says(t, `gpuspan export '`+folder+`/it'\''s 3%'`)
	replayed := replay(t, folder+"/it's 3%")
	diff := cmp.Diff(live.Spans, replayed.Spans, cmpopts.IgnoreFields(testkit.Span{}, "Parent", "Children"))
	if diff != "" || len(live.Spans) < 10 {
		t.Errorf("of %d spans:\n%s", len(live.Spans), diff)
	}
	if info, err := os.Stat(folder + "/it's 3%"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the recording is not private: %v, %v", info, err)
	}
}

func TestRecordedCrashesAndPauses(t *testing.T) {
	testkit.CheckHang(t, replay(t, "testdata/hang.gpuspan"))
	testkit.CheckIllegalAccess(t, replay(t, "testdata/illegal-access.gpuspan"))
	testkit.CheckProfilerAPI(t, replay(t, "testdata/profiler-api.gpuspan"))

	r := reportOn(t, "testdata/profiler-api.gpuspan")
	d := r.Devices[0]
	if d.Span > 100e6 || len(r.Warnings) != 1 {
		t.Errorf("400 ms of pauses count as idle: %+v, %q", d, r.Warnings)
	}
	cli(t, "report", "testdata/hang.gpuspan").Says(t, "SUSPECT")
}

// Tempo refuses a trace of more than 5 MB, by default.
func TestRecordedTracesAreSmallEnoughForAnyBackend(t *testing.T) {
	for _, name := range []string{"generate", "operators", "jax"} {
		c, sizes := testkit.NewCollector(t), map[string]int{}
		cli(t, "export", "--endpoint", c.GRPC, "testdata/"+name+".gpuspan").Succeeded(t)
		for _, resource := range c.Received() {
			for _, s := range resource.ScopeSpans[0].Spans {
				sizes[string(s.TraceId)] += proto.Size(s)
			}
		}
		largest := slices.Max(slices.Collect(maps.Values(sizes)))
		if largest > 2<<20 {
			t.Errorf("%s has a trace of %d bytes", name, largest)
		}
	}
}
