//go:build gpu

package gpu

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func safety(t *testing.T) string { return nvcc(t, "programs/safety.cu") }

func start(t *testing.T, args ...string) *testkit.Job {
	t.Helper()
	return testkit.Start(t, filepath.Join(binaries, "gpuspan"), nil, args...)
}

func TestHangPointsToItsKernelAndRange(t *testing.T) {
	c := testkit.NewCollector(t)
	job := start(t, "--endpoint", c.GRPC, recordAs("hang"), safety(t), "hang")
	job.Expect("ready")
	time.Sleep(time.Second)
	status := job.Ctl("status")
	t.Log("\n" + status)
	if testkit.Matches(`(stream sync).*\n      not seen to finish: spin, launched`, status) == nil {
		t.Error("the status does not begin with the hung kernel")
	}
	_ = syscall.Kill(job.Child("safety"), syscall.SIGKILL)
	r := job.Finish()
	r.Spans = c.Spans()
	t.Log("\n" + r.Stderr)
	testkit.CheckHang(t, r)
}

func TestIllegalAccessPointsToItsKernelAndRange(t *testing.T) {
	r := traceAll(t, safety(t), "illegal-access")
	// The fault takes the times of all work since the last flush with it.
	r.Says(t, "SUSPECT", "CUDA_ERROR_ILLEGAL_ADDRESS")
	if r.Spans.One(t, "faulty").Error == "" ||
		!strings.Contains(r.Spans.WithoutStalls().Forest(), "failed](stray (") || r.Spans.One(t, "before").Children[0].Attrs["gpuspan.outcome"] == "unknown" {
		t.Errorf("got %s", r.Spans.Forest())
	}
	r = traceAll(t, recordAs("illegal-access"), "env", "CUDA_LAUNCH_BLOCKING=1", safety(t), "illegal-access")
	if r.Stdout != "700\n" || !strings.Contains(r.State.String(), "abort") {
		t.Errorf("it printed %q and ended with %v", r.Stdout, r.State)
	}
	testkit.CheckIllegalAccess(t, r)
}

func TestLongKernelAmongShortOnesKeepsItsTimes(t *testing.T) {
	r := trace(t, safety(t), "long-and-short").Succeeded(t)
	r.Spans.WantForest(t, "long(spin)"+strings.Repeat(" short(empty)", 10))
	got := time.Duration(r.Spans.One(t, "spin").Time())
	if (got - 1500*time.Millisecond).Abs() > time.Millisecond {
		t.Errorf("it took %v", got)
	}
}

func TestKernelsHaveTheirThreadsIDs(t *testing.T) {
	kernels := trace(t, safety(t), "threads").Succeeded(t).Spans.ByMessage().OfKind("kernel")
	right := kernels.Where(func(s *testkit.Span) bool { return fmt.Sprint(s.Int("thread.id")) == s.Parent.Name })
	if len(right) != 200 {
		t.Errorf("%d of %d are right", len(right), len(kernels))
	}
}

func TestFullGPUGivesNoWrongTimes(t *testing.T) {
	traceAll(t, safety(t), "full-gpu").Succeeded(t).Says(t, "300,000 GPU operations")
}

func TestCaptureBetweenProfilerStartAndStop(t *testing.T) {
	testkit.CheckProfilerAPI(t, traceAll(t, recordAs("profiler-api"), "--cuda-profiler-api", safety(t), "profiler-api").Succeeded(t))
}

func TestGraphsBuiltBeforeCaptureRunAsUntraced(t *testing.T) {
	for flag, rounds := range map[string]int{"--": 2, "--cuda-profiler-api": 1} {
		r := trace(t, recordAs(fmt.Sprint("early-graphs-", rounds)), flag, safety(t), "early-graphs").Succeeded(t)
		var bytes int
		for _, s := range r.Spans.Named("memcpy DtoD") {
			bytes += s.Int("cuda.bytes")
		}
		t.Log(r.Spans.Forest())
		if r.Stdout != "-1\n" || bytes != rounds*64<<20 || len(r.Spans.Named("count_down")) != 5*rounds-4 {
			t.Errorf("%s: it printed %q, and copied %d bytes", flag, r.Stdout, bytes)
		}
	}
}

