package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

// watchKernel returns a run whose steps have w for the given time, and 6 ms of a kernel without a flaw.
func watchKernel(t *testing.T, limits event.Limits, w event.Work, d time.Duration) *watchedRun {
	t.Helper()
	return watch(t, func(s *eventtest.Stream) {
		s.Emit(&event.Device{Limits: limits})
		repeat(s, 30, func(int) {
			s.LaunchWork(w, d)
			s.LaunchWork(eventtest.Shaped("good", 1000, 256), 6*ms)
			s.Sync()
		})
	})
}

func withMemory(w event.Work, shared, local uint32) event.Work {
	w.Kernel.SharedMemory, w.Kernel.LocalMemory = shared, local
	return w
}

func TestEachCauseOfLowOccupancyIsNamed(t *testing.T) {
	for evidence, w := range map[string]event.Work{
		"a grid of 20 blocks for the GPU's 100 SMs": eventtest.Shaped("k", 20, 256),
		"blocks of 1 thread,":                       eventtest.Shaped("k", 5000, 1),
		"an SM holds only 2 warps (occupancy 3.1%)": withMemory(eventtest.Shaped("k", 5000, 32), 100<<10, 0),
		"has 2 KiB of local memory for each thread": withMemory(eventtest.Shaped("k", 5000, 256), 0, 2048),
	} {
		f := wantOnly(t, watchKernel(t, eventtest.Limits, w, 4*ms).Findings(), "low-occupancy", "k takes 4.00 ms a step", evidence)
		wantAbout(t, f.PerStep, 2*ms)
	}
}

func TestAKernelsTimeSaysThatItLeavesOutShortLaunches(t *testing.T) {
	small := eventtest.Shaped("k", 1, 256)
	wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 30, func(int) {
			s.LaunchWork(small, 400*µs)
			s.LaunchWork(small, 40*µs)
			s.LaunchWork(eventtest.Shaped("good", 1000, 256), ms)
			s.Sync()
		})
	}).Findings(), "low-occupancy", "k takes 400 µs a step", "Only such launches of 50 µs or more are counted.")
}

func TestWithoutLimitsOnlyAGridOfOneBlockIsTooSmall(t *testing.T) {
	wantOnly(t, watchKernel(t, event.Limits{}, eventtest.Shaped("k", 1, 256), 4*ms).Findings(), "low-occupancy", "runs on one SM")
	wantNone(t, watchKernel(t, event.Limits{}, eventtest.Shaped("k", 2, 256), 4*ms), "bound by the GPU")
}

func TestKernelsThatAreMeantToBeSmallOrTunedAreNoFault(t *testing.T) {
	for _, w := range []event.Work{
		withMemory(eventtest.Shaped("tuned", 100, 128), 200<<10, 0),
		withMemory(eventtest.Shaped("flash_fwd_kernel", 100, 64), 200<<10, 2048),
		withMemory(eventtest.Shaped("prints", 5000, 256), 0, 1024),
		eventtest.Shaped("ncclDevKernel_AllReduce", 2, 512),
		eventtest.Shaped("wait_for_peers", 1, 32),
		eventtest.Shaped("timer", 1, 1),
	} {
		wantNone(t, watchKernel(t, eventtest.Limits, w, 4*ms), "bound by the GPU")
	}
}

func TestASmallGridThatDoesNotMatterIsNoFault(t *testing.T) {
	small := eventtest.Shaped("k", 1, 256)
	wantNone(t, watchKernel(t, eventtest.Limits, small, 400*µs), "bound by the GPU")
	wantNone(t, watch(t, func(s *eventtest.Stream) {
		s.LaunchWork(small, time.Second) // as set-up
		repeat(s, 100, func(int) { computeAndWait(s, 3*ms) })
	}), "bound by the GPU")
}

// watchGraph returns a run that replays a graph of two kernels. The first, of 4 ms, has one block.
func watchGraph(t *testing.T, secondStarts time.Duration) *watchedRun {
	t.Helper()
	nodes := eventtest.Chain(1, 0, 4*ms, 6*ms)
	nodes[0].Work.Kernel, nodes[1].After = eventtest.Shaped("k", 1, 256).Kernel, secondStarts
	return watch(t, func(s *eventtest.Stream) {
		repeat(s, 60, func(int) {
			s.Replay(nodes, 0)
			s.Sync()
		})
	})
}

func TestTheNodesOfAGraphAreJudged(t *testing.T) {
	wantOnly(t, watchGraph(t, 4*ms).Findings(), "low-occupancy", "k takes 4.00 ms a step")
}

func TestASmallGridBesideOtherWorkIsNoFault(t *testing.T) {
	wantNone(t, watchGraph(t, 0), "bound by the GPU")
}

func TestAServersKernelsAreJudged(t *testing.T) {
	found := watch(t, func(s *eventtest.Stream) {
		repeat(s, 20, func(int) {
			s.In("request", func() {
				s.LaunchWork(eventtest.Shaped("k", 1, 256), 4*ms)
				computeAndWait(s, 6*ms)
			})
			s.Sleep(100 * ms)
		})
	}).Findings()
	wantAbout(t, wantOnly(t, found, "low-occupancy", "GPU work for requests", `in "request"`).Stake, 40*ms)
}
