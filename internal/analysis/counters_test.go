package analysis

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

type timedKernel struct {
	name string
	time time.Duration
}

// countersOf analyses a loop of the given kernels on a made-up GPU.
func countersOf(t *testing.T, gpu eventtest.MadeUpGPU, steps int, kernels ...timedKernel) *Counters {
	t.Helper()
	a, s := New(), eventtest.New()
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{a}})
	s.Sink, gpu.Uses = p.Handle, eventtest.KernelUses
	s.StartJob(1)
	s.Add(&event.Clock{Unix: 1.7e18})
	s.StartProcess()
	s.Measure(gpu)
	repeat(s, steps, func(int) {
		for _, k := range kernels {
			s.Launch(k.name, k.time)
		}
		s.Sync()
	})
	s.End(job.Exit{Known: true})
	p.Close()
	p.Run.Command = p.Correlator.Command()
	return a.Result(&stats.Recordings{Runs: []*stats.Run{&p.Run}}).Counters
}

func TestRepeatsTellShortKernelsApart(t *testing.T) {
	c := countersOf(t, eventtest.MadeUpGPU{Samples: true}, 400,
		timedKernel{"matmul", 410 * µs}, timedKernel{"stream", 230 * µs}, timedKernel{"trifle", 10 * µs}, timedKernel{"chase", 170 * µs}, timedKernel{"fp32", 2500 * µs})
	want := map[string]string{"matmul": BoundByCompute, "stream": BoundByMemory, "chase": BoundByLatency, "fp32": BoundByCompute}
	for _, k := range c.Kernels {
		use := eventtest.KernelUses[k.Name]
		if k.Bound != want[k.Name] || k.Estimated != (k.Name != "fp32") ||
			math.Abs(k.TensorActive-float64(use.TensorActive)/1000) > 0.01 || math.Abs(k.DRAMThroughput-float64(use.DRAMThroughput)/1000) > 0.01 {
			t.Errorf("got %+v", k)
		}
		if k.Name == "stream" && math.Abs(float64(k.DRAMBytes)/(0.85*230e6)-1) > 0.02 {
			t.Errorf("a call of stream moves %d bytes", k.DRAMBytes)
		}
	}
	if len(c.Kernels) != len(want) || c.Shared {
		t.Errorf("got %+v", c)
	}
}

func TestKernelsThatNoSampleTellsApartGetNothing(t *testing.T) {
	for name, kernels := range map[string][]timedKernel{
		"every sample has the same mix": slices.Repeat([]timedKernel{{"matmul", 125 * µs}, {"stream", 125 * µs}}, 400),
		"they are too short":            slices.Repeat([]timedKernel{{"matmul", 41 * µs}, {"stream", 23 * µs}}, 400),
	} {
		c := countersOf(t, eventtest.MadeUpGPU{Samples: true}, 1, kernels...)
		if c != nil && len(c.Kernels) > 0 {
			t.Errorf("%s: got %+v", name, c.Kernels)
		}
	}
	c := countersOf(t, eventtest.MadeUpGPU{Samples: true}, 1, slices.Repeat([]timedKernel{{"stream", 23 * µs}}, 400)...)
	if len(c.Kernels) != 1 || c.Kernels[0].Bound != BoundByMemory {
		t.Errorf("a short kernel without neighbours has %+v", c.Kernels)
	}
}

func TestWhatBoundsAStep(t *testing.T) {
	for _, c := range []struct{ first, second, sampled, byNVML string }{
		{"matmul", "matmul", BoundByCompute, BoundByCompute},
		{"stream", "stream", BoundByMemory, BoundByMemory},
		{"matmul", "stream", BoundByBoth, BoundByBoth},
		{"fp32", "fp32", BoundByCompute, BoundUnknown},
		{"chase", "chase", BoundByLatency, BoundUnknown},
		{"trifle", "trifle", BoundByLatency, BoundByLatency},
	} {
		for source, want := range map[string]string{"counters": c.sampled, "nvml": c.byNVML} {
			steps := countersOf(t, eventtest.MadeUpGPU{Samples: source == "counters"}, 100, timedKernel{c.first, 5 * ms}, timedKernel{c.second, 5 * ms}).Steps
			if len(steps) != 1 || steps[0].Bound != want || steps[0].Source != source || steps[0].SMClock != 2000 {
				t.Errorf("%+v by %s: got %+v", c, source, steps)
			}
		}
	}
}

func TestAStepOfFewKernelsIsNotBoundByThem(t *testing.T) {
	for want, rest := range map[string]func(*eventtest.Stream){
		BoundByIdling:        func(s *eventtest.Stream) { s.Sleep(9 * ms) },
		BoundByCopies:        func(s *eventtest.Stream) { s.LaunchWork(event.Work{Op: event.OpMemcpy}, 9*ms) },
		BoundByCommunication: func(s *eventtest.Stream) { s.LaunchNCCL(9 * ms) },
	} {
		r := watch(t, func(s *eventtest.Stream) {
			s.Measure(eventtest.MadeUpGPU{Uses: eventtest.KernelUses})
			repeat(s, 200, func(int) {
				s.Launch("matmul", ms)
				rest(s)
				s.Sync()
			})
		})
		steps := r.stepUses()
		if len(steps) != 1 || steps[0].Bound != want || steps[0].OfPeak != 0 || strings.Contains(r.Bound(), "of its peak") {
			t.Errorf("want %s, got %+v and %q", want, steps, r.Bound())
		}
	}
}

func TestASharedGPUIsSaidToBe(t *testing.T) {
	gpu := eventtest.MadeUpGPU{Change: func(r *event.Reading) { r.Others = 1 }}
	if !countersOf(t, gpu, 100, timedKernel{"matmul", 10 * ms}).Shared {
		t.Error("it is not")
	}
}
