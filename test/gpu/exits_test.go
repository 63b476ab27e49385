//go:build gpu

package gpu

import (
	"path/filepath"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestAwaitedWorkKeepsItsTimesHoweverTheProcessLeaves(t *testing.T) {
	for _, way := range []string{"return", "_exit", "quick_exit", "exec"} {
		r := trace(t, nvcc(t, "programs/exits.cu"), way)
		r.Spans.WantForest(t, "step(empty empty)")
		r.Says(t, "Nothing was lost")
		behind := trace(t, nvcc(t, "programs/exits.cu"), way, "behind a running kernel")
		behind.Spans.WantForest(t, "running(spin (suspect)) step(empty empty)")
		if r.State.ExitCode() != 3 || behind.State.ExitCode() != 3 {
			t.Errorf("%s: it ended with %v and %v", way, r.State, behind.State)
		}
	}
}

func TestForkedPythonWorkerLosesNothing(t *testing.T) {
	needGPU(t)
	t.Parallel()
	r := trace(t, "python3", filepath.Join(work, "programs/forked_worker.py")).Succeeded(t)
	r.Says(t, "102 GPU operations", "Nothing was lost")
	r.Spans.One(t, "worker").Want(t, map[string]any{"gpuspan.gpu.ops": 100})
}

// The example returns from main right after a copy has waited for its kernel.
func TestGoProgramLosesNothingWithoutFlush(t *testing.T) {
	needGPU(t)
	r := testkit.Trace(t, filepath.Join(binaries, "gpuspan"), nil, filepath.Join(binaries, "vectoradd")).Succeeded(t)
	r.Says(t, "4 GPU operations", "Nothing was lost")
}