func TestPauseAndResumeUnderEightThreads(t *testing.T) {
	c := testkit.NewCollector(t)
	job := start(t, "--endpoint", c.GRPC, "--max-spans-per-second=0", safety(t), "busy")
	job.Expect("ready")
	var slowest time.Duration
	for round := range 200 {
		for _, command := range []string{"pause", "resume"} {
			began := time.Now()
			job.Ctl(command)
			slowest = max(slowest, time.Since(began))
			time.Sleep(time.Duration(round%4) * 8 * time.Millisecond) // with and without time to drain
		}
	}
	r := job.Finish().Succeeded(t)
	r.Says(t, "Nothing was lost", "Tracing was paused")
	r.Lacks(t, "SUSPECT", "do not add up")
	spans, whole := c.Spans(), 0
	spans.Check(t)
	steps := spans.Named("step").Where(func(s *testkit.Span) bool { return s.Kind() == "range" })
	wrong := steps.Where(func(s *testkit.Span) bool {
		if s.Int("gpuspan.gpu.ops") == 20 {
			whole++
		}
		return s.Int("gpuspan.gpu.ops") != 20 && s.Attrs["gpuspan.gpu.untraced"] != true
	})
	for _, s := range spans.OfKind("kernel") {
		if s.Name == "spin" && (s.Time() < 49_000 || s.Time() > 500_000) || s.Name == "empty" && s.Time() > 500_000 {
			t.Fatalf("%s took %d ns", s.Name, s.Time())
		}
	}
	t.Logf("the slowest switch took %v; %d of %d steps are whole\n%s", slowest, whole, len(steps), r.Stderr)
	if len(wrong) > 0 || whole < 200 {
		t.Errorf("%d steps lack work and do not say so: %.600s", len(wrong), wrong.Forest())
	}
}

func TestBudgetGivesWholeStepsAndAnEstimate(t *testing.T) {
	testkit.CheckCapturePeriods(t, traceAll(t, "--max-overhead=10", "--max-spans-per-second=0", safety(t), "steps", "5000", "2000").Succeeded(t), 5000)
}

func TestBudgetLeavesAGPUBoundProgramTraced(t *testing.T) {
	steps := traceAll(t, "--max-overhead=1", "--max-spans-per-second=0", safety(t), "steps", "100", "250000").Succeeded(t).Spans.Named("step")
	whole := steps.Where(func(s *testkit.Span) bool { return s.Int("gpuspan.gpu.ops") == 200 })
	if len(steps) != 100 || len(whole) < 80 { // there may be a gap at the start
		t.Errorf("%d of %d steps are whole", len(whole), len(steps))
	}
}

func TestFortyMillionGraphKernelsLeaveMemoryFlat(t *testing.T) {
	// The ring grows until it is full, which must be in the first half of the run.
	job := start(t, "--ring-size=16MiB", "--endpoint", testkit.NewCollector(t).GRPC, safety(t), "soak", "20", "2000")
	var gpu, program, agent []int
	for range 20 {
		var pid, used int
		if _, err := fmt.Sscan(job.Line(), &pid, &used); err != nil {
			t.Fatal(err, job.Finish().Stderr)
		}
		gpu, program, agent = append(gpu, used), append(program, testkit.ResidentMiB(pid)), append(agent, testkit.ResidentMiB(job.Child("gpuspan-agent")))
		fmt.Fprintln(job.Input)
	}
	r := job.Finish().Succeeded(t)
	t.Log("\n" + r.Stderr)
	r.Says(t, "40,080,000 GPU operations", "Nothing was lost")
	for name, sizes := range map[string][]int{"GPU": gpu, "program": program, "agent": agent} {
		t.Logf("%s, MiB: %v", name, sizes)
		if slices.Max(sizes[10:]) > slices.Max(sizes[:10])+16 {
			t.Errorf("the %s's memory grew", name)
		}
	}
}

