//go:build gpu

package gpu

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// None of these tests is parallel, since the counters cover the whole GPU and only one process can sample them.

// A countedRun is a run with --counters.
type countedRun struct {
	testkit.Result
	report   analysis.Result
	samples  []event.CounterSample
	readings []event.Reading
	work     []event.Work
}

func traceCounted(t *testing.T, name string, argv ...string) (r countedRun) {
	t.Helper()
	path := filepath.Join(cmp.Or(*keep, t.TempDir()), name+".gpuspan")
	r.Result = trace(t, append([]string{"--counters", "-o", path, "--"}, argv...)...).Succeeded(t)
	t.Log("\n" + runGpuspan(t, "report", "--top=6", path).Stdout)
	if err := json.Unmarshal([]byte(runGpuspan(t, "report", "--json", path).Succeeded(t).Stdout), &r.report); err != nil {
		t.Fatal(err)
	}
	r.read(t, path)
	t.Logf("%d samples, which begin with %+v", len(r.samples), r.samples[:min(len(r.samples), 3)])
	if len(r.readings) > 0 {
		t.Logf("%d readings, of which one is %+v", len(r.readings), r.readings[len(r.readings)*2/3])
	}
	r.Lacks(t, "without hardware counters", "another process uses")
	if r.report.Counters == nil || len(r.samples) == 0 {
		t.Fatal("there are no counters")
	}
	return r
}

func (r *countedRun) read(t *testing.T, path string) {
	t.Helper()
	readers, err := recording.Open([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	late := 0
	for {
		next, err := readers[0].Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		// Only some events matter here.
		switch e := next.(type) {
		case *event.Counters:
			r.samples = append(r.samples, e.Samples...)
		case *event.Reading:
			r.readings = append(r.readings, *e)
		case *event.Work:
			r.work = append(r.work, *e)
			if len(r.samples) == 0 || r.samples[len(r.samples)-1].End < e.End {
				late++
			}
		}
	}
	if late > 0 {
		t.Errorf("%d of %d pieces of work came before their samples", late, len(r.work))
	}
}

func (r *countedRun) kernel(t *testing.T, what string, matches func(analysis.KernelUse) bool) analysis.KernelUse {
	t.Helper()
	i := slices.IndexFunc(r.report.Counters.Kernels, matches)
	if i < 0 {
		t.Fatalf("the report has no counters of %s", what)
	}
	return r.report.Counters.Kernels[i]
}

func TestCountersOfMatmulsAndAdds(t *testing.T) {
	needGPU(t)
	r := traceCounted(t, "counters", "python3", filepath.Join(work, "programs/counters.py"))
	use := func(name string) (tensor, dram float64) {
		a := r.Spans.One(t, name).Attrs
		t.Logf("%s: %v", name, a)
		tensor, hasTensor := a["gpuspan.gpu.tensor_active"].(float64)
		dram, hasDRAM := a["gpuspan.gpu.dram_throughput"].(float64)
		if !hasTensor || !hasDRAM {
			t.Errorf("%s has no counters", name)
		}
		return tensor, dram
	}
	if tensor, _ := use("matmuls"); tensor <= 0.75 {
		t.Error("want over 75% tensor use in the matmuls")
	}
	if tensor, dram := use("adds"); tensor >= 0.05 || dram <= 0.75 {
		t.Error("want under 5% tensor use and over 75% DRAM use in the adds")
	}
	if slices.ContainsFunc(r.report.Findings, func(f analysis.Finding) bool { return f.Kind == "throttled" }) {
		t.Error("the GPU is throttled")
	}

	t.Run("NVML agrees", func(t *testing.T) {
		steps := r.report.Counters.Steps
		busy := slices.DeleteFunc(r.readings, func(e event.Reading) bool { return e.SMActive < 0.9 })
		if len(steps) != 1 || len(busy) == 0 {
			t.Fatalf("there are the steps %+v, and %d readings of a busy GPU", steps, len(busy))
		}
		e := busy[len(busy)/2]
		if math.Abs(float64(e.TensorActive)-steps[0].TensorActive) > 0.1 || math.Abs(float64(e.DRAMThroughput)-steps[0].DRAMThroughput) > 0.1 {
			t.Errorf("the steps have %+v, and NVML has %+v", steps[0], e)
		}
		if e.SMClock < 300 || e.MaxSMClock < e.SMClock || e.PowerLimit < 50 || e.DRAMPeak < 1e11 || e.Others > 0 ||
			!slices.ContainsFunc(e.Users, func(u event.User) bool { return u.Process != 0 && u.Memory > 1<<30 }) {
			t.Errorf("NVML has %+v", e)
		}
	})
	t.Run("short kernels are told apart", func(t *testing.T) {
		r.kernel(t, "a GEMM that is bound by compute", func(k analysis.KernelUse) bool { return k.Bound == analysis.BoundByCompute && k.TensorActive > 0.7 })
		r.kernel(t, "an elementwise kernel that is bound by memory", func(k analysis.KernelUse) bool {
			return strings.Contains(k.Name, "elementwise") && k.Bound == analysis.BoundByMemory && k.TensorActive < 0.1
		})
	})
}

func TestCountersTellTwoGathersApart(t *testing.T) {
	r := traceCounted(t, "gathers", nvcc(t, "programs/gathers.cu"))
	t.Run("the samples have the kernels' clock", func(t *testing.T) {
		for _, w := range r.work {
			if !strings.Contains(w.Kernel.Name, "spin") {
				continue
			}
			// The SMs' activity around the kernel has its centre where the kernel has.
			var sum, weight float64
			for _, s := range r.samples {
				if s.End > w.Start-2e6 && s.Start < w.End+2e6 {
					active := float64(s.SMActive) / 1000 * float64(s.End-s.Start)
					sum, weight = sum+active*float64(s.Start+s.End-w.Start-w.End)/2, weight+active
				}
			}
			t.Logf("a kernel of %v has %v of activity, %v later", time.Duration(w.End-w.Start), time.Duration(weight), time.Duration(sum/weight))
			if math.Abs(sum/weight) > 100e3 || math.Abs(weight/float64(w.End-w.Start)-1) > 0.1 {
				t.Error("they disagree")
			}
		}
	})
	named := func(name string) analysis.KernelUse {
		return r.kernel(t, name, func(k analysis.KernelUse) bool { return k.Name == name })
	}
	inOrder, strided, waiting := named("gather<1>"), named("gather<32>"), named("spin")
	const needed = 2 * 4 << 26
	if inOrder.DRAMBytes < needed*3/4 || inOrder.DRAMBytes > needed*5/4 || strided.DRAMBytes < 3*needed {
		t.Errorf("each needs to move %d bytes, and they are %+v and %+v", needed, inOrder, strided)
	}
	if strided.Bound != analysis.BoundByMemory || waiting.Bound != analysis.BoundByLatency {
		t.Errorf("got %+v and %+v", strided, waiting)
	}
}

func TestCountersPassTheDoctor(t *testing.T) {
	needGPU(t)
	r := runGpuspan(t, "doctor", "--endpoint=none")
	t.Log("\n" + r.Stdout)
	r.Prints(t, `ok    gauges`, `ok    counters`)
}
