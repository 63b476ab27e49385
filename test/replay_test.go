package test

import (
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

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

func TestEachRecordedStepIsATraceThatShowsItsIdleTime(t *testing.T) {
	for name, want := range map[string]struct {
		steps         int
		mean, onHost  time.Duration // of the steady steps; the second is their long idle gaps with that cause
		kind, finding string
	}{
		"eager":          {30, 20100 * time.Microsecond, 0, "step", ""},
		"starved":        {60, 123 * time.Millisecond, 80 * time.Millisecond, "step", "starved"},
		"ranged-stalled": {30, 36500 * time.Microsecond, 16 * time.Millisecond, "range", "starved"},
	} {
		t.Run(name, func(t *testing.T) {
			r := replay(t, "testdata/loops/"+name+".gpuspan")
			steps := r.Spans.Named("step")
			if len(steps) < want.steps-2 || len(steps) > want.steps {
				t.Fatalf("got %d steps", len(steps))
			}
			var steady, length, duration, onHost, shownOnHost int
			for i, step := range steps {
				step.Want(t, map[string]any{"gpuspan.kind": want.kind, "gpuspan.step.index": steps[0].Int("gpuspan.step.index") + i})
				if step.Parent != nil || step.Int("gpuspan.step.busy_ns")+step.Int("gpuspan.step.idle_ns") != step.Int("gpuspan.step.duration_ns") {
					t.Errorf("a step is no root, or its times do not add up: %v", step.Attrs)
				}
				if step.Attrs["gpuspan.step.phase"] != "steady" {
					continue
				}
				end := step.End
				for _, s := range step.Below() {
					end = max(end, s.End)
					if s.Kind() == "idle" && s.Attrs["gpuspan.idle.cause"] == "host" {
						shownOnHost += s.Time()
					}
				}
				steady, length = steady+1, length+int(end-step.Start)
				duration, onHost = duration+step.Int("gpuspan.step.duration_ns"), onHost+step.Int("gpuspan.step.idle.host_ns")
			}
			mean, gaps := time.Duration(length/steady), time.Duration(shownOnHost/steady)
			if (mean-want.mean).Abs() > want.mean/20 || (gaps-want.onHost).Abs() > want.mean/20 {
				t.Errorf("a trace lasts %v, and shows %v idle for the host", mean, gaps)
			}

			timed := r.Metrics.Of("gpuspan.step.duration").Total()
			idle := r.Metrics.Of("gpuspan.gpu.idle", "gpuspan.idle.cause", "host").Of("gpuspan.gpu.idle", "gpuspan.step.phase", "steady").Total()
			if timed.Count != steady || math.Abs(timed.Value*1e9-float64(duration)) > 1 || math.Abs(idle.Value*1e9-float64(onHost)) > 1 {
				t.Errorf("the metrics have %+v and %+v, and the spans %d steps of %d ns, %d ns of it idle", timed, idle, steady, duration, onHost)
			}
			if len(timed.Exemplars) == 0 || !slices.ContainsFunc(steps, func(s *testkit.Span) bool { return s.Ref() == timed.Exemplars[0] }) {
				t.Errorf("the exemplars %v are no steps", timed.Exemplars)
			}

			final, stakes := r.Spans.OfKind("process")[0].Events, r.Metrics.Of("gpuspan.finding.stake", "gpuspan.finding.kind", want.finding)
			if want.finding == "" {
				if len(final) > 0 {
					t.Errorf("a healthy run has %s", final[0].Name)
				}
				return
			}
			if len(final) == 0 || final[0].Name != "finding: "+want.finding || len(stakes) != 1 || stakes[0].Value <= 0 {
				t.Fatalf("the process has %d findings, and the metric %v", len(final), stakes)
			}
			r.Says(t, final[0].Attrs["gpuspan.finding.title"].(string))
		})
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
