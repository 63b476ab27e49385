//go:build gpu

package gpu

import (
	"cmp"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// record returns the path of a recording of a command.
func record(t *testing.T, name string, argv ...string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(*keep, t.TempDir()), name+".gpuspan")
	testkit.Run(t, testkit.Command(t, filepath.Join(binaries, "gpuspan"), slices.Concat([]string{"run", "--endpoint=none", "-o", path, "--"}, argv)...)).Succeeded(t)
	return path
}

func TestPlantedFaultIsTheFirstFinding(t *testing.T) {
	gpuspan, program, script := filepath.Join(binaries, "gpuspan"), nvcc(t, "programs/planted.cu"), filepath.Join(work, "programs/planted.py")
	for fault := range testkit.Faults {
		cuda, pytorch := []string{program, fault}, []string{"python3", script, fault}
		if fault == "slow-rank" {
			cuda = []string{"sh", "-c", `RANK=0 "$0" slow-rank & RANK=1 "$0" slow-rank && wait $!`, program}
			pytorch = []string{"torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", script, fault}
		}
		for kind, argv := range map[string][]string{"cuda": cuda, "pytorch": pytorch} {
			t.Run(kind+"-"+fault, func(t *testing.T) { testkit.CheckFirstFinding(t, gpuspan, fault, record(t, kind+"-"+fault, argv...)) })
		}
	}
}

func TestDiffNamesASlowerKernelAndPassesTheSameCode(t *testing.T) {
	program := nvcc(t, "programs/planted.cu")
	// The host's time after each wait differs by 10 µs between runs, so the steps must be long beside that.
	run := func(name, fault string) string { return record(t, name, program, fault, "10") }
	testkit.CheckDiff(t, filepath.Join(binaries, "gpuspan"), run("diff-first", "healthy"), run("diff-again", "healthy"), run("diff-slower", "slower"))
}
