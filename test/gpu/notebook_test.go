//go:build gpu

package gpu

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestNotebookCellsHaveTheirKernels(t *testing.T) {
	needGPU(t)
	t.Parallel()
	for start, want := range map[string]map[string]map[string]int{ // for each cell, the kernels in each range
		"late":  {"first": {"own": 30}, "second": {"again": 8}},
		"fresh": {"start": {"start": 2}, "first": {"torch": 30}, "second": {"again": 8}},
	} {
		t.Run(start, func(t *testing.T) {
			t.Parallel()
			cmd := testkit.Command(t, "python3", filepath.Join(work, "programs/cells.py"), start)
			cmd.Env = append(os.Environ(), "PYTHONPATH="+work+":"+os.Getenv("PYTHONPATH"), "PATH="+binaries+":"+os.Getenv("PATH"), "IPYTHONDIR="+t.TempDir())
			r := testkit.Run(t, cmd)
			t.Log("\n" + r.Stderr)
			for line := range strings.Lines(r.Succeeded(t).Stdout) {
				var got struct {
					Cell, Report string
					Kernels      map[string]int
					Untimed      int
					Longest      int `json:"longest_ns"`
					Sites        []string
				}
				if err := json.Unmarshal([]byte(line), &got); err != nil {
					t.Fatal(err, line)
				}
				if !maps.Equal(got.Kernels, want[got.Cell]) || got.Untimed > 0 {
					t.Errorf("cell %s has the kernels %v, and %d untimed; want %v", got.Cell, got.Kernels, got.Untimed, want[got.Cell])
				}
				if strings.Contains(got.Report, "NVTX had already started in") != (start == "late") {
					t.Errorf("cell %s is wrong about missed ranges", got.Cell)
				}
				if got.Cell == "first" && !slices.ContainsFunc(got.Sites, func(site string) bool { return strings.HasSuffix(site, ".py:5") }) {
					t.Errorf("the waits are at %q", got.Sites)
				}
				// That cell ends long before its last kernel does.
				if got.Cell == "second" && got.Longest < 200e6 {
					t.Errorf("the longest kernel took %d ns", got.Longest)
				}
				delete(want, got.Cell)
			}
			if len(want) > 0 {
				t.Errorf("these cells are missing: %v", want)
			}
		})
	}
}
