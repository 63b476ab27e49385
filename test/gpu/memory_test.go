//go:build gpu

package gpu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

type memoryReport struct {
	analysis.Memory
	Findings []analysis.Finding
}

// runForMemory runs a command, which may fail, and reports on its recording. Flags for gpuspan run may come first.
func runForMemory(t *testing.T, name string, argv ...string) (run testkit.Result, report memoryReport) {
	t.Helper()
	needGPU(t)
	path := filepath.Join(cmp.Or(*keep, t.TempDir()), name+".gpuspan")
	run = runGpuspan(t, append([]string{"run", "--endpoint=none", "-o", path}, argv...)...)
	if err := json.Unmarshal([]byte(runGpuspan(t, "report", "--json", path).Succeeded(t).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	figures, _ := json.Marshal(report.Memory)
	t.Logf("%s\n%s\n%s", run.Stdout, run.Stderr, figures)
	return run, report
}

func memoryScript() string { return filepath.Join(work, "programs/memory.py") }

// memorySite returns FILE:LINE of the line of memory.py that has a comment.
func memorySite(t *testing.T, comment string) string {
	before, _, _ := strings.Cut(testkit.ReadFile(t, memoryScript()), "# "+comment)
	return fmt.Sprint(memoryScript(), ":", strings.Count(before, "\n")+1)
}

func TestMemoryAddsUpToTheByte(t *testing.T) {
	run, report := runForMemory(t, "memory-exact", nvcc(t, "programs/memory.cu"))
	run.Succeeded(t).Lacks(t, "OUT OF MEMORY")
	want, peaks := map[string]int64{}, map[string]int64{}
	for line := range strings.Lines(run.Stdout) {
		var store, name string
		var bytes int64
		if _, err := fmt.Sscan(line, &store, &name, &bytes); err != nil {
			t.Fatal(err)
		}
		want[name], peaks[store] = bytes, peaks[store]+bytes
	}
	if len(report.Accounts) != 3 {
		t.Fatalf("there are %d accounts, want 3", len(report.Accounts))
	}
	for _, a := range report.Accounts {
		if a.Peak != peaks[a.Store] || a.AtLeast || a.Allocations != a.Frees {
			t.Errorf("%s: the peak is %d, want %d; %d allocations, %d frees", a.Store, a.Peak, peaks[a.Store], a.Allocations, a.Frees)
		}
		for _, h := range a.Holders {
			if h.Bytes != want[h.Range] || !strings.Contains(h.Site, "memory.cu:") {
				t.Errorf("%q at %q holds %d bytes, want %d", h.Range, h.Site, h.Bytes, want[h.Range])
			}
		}
	}
	driver := report.Accounts[0].Driver
	if driver == nil || driver.Allocated != peaks["device"] || driver.Unexplained <= 0 {
		t.Errorf("the comparison with NVML is %+v", driver)
	}
}

func TestMemoryGrowthIsFoundOnlyInALeak(t *testing.T) {
	for _, c := range []struct{ name, flag, use string }{
		{"memory-leak", "--", "leak"}, {"memory-leak-tensors", "--tensors", "leak"},
		{"memory-lengths", "--", "lengths"}, {"memory-lengths-tensors", "--tensors", "lengths"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.use != "leak" { // a neighbour's kernels would make the steps unlike
				t.Parallel()
			}
			run, report := runForMemory(t, c.name, c.flag, "python3", memoryScript(), c.use)
			run.Succeeded(t)
			i := slices.IndexFunc(report.Findings, func(f analysis.Finding) bool { return f.Kind == "memory-growth" })
			if (i >= 0) != (c.use == "leak") {
				t.Fatalf("the findings are %+v", report.Findings)
			}
			if i < 0 {
				return
			}
			f := report.Findings[i]
			if f.BytesPerStep < 3<<20 || f.BytesPerStep > 5<<20 || f.StepsLeft == nil {
				t.Errorf("%d bytes a step, want 4 MiB and an end: %s", f.BytesPerStep, f.Evidence)
			}
			if c.flag == "--tensors" && f.Site != memorySite(t, "guilty") || c.flag == "--" && !strings.Contains(f.Advice, "--tensors") {
				t.Errorf("the site is %q, and the advice %q", f.Site, f.Advice)
			}
		})
	}
}

// These fill the GPU, so they need it to themselves.
func TestMemoryDeathIsAccountedFor(t *testing.T) {
	for _, c := range []struct{ name, flag, allocator string }{
		{"memory-death", "--", "expandable_segments:False"}, {"memory-death-tensors", "--tensors", "expandable_segments:True"},
	} {
		t.Run(c.name, func(t *testing.T) {
			run, report := runForMemory(t, c.name, c.flag, "env", "PYTORCH_CUDA_ALLOC_CONF="+c.allocator, "python3", memoryScript(), "die")
			var own struct{ NVML, Reserved, Tensors int64 }
			if err := json.Unmarshal([]byte(run.Stdout), &own); err != nil || len(report.Deaths) != 1 || report.Deaths[0].Driver == nil {
				t.Fatalf("want one death with the driver's figures: %v", err)
			}
			run.Says(t, "OUT OF MEMORY")
			death := report.Deaths[0]
			t.Logf("the allocations are %.2f%% of NVML's figure", 100*float64(death.Held)/float64(own.NVML))
			for _, bytes := range []int64{death.Held, death.Driver.Total - death.Driver.Free} {
				if max(bytes-own.NVML, own.NVML-bytes) > own.NVML/50 {
					t.Errorf("%d bytes is not within 2%% of NVML's %d", bytes, own.NVML)
				}
			}
			if death.Held != own.Reserved || death.Asked != 6<<30 || death.Site != memorySite(t, "fails") || death.Holders[0].Site != memorySite(t, "holds") {
				t.Errorf("PyTorch had reserved %d bytes, and the death is %+v", own.Reserved, death)
			}
			if c.flag == "--tensors" && (death.Tensors != own.Tensors || death.ByTensors[0].Site != memorySite(t, "holds")) {
				t.Errorf("PyTorch had %d bytes in tensors, and the death has %d", own.Tensors, death.Tensors)
			}
		})
	}
}

func TestMemoryRetryIsNoDeath(t *testing.T) {
	run, report := runForMemory(t, "memory-retry", "python3", memoryScript(), "retry")
	if run.Stdout != "1\n" || run.State.ExitCode() != 3 || len(report.Deaths) > 0 {
		t.Error("want one retry, status 3 and no death")
	}
}
