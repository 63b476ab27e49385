package test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestAFaultOfTheCountersCostsOnlyThem(t *testing.T) {
	home := t.TempDir()
	library := testkit.Compile(t, "testdata/faulty_sampler.c", "-shared", "-fPIC")
	for _, name := range []string{"libcuda.so.1", "libcupti.so.13", "libnvperf_host.so"} {
		if err := os.Symlink(library, filepath.Join(home, name)); err != nil {
			t.Fatal(err)
		}
	}
	ranges := []string{program(t, "steps.c"), "3", "1"}
	for _, c := range []struct {
		fault, says string
		command     []string
		released    bool
	}{
		{"", "", ranges, true},
		{"cuInit 100", "CUDA does not start", ranges, false},
		{"cuptiPmSamplingGetCounterAvailability 35", "NVreg_RestrictProfilingToAdminUsers=0", ranges, false},
		{"cuptiPmSamplingEnable 43", "divided by MIG", ranges, false},
		{"cuptiProfilerHostConfigAddMetrics 27", "Turing or later", ranges, false},
		{"cuptiPmSamplingStart 26", "dcgmi profile --pause", ranges, true},
		{"cuptiPmSamplingStart -1", "has crashed", ranges, false},
		{"cuptiPmSamplingDecodeData -1", "has crashed", append([]string{"sh", "-c", `sleep 1; "$0" "$@"`}, ranges...), false},
		{"cuptiPmSamplingStop -2", "", ranges, false},
		{"", "another gpuspan samples them", append([]string{"sh", "-c", `"$0" run --endpoint=none --counters true; "$@"`, gpuspan}, ranges...), true},
	} {
		t.Run(c.fault+" "+c.says, func(t *testing.T) {
			t.Parallel()
			released := filepath.Join(t.TempDir(), "released")
			env := []string{"LD_LIBRARY_PATH=" + home, "PM_FAULT=" + c.fault, "PM_GPU=" + rand.Text(), "PM_RELEASED=" + released}
			r := testkit.Trace(t, gpuspan, env, append([]string{"--counters", "--"}, c.command...)...).Succeeded(t)
			r.Says(t, "Nothing was lost", c.says)
			if strings.Count(r.Stderr, "without hardware counters") != min(len(c.says), 1) || len(r.Spans.OfKind("range")) == 0 {
				t.Errorf("there are %d spans, and it said:\n%s", len(r.Spans), r.Stderr)
			}
			if _, err := os.Stat(released); (err == nil) != c.released {
				t.Errorf("giving the counters back: %v", err)
			}
		})
	}
}

func TestRealCountersTellMatmulsFromAdds(t *testing.T) {
	const path = "testdata/counters.gpuspan"
	spans := replay(t, path).Spans
	spans.One(t, "matmuls").Want(t, map[string]any{"gpuspan.gpu.tensor_active": 0.932, "gpuspan.gpu.dram_throughput": 0.188})
	spans.One(t, "adds").Want(t, map[string]any{"gpuspan.gpu.tensor_active": 0.0, "gpuspan.gpu.dram_throughput": 0.875})
	cli(t, "report", path).Succeeded(t).Prints(t, `compute +~93% .* nvjet`, `memory +~93% .* mul \(elementwise\)`)
}
