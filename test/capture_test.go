package test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// library builds a file of testdata as a shared library of that name, in a folder of its own.
func library(t *testing.T, source, name string, flags ...string) string {
	t.Helper()
	built := testkit.Compile(t, "testdata/"+source, append(flags, "-shared", "-fPIC", "-Wl,-soname,"+name)...)
	path := filepath.Join(filepath.Dir(built), name)
	if err := os.Rename(built, path); err != nil {
		t.Fatal(err)
	}
	return path
}

var buildCapture sync.Once

// capture traces a scenario of testdata/capture.c, with more variables and flags.
func capture(t *testing.T, env, flags []string, scenario ...string) testkit.Result {
	t.Helper()
	folder, headers := filepath.Join(work, "capture"), testkit.Headers(t, "13.2")
	buildCapture.Do(func() {
		standIn := library(t, "scoped_cupti.c", "libcupti.so.13", "-isystem", headers)
		built := testkit.Compile(t, "testdata/capture.c", "-isystem", headers, standIn, "-Wl,-rpath,"+folder)
		if err := errors.Join(os.Mkdir(folder, 0o700), os.Rename(standIn, folder+"/libcupti.so.13"), os.Rename(built, folder+"/capture")); err != nil {
			t.Fatal(err)
		}
	})
	r := testkit.Trace(t, gpuspan, append([]string{"FAULT="}, env...), slices.Concat(flags, []string{"--", folder + "/capture"}, scenario)...)
	r.Spans.Check(t)
	return r
}

func TestFinishedWorkSurvivesEveryExitButASignal(t *testing.T) {
	t.Parallel()
	for _, way := range []string{
		"_exit", "_Exit", "quick_exit", "execv", "execvp", "execve", "execvpe", "fexecve", "execl", "execlp", "execle", library(t, "ends.c", "libends.so"),
	} {
		r := capture(t, nil, nil, "leave", way)
		got := r.Spans.Forest()
		if got != "step(k)" || r.State.ExitCode() != 3 {
			t.Errorf("%s: got %s, and %v\n%s", way, got, r.State, r.Stderr)
		}
	}
}

func TestExitFromAHandlerOrThroughTheProgramsOwnKeepsWork(t *testing.T) {
	own := "LD_PRELOAD=" + library(t, "own_exit.c", "libexit.so")
	for _, r := range []testkit.Result{capture(t, nil, nil, "handler"), capture(t, []string{own}, nil, "leave", "_exit")} {
		if r.Spans.Forest() != "step(k)" || r.State.ExitCode() != 3 {
			t.Errorf("got %s, and %v", r.Spans.Forest(), r.State)
		}
	}
}

func TestStartingCUDAInAConstructorRunsNoOtherConstructor(t *testing.T) {
	first := library(t, "constructors.c", "libfirst.so", "-DFIRST")
	needs := func(path string) string { return "-Wl,--no-as-needed," + path + ",-rpath," + filepath.Dir(path) }
	second := library(t, "constructors.c", "libsecond.so", needs(first))
	runScript(t, "", "load="+library(t, "ends.c", "libtop.so", needs(second))).Succeeded(t).Prints(t, "^first\nsecond\n$")
}

func TestFlushingGoesOnWhileALibraryIsBeingLoaded(t *testing.T) {
	runScript(t, "", "cuda load="+library(t, "constructors.c", "libslow.so", "-DSLOW")).Spans.WantForest(t, "<script>(k)")
}

func TestForkedChildInheritsNoExitedThreadsDepth(t *testing.T) {
	capture(t, nil, nil, "fork").Succeeded(t).Prints(t, "^0\n$")
}

func TestChildsExitAndFailedExecLeaveCaptureRunning(t *testing.T) {
	r := capture(t, nil, nil, "stay").Succeeded(t)
	r.Prints(t, "^5 6 No such file or directory\n$")
	r.Spans.WantForest(t, "before(k) after(k)")
}

func TestGoProgramKeepsAwaitedWorkWithoutFlush(t *testing.T) {
	standIn := faultyCUPTI(t, t.TempDir(), 0)
	r := testkit.Trace(t, gpuspan, []string{"FAULT="}, "--cupti", standIn, filepath.Join(work, "goexit"), standIn, "wait").Succeeded(t)
	r.Spans.WantForest(t, "step(k stream sync)")
}

