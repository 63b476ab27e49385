package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// allocatorOf builds the stand-in for libc10_cuda against a release of libtorch.
func allocatorOf(t *testing.T, release string) string {
	root := testkit.Tool(t, "pytorch", "libtorch-"+release)
	built := testkit.Compile(t, "testdata/c10_cuda.c", "-shared", "-fPIC", "-L"+root+"/lib", "-lc10", "-Wl,-rpath,"+root+"/lib,-soname,libc10_cuda.so")
	path := filepath.Join(t.TempDir(), "libc10_cuda.so")
	if err := os.Rename(built, path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMemoryFromCaptureToEachOutput(t *testing.T) {
	t.Parallel()
	const mib, script = 1 << 20, "testdata/memory.py"
	library, python, allocator := faultyCUPTI(t, t.TempDir(), 0), testkit.Tool(t, "python", "python/bin/python3"), allocatorOf(t, "2.14")
	command := func(args ...string) testkit.Result { return testkit.Run(t, testkit.Command(t, gpuspan, args...)) }
	record := func(function string, flags ...string) (string, testkit.Result) {
		path := filepath.Join(t.TempDir(), function+".gpuspan")
		return path, testkit.Trace(t, gpuspan, []string{"FAULT="}, append(flags, "-o", path, "--cupti", library, python, script, library, allocator, function)...)
	}
	keeps := fmt.Sprint("memory.py:", lineOf(t, script, "# keeps"))

	death, r := record("die", "--tensors")
	if !regexp.MustCompile(` ran for .*\n  OUT OF MEMORY: `).MatchString(r.Stderr) {
		t.Error("the summary does not lead with the death")
	}
	r.Says(t, "asked for 8 GiB on GPU 0", "Tensors took 160 MiB", "Peak memory: 1 GiB on GPU 0, 210 MiB in tensors, 3 MiB pinned.")
	r.Spans.OfKind("process")[0].Want(t, map[string]any{"error.type": "CUDA_ERROR_OUT_OF_MEMORY", "gpuspan.oom.asked": 8191 * mib, "gpuspan.memory.peak": 1028 * mib})
	if !strings.HasPrefix(command("report", death).Stdout, "OUT OF MEMORY: ") {
		t.Error("the report does not lead with the death")
	}
	var report struct{ Findings []analysis.Finding }
	if err := json.Unmarshal([]byte(command("report", "--json", death).Stdout), &report); err != nil || len(report.Findings) == 0 {
		t.Fatalf("no findings: %v", err)
	}
	growth := report.Findings[0]
	if growth.Kind != "memory-growth" || growth.BytesPerStep != 2*mib || !strings.HasSuffix(growth.Site, keeps) {
		t.Errorf("the first finding is %+v", growth)
	}

	if !strings.Contains(command("export", "--format=perfetto", death).Stdout, `"args":{"bytes":`+fmt.Sprint(1028*mib)) {
		t.Error("Perfetto's track lacks the peak")
	}
	live, err := profile.ParseData([]byte(command("export", "--format=pprof", death).Stdout))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]int64{"memory": 1028 * mib, "tensors": 210 * mib, "pinned": 3 * mib} {
		column, err := live.SampleIndexByName(name)
		for _, s := range live.Sample {
			want -= s.Value[column]
			if name == "tensors" && s.Value[column] > 0 && !strings.HasSuffix(s.Location[0].Line[0].Function.Filename, ".py") {
				t.Errorf("the innermost frame of a sample of tensors is %s", s.Location[0].Line[0].Function.Name)
			}
		}
		if err != nil || want != 0 {
			t.Errorf("pprof's %s is off by %d: %v", name, want, err)
		}
	}
	if !strings.Contains(command("report", "--html", "-o", "-", death).Stdout, `<path class="tensors" d="M0 100H`) {
		t.Error("the page has no chart")
	}

	_, r = record("retry")
	r.Lacks(t, "OUT OF MEMORY")
	paused, r := record("pause", "--cuda-profiler-api")
	r.Says(t, "Peak memory: at least 64 MiB on GPU 0.")

	allocator = allocatorOf(t, "2.7")
	small, r := record("leak", "--tensors")
	r.Says(t, "210 MiB in tensors")
	large, _ := record("larger")
	for _, c := range []struct {
		limit, a, b, says string
		status            int
	}{
		{"10", small, large, "(+19.1%), which fails the limit of 10%", 1},
		{"20", small, large, "is within the limit of 20%", 0},
		{"0", large, small, "is within", 0},
		{"10", small, paused, "its peak is not known", 2},
		{"10", "testdata/pytorch-train.gpuspan", "testdata/pytorch-train.gpuspan", "would pass anything", 2},
	} {
		r = command("diff", "--fail-memory-above", c.limit, c.a, c.b)
		if r.State.ExitCode() != c.status || !strings.Contains(r.Stdout+r.Stderr, c.says) {
			t.Errorf("%+v: %v\n%s%s", c, r.State, r.Stdout, r.Stderr)
		}
	}
}

func TestRealRecordingsOfMemory(t *testing.T) {
	for name, want := range map[string]string{
		"leak":         `1\. Memory grows.* 3\.8 MiB a step\..* run again with --tensors`,
		"leak-tensors": `1\. Memory grows.* 4 MiB a step\. memory\.py:22 in train, 4 MiB a step`,
		"cupy-leak":    `1\. Memory grows.* 6\.3 MiB a step\. From step .* need not be the one that keeps it`,
		"death":        `^OUT OF MEMORY: .* asked for 6 GiB on GPU 0, at memory\.py:37.* 3\.3 GiB was free\. The process had allocated 136 GiB.* 136 GiB memory\.py:30`,
	} {
		r := cli(t, "report", "testdata/memory/"+name+".gpuspan").Succeeded(t)
		r.Stdout = strings.Join(strings.Fields(r.Stdout), " ")
		r.Prints(t, want)
	}
	report := cli(t, "report", "testdata/memory/leak.gpuspan").Succeeded(t).Stdout
	if strings.Index(report, "\n  NVML measured") < strings.Index(report, "\nMemory, in the whole run") {
		t.Errorf("the comparison with NVML is not under the table of memory:\n%s", report)
	}
	cli(t, "report", "--csv", "testdata/memory/leak-tensors.gpuspan").Succeeded(t).Prints(t,
		`(?s)\nfinding_bytes,memory-growth,,*bytes_per_step,,*4194304\n.*\nmemory,"tensors on GPU 0[^\n]*,peak_bytes,.*\nmemory_holder,[^\n]*,119,[^\n]*memory\.py:22,,*499122176\n`)
	page := cli(t, "report", "--html", "-o", "-", "testdata/memory/leak-tensors.gpuspan").Succeeded(t)
	page.Prints(t, `href="#row=\d+"[^>]*>memory\.py:22 in train</a>`)
	page.Prints(t, `href="#view=\d+_\d+"[^>]*>tensors on GPU 0, `)
	cli(t, "export", "--format=otlp-json", "testdata/memory/jax-full.gpuspan").Says(t, ", and ended with status 1\n", "is the size of JAX's pool.")
	for _, name := range []string{"lengths", "lengths-tensors", "retry"} {
		got := cli(t, "report", "testdata/memory/"+name+".gpuspan").Succeeded(t).Stdout
		if strings.Contains(got, "Memory grows") || strings.Contains(got, "OUT OF MEMORY") {
			t.Errorf("%s has neither a leak nor a death:\n%s", name, got)
		}
	}
}
