package analysis

import (
	"math"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file says what bounds some GPU work, from its use of the GPU. docs/counters.md has the rules.

// The values of [Use.Bound].
const (
	BoundByCompute = "compute"
	BoundByMemory  = "memory"
	BoundByBoth    = "mixed"   // a step has work of both kinds
	BoundByLatency = "latency" // no unit is near its peak
	BoundUnknown   = "unknown" // latency, or arithmetic that was not measured

	// These are only for a step in which kernels compute for less than half of the time.
	BoundByIdling        = "idle"
	BoundByCopies        = "copies"
	BoundByCommunication = "communication"
)

const (
	// nearPeak is the share of its peak from which a unit is taken to bound the work.
	nearPeak = 0.6
	// mixedPeak is the sum of the shares of compute and memory from which a step is bound by both.
	mixedPeak = 0.75
)

// A Use is how some work uses a GPU, in shares of the peaks, and what follows from that.
type Use struct {
	SMActive       float64  `json:"sm_active"`
	TensorActive   float64  `json:"tensor_active"`
	DRAMThroughput float64  `json:"dram_throughput"`
	SMIssue        *float64 `json:"sm_issue,omitempty"` // nil if it was not measured

	Bound  string  `json:"bound"`
	OfPeak float64 `json:"of_peak"` // how near its peak the busiest unit is while the work runs; see [Use.OfKernels]
}

// OfKernels reports whether kernels bound the work. If they do not, OfPeak is 0 and means nothing.
func (u *Use) OfKernels() bool {
	return u.Bound != BoundByIdling && u.Bound != BoundByCopies && u.Bound != BoundByCommunication
}

// judge takes means over some time, of which the work ran for the share busy.
func judge(u model.Use, hasIssue bool, busy float64, isStep bool) Use {
	rounded := func(share float64) float64 { return math.Round(min(share, 1)*1000) / 1000 }
	busy = max(busy, u.SMActive, 1e-9)
	compute, memory := max(u.TensorActive, u.SMIssue)/busy, u.DRAMThroughput/busy
	use := Use{SMActive: rounded(u.SMActive), TensorActive: rounded(u.TensorActive), DRAMThroughput: rounded(u.DRAMThroughput), OfPeak: rounded(max(compute, memory))}
	if hasIssue {
		use.SMIssue = new(rounded(u.SMIssue))
	}
	switch {
	case compute >= max(nearPeak, memory):
		use.Bound = BoundByCompute
	case memory >= nearPeak:
		use.Bound = BoundByMemory
	case isStep && compute+memory >= mixedPeak:
		use.Bound = BoundByBoth
	case hasIssue || u.SMActive/busy < nearPeak:
		use.Bound = BoundByLatency
	default:
		use.Bound = BoundUnknown
	}
	return use
}

// Counters holds what was measured of the GPUs while the work ran.
type Counters struct {
	Steps   []StepUse   `json:"steps,omitempty"`   // one for the main loop of each process
	Kernels []KernelUse `json:"kernels,omitempty"` // with --counters, in the order of [Result.Kernels]
	Shared  bool        `json:"shared,omitempty"`  // other processes used a GPU too, and the figures include their work
}

// counters returns nil if nothing was measured.
func (a *Analysis) counters(kernels []stats.Row) *Counters {
	c := &Counters{Steps: a.watch.stepUses(), Kernels: a.kernelUses(kernels)}
	if len(c.Steps)+len(c.Kernels) == 0 {
		return nil
	}
	for _, p := range a.watch.processes {
		c.Shared = c.Shared || p.gauges.isShared()
	}
	return c
}