func TestEveryFatalErrorDrainsCUPTI(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"226", "700", "721", "810", "911"} {
		r := capture(t, nil, nil, "fatal", code)
		if r.Spans.One(t, "step").Tree() != "step(k)" {
			t.Errorf("error %s: got %s", code, r.Spans.Forest())
		}
	}
}

// The stand-in also always names a call that is newer than the driver, and refuses to watch it.
func TestRefusedCallCostsThatCallAlone(t *testing.T) {
	t.Parallel()
	driver := "DRIVER=" + library(t, "driver_version.c", "libcuda.so.1")
	for fault, says := range map[string]string{
		"": "", "no waits": "cuptiEnableCallback failed", "no resources": "cuptiEnableCallback failed", "no peers": "cuptiActivityEnable failed",
	} {
		r := capture(t, []string{driver, "FAULT=" + fault}, nil, "leave", "_exit")
		r.Spans.WantForest(t, "step(k)")
		if !strings.Contains(r.Stderr, says) || strings.Contains(r.Stderr, "may be missing") != (says != "") {
			t.Errorf("%s: it said\n%s", fault, r.Stderr)
		}
	}
}

func TestFirstCUPTI13IsFlushedOnlyAtTheEnd(t *testing.T) {
	r := runScript(t, "13.0", "cuda push=step launches=2 pop sleep=300").Succeeded(t)
	r.Spans.WantForest(t, "step(k k)")
	r.Says(t, "before its first update")
}

func TestLookupsLoadsBatchesAndDecompressionAreSeen(t *testing.T) {
	spans := capture(t, nil, nil, "calls").Succeeded(t).Spans
	spans.WantForest(t, "calls[cuModuleGetFunction failed](module load memcpy HtoD decompress)")
	spans.One(t, "memcpy HtoD").Want(t, map[string]any{"cuda.memcpy.count": 7, "cuda.bytes": 700})
	spans.One(t, "decompress").Want(t, map[string]any{"cuda.memcpy.count": 3, "cuda.bytes": 300})
	// Before release 12.8 a copy's record ends before that count.
	capture(t, []string{"CUPTI_VERSION=24"}, nil, "calls").Spans.One(t, "memcpy HtoD").Want(t, map[string]any{"cuda.memcpy.count": nil})
}

func TestSlowAllocationsAreStallsUnlessAStreamOrdersThem(t *testing.T) {
	const succeeds, outOfMemory = "0", "2"
	for result, trees := range map[string]map[string]string{
		succeeds: {
			"cuMemAlloc_v2": "(allocation)", "cuMemAllocManaged": "(allocation)", "cuMemHostAlloc": "(allocation)",
			"cuMemHostRegister_v2": "(allocation)", "cuMemCreate": "(allocation)", "cuMemMap": "(allocation)",
			"cuMemFreeHost": "(blocking free)", "cuMemUnmap": "(blocking free)", "cuMemAllocAsync": "", "cuMemAllocFromPoolAsync": "",
		},
		outOfMemory: {
			"cuMemAlloc_v2": "[cuMemAlloc failed](allocation)", "cuMemAllocAsync": "[cuMemAllocAsync failed]", "cuMemHostRegister_v2": "(allocation)",
		},
	} {
		spans := capture(t, nil, nil, slices.AppendSeq([]string{"slow calls", result}, maps.Keys(trees))...).Succeeded(t).Spans
		for call, want := range trees {
			got := spans.One(t, call).Tree()
			if got != call+want {
				t.Errorf("with the result %s, got %s, want %s", result, got, call+want)
			}
		}
		for _, s := range spans.Named("allocation") {
			s.Want(t, map[string]any{"gpuspan.kind": "alloc"})
		}
	}
}

func TestManagedMemoryTurnsMigrationsOn(t *testing.T) {
	capture(t, nil, nil, "migrate").Succeeded(t).Spans.One(t, "migration DtoH").Want(t, map[string]any{"cuda.bytes": 4096, "cuda.memcpy.cause": "fault"})
}

func TestDeviceWaitIsSeenOnceThoughCUPTIMayNotKnowTheDriversCall(t *testing.T) {
	r := capture(t, []string{"DRIVER=" + library(t, "driver_version.c", "libcuda.so.1")}, nil, "device sync").Succeeded(t)
	r.Spans.WantForest(t, "step(device sync device sync)")
}

