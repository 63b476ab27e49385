package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// faultyCUPTI builds the stand-in for libcupti in a folder, and returns its path.
func faultyCUPTI(t *testing.T, folder string, refusal int, flags ...string) string {
	t.Helper()
	built := testkit.Compile(t, "testdata/faulty_cupti.c", append(flags, "-shared", "-fPIC", fmt.Sprint("-DREFUSAL=", refusal))...)
	path := filepath.Join(folder, "libcupti.so.13")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(built, path); err != nil {
		t.Fatal(err)
	}
	return path
}

func drive(t *testing.T, env []string, flag string, libraries ...string) testkit.Result {
	t.Helper()
	r := testkit.Trace(t, gpuspan, append([]string{"FAULT="}, env...), append([]string{flag, program(t, "faulty_driver.c")}, libraries...)...)
	r.Spans.Check(t)
	if r.State.ExitCode() != 7 {
		t.Fatalf("the program did not end as it would untraced: %v\n%s", r.State, r.Stderr)
	}
	return r
}

func TestCUPTIFaultsAreReportedAndHarmless(t *testing.T) {
	library := faultyCUPTI(t, t.TempDir(), 0)
	const unknown = "step(k (suspect) k (outcome unknown) k (outcome unknown) k (outcome unknown))"
	for _, c := range []struct{ fault, forest, says string }{
		{"no name", "step((unnamed) (unnamed) (unnamed) (unnamed))", "Nothing was lost"},
		{"times", unknown, "LOST: 4 events came without valid times"},
		{"drop", "step(k)", "LOST: 3 events dropped by CUPTI"},
		{"uncounted", "step(k k k k)", "dropped is unknown"},
		{"taken over", unknown, "LOST: 4 events launched but never reported"},
		{"hang", unknown, "LOST: 4 events launched but never reported"},
		{"enable", "step", "cuptiActivityEnable failed with error 35"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			r := drive(t, []string{"FAULT=" + c.fault}, "--cupti="+filepath.Dir(library), library)
			r.Spans.WantForest(t, c.forest)
			r.Says(t, c.says)
			if strings.Count(r.Stderr, "LOST") != strings.Count(c.says, "LOST") {
				t.Errorf("a loss was counted twice:\n%s", r.Stderr)
			}
		})
	}
}

func TestBuffersLastFromFlushToFlushAndShrinkAgain(t *testing.T) {
	t.Parallel()
	steady, rare := strings.Repeat(" launches=300 sleep=10", 150), strings.Repeat(" flushed", 9)+" launches=1"
	r := runScript(t, "", "cuda"+steady+" buffers"+rare+" buffers").Succeeded(t)
	var filled, large, small int
	// The size grows over five buffers, and over five more if the machine stalls.
	if _, err := fmt.Sscan(r.Stdout, &filled, &large, new(int), &small); err != nil || filled > 15 || large > 1<<20 || small != 2<<10 {
		t.Errorf("%d buffers were filled; the size came to %d, and then to %d: %v", filled, large, small, err)
	}
	r.Says(t, "45,001 GPU operations", "Nothing was lost")
}

func TestRefusalIsExplainedOnceAndRangesGoOn(t *testing.T) {
	for code, cure := range map[int]string{2: "newer CUPTI", 15: "update the driver", 35: "NVreg_", 39: "another profiler", 777: "--cupti"} {
		library := faultyCUPTI(t, t.TempDir(), code)
		r := testkit.Trace(t, gpuspan, nil, "--cupti", library, "sh", "-c", `"$0" "$1"; "$0" "$1"`, program(t, "faulty_driver.c"), library)
		r.Spans.WantForest(t, "step step")
		r.Says(t, library, fmt.Sprint("error ", code), cure)
		if strings.Count(r.Stderr, "GPU work is not traced") != 1 {
			t.Errorf("it was not said once:\n%s", r.Stderr)
		}
	}
}

func TestWrongLibraryIsNamed(t *testing.T) {
	other := testkit.Compile(t, "testdata/signals.c", "-shared", "-fPIC")
	drive(t, nil, "--cupti="+other, other).Says(t, "is not CUPTI 12 or later")
	drive(t, nil, "--cupti=testdata/signals.c", other).Says(t, "CUPTI did not load", "signals.c")
}

func TestCUPTIIsFoundInOrder(t *testing.T) {
	const traced = "step(k k k k)"
	home := t.TempDir()
	tooNew, taken := faultyCUPTI(t, home+"/new", 15), faultyCUPTI(t, home+"/taken", 39)
	toolkit := faultyCUPTI(t, home+"/cuda/extras/CUPTI/lib64", 0)
	packages := home + "/v env[1]/lib/python3.12/site-packages"
	wheel := faultyCUPTI(t, packages+"/nvidia/cu13/lib", 0)
	env := []string{"CUDA_HOME=" + home + "/cuda", "LD_LIBRARY_PATH=", "VIRTUAL_ENV=", "CONDA_PREFIX="}

	drive(t, append(env, "LD_LIBRARY_PATH="+filepath.Dir(tooNew)), "--", toolkit).Spans.WantForest(t, traced)
	drive(t, append(env, "VIRTUAL_ENV="+home+"/v env[1]"), "--", wheel).Spans.WantForest(t, traced)
	// The program's own copy comes first, whether it is loaded or only beside its other packages.
	drive(t, env, "--", wheel, wheel).Spans.WantForest(t, traced)
	module := filepath.Join(packages, "module.so")
	if err := os.Rename(testkit.Compile(t, "testdata/signals.c", "-shared", "-fPIC"), module); err != nil {
		t.Fatal(err)
	}
	drive(t, env, "--", wheel, module).Spans.WantForest(t, traced)
	// When another tool has the process, no other copy is tried.
	drive(t, append(env, "LD_LIBRARY_PATH="+filepath.Dir(taken)), "--", toolkit).Spans.WantForest(t, "step")
}

func TestGoProgramKeepsItsLastWorkByFlushing(t *testing.T) {
	library := faultyCUPTI(t, t.TempDir(), 0)
	for _, how := range []string{"nvtx", "agent"} {
		r := testkit.Trace(t, gpuspan, []string{"FAULT="}, "--cupti", library, filepath.Join(work, "goexit"), library, how).Succeeded(t)
		r.Spans.WantForest(t, "step(k)")
	}
}
