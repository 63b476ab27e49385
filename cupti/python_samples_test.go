package cupti_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// samplingLibrary builds the capture library with testdata/python_sampler.c in it, once for each name.
// It is not optimised unless the flags say so, which saves most of the time.
func samplingLibrary(t testing.TB, name string, flags ...string) string {
	t.Helper()
	const core = "../internal/capture/core"
	path := filepath.Join(work, name+".so")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	sources, _ := filepath.Glob(core + "/*.c")
	built := testkit.Compile(t, "testdata/python_sampler.c", slices.Concat([]string{"@" + core + "/library.flags", "-O0", "-iquote", core}, flags, sources)...)
	if err := os.Rename(built, path); err != nil {
		t.Fatal(err)
	}
	return path
}

func sampleScenario(t *testing.T, python, scenario string) pythonRun {
	t.Helper()
	return listenToPython(t, nil, "env", "NVTX_INJECTION64_PATH="+samplingLibrary(t, "sampling"), python, "testdata/samples.py", scenario)
}

func TestSampleTellsWhereAPythonThreadIsAndWhatItWaitsFor(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := sampleScenario(t, python, "states")
		r.wantPythonsOwnView(t, "asleep holding collecting")
		counts := map[string]int{}
		for message, samples := range r.samples {
			label, _, _ := strings.Cut(message, "|")
			for _, s := range samples {
				if s.Stack == nil || s.Age != 0 || label != "waiting" && !slices.Equal(places(s.Stack), places(r.one(t, message))) {
					t.Fatalf("%s has a sample of age %d at %v", message, s.Age, places(s.Stack))
				}
				counts[fmt.Sprint(label, ": ", s.State)]++
			}
		}
		// A thread that waits for the GIL wakes every 5 ms, and it may be preempted then.
		if counts["asleep: unknown"] != 50 || counts["holding: unknown"] != 50 || counts["collecting: collecting garbage"] != 50 ||
			counts["waiting: waiting for the GIL"] == 0 || counts["waiting: collecting garbage"] > 0 {
			t.Errorf("got %v", counts)
		}
	})
}

func TestSampleOfARunningPythonThreadIsNotTorn(t *testing.T) {
	source := strings.Split(testkit.ReadFile(t, "testdata/samples.py"), "\n")
	onEachPython(t, func(t *testing.T, python string) {
		r := sampleScenario(t, python, "running")
		for _, s := range slices.Concat(r.samples["tight"], r.samples["replaced"], r.samples["generators"]) {
			if s.Stack.Frames[len(s.Stack.Frames)-1].Function != "<module>" {
				t.Fatalf("a stack has no root: %v", places(s.Stack))
			}
		}
		dropped := slices.DeleteFunc(slices.Clone(r.samples["generators"]), func(s event.Sample) bool { return s.Age == 0 })
		if len(dropped) >= len(r.samples["generators"])/10 {
			t.Errorf("%d of %d samples among generators were dropped", len(dropped), len(r.samples["generators"]))
		}

		inside, wrong := 0, 0
		for _, s := range r.samples["tight"] {
			frames := s.Stack.Frames
			loop := slices.IndexFunc(frames, func(f event.Frame) bool { return f.Function == "tight" })
			if loop >= 0 {
				inside++
			}
			for i := range loop {
				line := frames[i+1].Line
				if line == 0 || !strings.Contains(source[line-1], frames[i].Function+"(") {
					t.Logf("got %v", places(s.Stack))
					wrong++
				}
			}
		}
		// It is very unlikely, but possible, that every reading is torn in the same way.
		if wrong > 2 || inside < len(r.samples["tight"])/2 {
			t.Errorf("of %d samples, %d are in the loop and %d are wrong", len(r.samples["tight"]), inside, wrong)
		}

		inside = 0
		for _, s := range r.samples["replaced"] {
			f := s.Stack.Frames[0]
			if !strings.HasPrefix(f.File, "<") || f.Function == "<module>" {
				continue
			}
			inside++
			// The instructions with which a function begins may have no line.
			if f.File != "<"+f.Function[1:]+">" || f.Line != 0 && f.Function != fmt.Sprint("f", f.Line) {
				t.Fatalf("got %v", f)
			}
		}
		if inside == 0 {
			t.Error("no sample is in the code that is replaced")
		}
	})
}

func TestSamplingOutlastsThreadsAndPythonItself(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		samples := sampleScenario(t, python, "ending").samples["last"]
		if len(samples) == 0 || samples[len(samples)-1].Age == 0 {
			t.Errorf("of %d samples, the last has a stack of its own", len(samples))
		}
	})
}

func TestRefusedSampleHasTheLastStackAndOneNotice(t *testing.T) {
	r := sampleScenario(t, pythonOf(t, "3.12"), "refused")
	if len(r.samples) != 1 || len(r.notices) != 1 || !strings.Contains(r.notices[0], "refuses process_vm_readv") {
		t.Errorf("got %v and %q", r.samples, r.notices)
	}
	for message, samples := range r.samples {
		for _, s := range samples {
			if s.Age == 0 || s.Stack != r.one(t, message) {
				t.Errorf("got %+v", s)
			}
		}
	}
}

// Eight threads create and free code, while a ninth samples them.
func TestPythonStacksUnderSanitizers(t *testing.T) {
	for sanitizer, runtime := range map[string]string{"address,undefined": "libasan.so", "thread": "libtsan.so"} {
		t.Run(sanitizer, func(t *testing.T) {
			t.Parallel()
			core := samplingLibrary(t, runtime, "-g", "-fsanitize="+sanitizer, "-fno-sanitize-recover=all", "-Wno-tsan")
			preload, err := exec.Command("cc", "-print-file-name="+runtime).Output()
			if err != nil {
				t.Fatal(err)
			}
			onEachPython(t, func(t *testing.T, python string) {
				// With malloc for an allocator, the sanitizers know which of Python's objects have been freed.
				// Addresses are not random, since older sanitizers have no room for that on newer kernels.
				r := listenToPython(t, nil, "setarch", "-R", "env", "NVTX_INJECTION64_PATH="+core, "LD_PRELOAD="+strings.TrimSpace(string(preload)),
					"PYTHONMALLOC=malloc", "ASAN_OPTIONS=detect_leaks=0", "TSAN_OPTIONS=ignore_noninstrumented_modules=1", python, "testdata/samples.py", "stress")
				r.Lacks(t, "Sanitizer", "runtime error")
				r.wantPythonsOwnView(t, "churn")
				if len(r.samples) == 0 {
					t.Error("there is no sample")
				}
			})
		})
	}
}

// BenchmarkPythonSample gives the CPU time of a sample of 30 frames.
func BenchmarkPythonSample(b *testing.B) {
	core := "NVTX_INJECTION64_PATH=" + samplingLibrary(b, "optimised", "-O2")
	for _, release := range pythonReleases {
		b.Run(release, func(b *testing.B) {
			var sum float64
			for b.Loop() {
				sum += listenToPython(b, nil, "env", core, pythonOf(b, release), "testdata/samples.py", "timed").printedTime(b)
			}
			b.ReportMetric(sum/float64(b.N), "ns/op")
		})
	}
}