func TestProgramsOwnProfilerSeesWhatItWouldAndSoDoWe(t *testing.T) {
	needGPU(t)
	script := filepath.Join(work, "programs/own_profiler.py")
	for _, c := range []struct {
		name, profiler, env, flag string
		kernels                   int
	}{
		{"torch", "torch", "A=", "--", 500}, {"torch before CUDA", "torch-first", "A=", "--", 400}, {"torch with teardown", "torch", "TEARDOWN_CUPTI=1", "--", 500},
		{"torch beside a thread", "torch-thread", "A=", "--max-spans-per-second=0", 500},
		{"jax", "jax", "A=", "--exclude-domain=TSL", 500}, {"proton", "proton", "A=", "--", 500},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			alone := make(chan testkit.Result)
			go func() { alone <- testkit.Run(t, testkit.Command(t, "python3", script, c.profiler)) }()
			r := testkit.Trace(t, filepath.Join(binaries, "gpuspan"), []string{c.env}, c.flag, "python3", script, c.profiler)
			want := (<-alone).Succeeded(t).Stdout
			t.Log(want)
			if r.Succeeded(t).Stdout != want || strings.Count(want, `"kernels": 100`) != 2 {
				t.Errorf("under gpuspan it saw\n%s%s", r.Stdout, r.Stderr)
			}
			r.Spans.Check(t)
			// A session ends with a forced flush, which takes the times of a kernel that is running.
			beside := r.Spans.Named("beside")
			odd := beside.Where(func(s *testkit.Span) bool { return s.Int("gpuspan.gpu.ops") != 1 })
			if beside == nil {
				r.Says(t, "Nothing was lost")
			} else if strings.Count(odd.Forest(), "(untimed)") != len(odd) || len(odd) > 2 {
				t.Errorf("the other thread has %s", odd.Forest())
			}
			got := r.Spans.OfKind("kernel").Where(func(s *testkit.Span) bool { return strings.Contains(s.Name, "neg") }).Count()
			if got != c.kernels {
				t.Errorf("gpuspan saw %d kernels\n%s", got, r.Stderr)
			}
		})
	}
}

func TestProgramsOwnProfilerWorksInAProcessThatStartsPaused(t *testing.T) {
	needGPU(t)
	for _, profiler := range []string{"torch", "torch-first", "jax", "proton"} {
		t.Run(profiler, func(t *testing.T) {
			t.Parallel()
			r := runGpuspan(t, "run", "--endpoint=none", "--paused", "--exclude-domain=TSL", "python3", filepath.Join(work, "programs/own_profiler.py"), profiler).Succeeded(t)
			if strings.Count(r.Stdout, `"kernels": 100`) != 2 {
				t.Errorf("it saw\n%s%s", r.Stdout, r.Stderr)
			}
		})
	}
}

func TestUnderNsysGpuspanStandsAside(t *testing.T) {
	program := known(t)
	found, _ := filepath.Glob("/opt/nvidia/*/*/host/target-linux-x64/nsys")
	if len(found) == 0 {
		found = []string{testkit.Program(t, "nsys")}
	}
	nsys := []string{found[0], "profile", "-t", "cuda,nvtx", "-s", "none", "-o", filepath.Join(t.TempDir(), "out")}
	r := testkit.Run(t, testkit.Command(t, nsys[0], append(nsys[1:], filepath.Join(binaries, "gpuspan"), "run", "--endpoint=none", program, "steps")...))
	text := r.Stdout + r.Stderr
	if !strings.Contains(text, "Nsight") || !strings.Contains(text, "registers=") {
		t.Errorf("got %s", text)
	}
}
