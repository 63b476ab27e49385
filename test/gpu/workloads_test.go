//go:build gpu

package gpu

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestWorkloads(t *testing.T) {
	needGPU(t)
	for _, w := range testkit.Workloads {
		t.Run(w.Name, func(t *testing.T) {
			wrapper, program := w.Wrapper, filepath.Join(work, "programs", w.Program)
			if strings.HasSuffix(program, ".cu") {
				program = nvcc(t, "programs/"+w.Program)
			} else {
				t.Parallel() // Python programs spend most of their time in imports
				if wrapper == nil {
					wrapper = []string{"python3"}
				}
			}
			w.Verify(t, traceAll(t, slices.Concat(w.Flags, []string{recordAs(w.Name), "--"}, wrapper, []string{program})...).Succeeded(t))
		})
	}
}

func TestHardwareMetrics(t *testing.T) {
	uuid, model := needGPU(t)
	r := testkit.Trace(t, filepath.Join(binaries, "gpuspan"), []string{"OTEL_METRIC_EXPORT_INTERVAL=500"}, known(t), "never-idle").Succeeded(t)
	for name, limits := range map[string][2]float64{
		"hw.gpu.utilization": {0, 1}, "hw.gpu.memory.usage": {1 << 20, 1 << 40}, "hw.gpu.memory.limit": {1 << 30, 1 << 40},
		"hw.gpu.memory.utilization": {1e-6, 1}, "hw.power": {1, 3000}, "hw.temperature": {5, 120}, "gpuspan.gpu.busy": {3, 3.1},
	} {
		points := r.Metrics.Of(name, "hw.id", uuid, "hw.model", model)
		// The last report comes after the program has freed the GPU.
		if len(points) != 1 || points[0].Peak < limits[0] || points[0].Peak > limits[1] || points[0].Reports < 4 {
			t.Fatalf("%s has %d series, which are %+v together", name, len(points), points.Total())
		}
		t.Logf("%s: %v", name, points[0].Peak)
	}
}

// The kernels of one step in 10,000 take ten times as long.
func TestLaunchBoundJobIsSampledAndKeepsItsSlowStep(t *testing.T) {
	r := traceAll(t, "--max-spans-per-second=100", known(t), "one-slow-step").Succeeded(t)
	r.Says(t, "10,000 ranges", "Nothing was lost", "to keep to --max-spans-per-second")
	steps := r.Spans.Named("step")
	slow := steps.Where(func(s *testkit.Span) bool { return s.Int("gpuspan.sequence") == 7777 })
	t.Logf("%d steps were exported", len(steps))
	if len(slow) != 1 || len(steps) > 200 {
		t.Errorf("the slow step was exported %d times", len(slow))
	}
	got := r.Metrics.Of("gpuspan.kernel.duration").Total().Count
	if got != 10_000*98 {
		t.Errorf("the metric has %d kernels", got)
	}
}