func TestCUPTIOfTheRuntimesMajorVersionComesFirst(t *testing.T) {
	runtime, older, matching := library(t, "ends.c", "libcudart.so.13"), library(t, "faulty_cupti.c", "libcupti.so.12"), faultyCUPTI(t, t.TempDir(), 0)
	folders := "LD_LIBRARY_PATH=" + filepath.Dir(older)
	r := drive(t, []string{folders + ":" + filepath.Dir(matching), "CUPTI_VERSION=130001"}, "--", matching, runtime)
	r.Spans.WantForest(t, "step(k k k k)")
	r.Lacks(t, "older than")
	r = drive(t, nil, "--cupti="+older, older, runtime)
	r.Spans.WantForest(t, "step(k k k k)")
	r.Says(t, "older than the program's CUDA 13", "install CUPTI 13")
}

func TestGraphsAreWholeOnlyWhileThatIsSafeAndHidesNothingFromAProfiler(t *testing.T) {
	t.Parallel()
	whole := []string{"--whole-graphs"}
	r := capture(t, []string{"CUPTI_VERSION=130001"}, whole, "graphs").Succeeded(t)
	r.Prints(t, "^10100111$")
	r.Lacks(t, "node by node")
	r = capture(t, []string{"CUPTI_VERSION=27"}, whole, "graphs").Succeeded(t)
	r.Prints(t, "^00000000$")
	r.Says(t, "CUPTI before 13.0 update 1")
	capture(t, nil, nil, "guest's graphs").Succeeded(t)
}

func TestPersistentKernelStopsCaptureUntilItEnds(t *testing.T) {
	t.Parallel()
	r := capture(t, nil, []string{"--buffer-mib=256", "--max-trace-spans=10"}, "persist").Succeeded(t)
	r.Says(t, "until that kernel ends")
	r.Lacks(t, "--max-overhead", "paused", "SUSPECT")
	r.Spans.One(t, "after").Want(t, map[string]any{"gpuspan.gpu.ops": 3})
	r.Spans.One(t, "counted").Want(t, map[string]any{"gpuspan.gpu.untraced": true})
	lost := int(r.Metrics.Of("gpuspan.events", "gpuspan.reason", "cupti_memory").Total().Value)
	timed := r.Metrics.Of("gpuspan.kernel.duration").Total().Count
	var launched int
	// The launch during which capture stops is neither.
	if _, err := fmt.Sscan(r.Stdout, &launched); err != nil || lost < 7 || timed+lost > launched || timed+lost < launched-1 {
		t.Errorf("of %d kernels, %d have times and %d are lost: %v", launched, timed, lost, err)
	}
}

func TestProfilerWithScopedCallsGetsWhatItAskedFor(t *testing.T) {
	version := []string{"CUPTI_VERSION=130300"}
	r := capture(t, version, nil, "scoped").Succeeded(t)
	want := "CUPTI saw during\nfailed 0, serial 3, concurrent 0, migrations 1, timely 4, dropped 0, clock 1\nCUPTI saw after\n"
	if r.Stdout != want {
		t.Errorf("it saw\n%s", r.Stdout)
	}
	for name, kernels := range map[string]int{"before": 2, "during": 3, "after": 2} {
		r.Spans.One(t, name).Want(t, map[string]any{"gpuspan.gpu.ops": kernels})
	}
	r = capture(t, version, nil, "layouts").Succeeded(t)
	r.Prints(t, "^27\n$")
	r.Says(t, "--cupti off")
}

// The stand-in would be asked to subscribe if the agent took either for a driver.
func TestAgentWithoutARealDriverTracesRangesAndSaysWhy(t *testing.T) {
	standIn := faultyCUPTI(t, t.TempDir(), 777)
	for folder, says := range map[string]string{
		t.TempDir(): "there is no NVIDIA driver", filepath.Dir(library(t, "driver_version.c", "libcuda.so.1", "-DSTUB")): "toolkit's stub",
	} {
		if says != "toolkit's stub" && hasDriver() {
			continue
		}
		c := testkit.NewCollector(t)
		cmd := testkit.Command(t, filepath.Join(work, "goexit"), standIn, "alone")
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+folder, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.GRPC)
		r := testkit.Run(t, cmd).Succeeded(t)
		r.Says(t, says)
		r.Lacks(t, "777")
		c.Spans().WantForest(t, "step")
	}
}

func hasDriver() bool {
	_, err := os.Stat("/dev/nvidiactl")
	return err == nil
}

func TestRecordedMigrations(t *testing.T) {
	testkit.CheckMigrations(t, replay(t, "testdata/managed.gpuspan").Spans)
}
