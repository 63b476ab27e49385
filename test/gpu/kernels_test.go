//go:build gpu

package gpu

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/occupancy"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// launchesIn returns the first GPU's limits in a recording, and its kernels by the size of their grid.
func launchesIn(t *testing.T, path string) (limits event.Limits, kernels map[uint32]event.Kernel) {
	t.Helper()
	readers, err := recording.Open([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	kernels = map[uint32]event.Kernel{}
	for {
		next, err := readers[0].Next()
		if errors.Is(err, io.EOF) {
			return limits, kernels
		} else if err != nil {
			t.Fatal(err)
		}
		// Only some events matter here.
		switch e := next.(type) {
		case *event.Device:
			if e.Index == 0 {
				limits = e.Limits
			}
		case *event.Work:
			kernels[e.Kernel.Grid[0]] = e.Kernel
		}
	}
}

func TestOccupancyIsWhatCUDASays(t *testing.T) {
	path := filepath.Join(t.TempDir(), "occupancy.gpuspan")
	output := runGpuspan(t, "run", "--endpoint=none", "-o", path, "--", nvcc(t, "programs/occupancy.cu")).Succeeded(t).Stdout
	limits, kernels := launchesIn(t, path)
	lines := strings.Split(strings.TrimSpace(output), "\n")
	t.Logf("%d launches on %+v", len(lines), limits)
	if len(lines) < 50 {
		t.Errorf("there were only %d launches", len(lines))
	}
	for _, line := range lines {
		var grid, want uint32
		if _, err := fmt.Sscan(line, &grid, &want); err != nil {
			t.Fatal(err)
		}
		k := kernels[grid]
		got := occupancy.Of(&k, &limits)
		if got.Blocks != want {
			t.Errorf("%+v: got %+v, want %d blocks", k, got, want)
		}
	}
}

type kernelReport struct {
	Findings []struct{ Kind, Evidence string }
	Kernels  []stats.Row
}

func reportOnKernels(t *testing.T, name string, argv ...string) (report kernelReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(runGpuspan(t, "report", "--json", record(t, name, argv...)).Succeeded(t).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	t.Logf("%s: %+v", name, report.Findings)
	return report
}

func TestSlowKernelsAreNamedWithTheirCauses(t *testing.T) {
	report := reportOnKernels(t, "slow-launches", nvcc(t, "programs/slow_kernels.cu"))
	for _, row := range report.Kernels {
		if row.Launch == nil {
			continue
		}
		t.Logf("%s: %+v", row.Name, *row.Launch)
		want := map[string]int{"spill": 2048}[row.Name]
		got := int(row.Launch.LocalMemory)
		if got != want {
			t.Errorf("%s has %d bytes of local memory, want %d", row.Name, got, want)
		}
	}
	if len(report.Findings) != 1 || report.Findings[0].Kind != "low-occupancy" || strings.Contains(report.Findings[0].Evidence, "healthy") {
		t.Fatal("want only low-occupancy, and not of the healthy kernel")
	}
	for _, cause := range []string{`one_block takes [^,]*, and has a grid of 1 block for`, `smem_hog takes [^,]*, and has \S+ KiB of shared`, `spill takes [^,]*, and has \S+ KiB of local`} {
		if !regexp.MustCompile(cause).MatchString(report.Findings[0].Evidence) {
			t.Errorf("the evidence lacks %q", cause)
		}
	}
}

func TestTrainingGetsSlowMathOnlyInFloat32(t *testing.T) {
	needGPU(t)
	script := filepath.Join(work, "programs/precision.py")
	found := reportOnKernels(t, "float32", "python3", script, "float32").Findings
	if len(found) != 1 || found[0].Kind != "slow-math" {
		t.Error("want only slow-math in float32")
	}
	if len(reportOnKernels(t, "bfloat16", "python3", script, "bfloat16").Findings) > 0 {
		t.Error("want no finding in bfloat16")
	}
}
