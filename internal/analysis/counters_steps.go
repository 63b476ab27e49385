package analysis

import (
	"fmt"
	"math"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// gauges follows what is measured of one process's GPU during its stretches.
type gauges struct {
	gpus  []*model.GPU        // those that it has used, as far as they have been measured
	loops map[int]*loopGauges // by [model.Loop.Number]

	// In a run of steady steps, these are its loop, and the times from which readings and samples are still to be counted.
	steadyLoop              *model.Loop
	readUntil, sampledUntil int64

	stretches, shared int64 // the time of the stretches that have a reading, and of those in which the GPU had other users
	throttling
}

// loopGauges sums up a loop's steady steps.
type loopGauges struct {
	sampled  model.Use // each sample times its duration
	time     int64     // of the samples
	hasIssue bool
	readings stats.Means // of those that lie wholly in steady steps
}

func (g *gauges) add(p *model.Process, s *model.Stretch) {
	g.gpus = p.AppendUsedGPUs(g.gpus[:0])
	if len(g.gpus) == 0 {
		return
	}
	for _, gpu := range g.gpus {
		r := gpu.ReadingAt(s.End)
		if r != nil {
			g.stretches += s.Duration()
			if model.IsShared(r) {
				g.shared += s.Duration()
			}
		}
	}
	g.throttling.add(g.gpus, s)
	if s.Phase != model.Steady {
		g.steadyLoop = nil
		return
	}
	if g.steadyLoop != s.Loop {
		g.steadyLoop, g.readUntil, g.sampledUntil = s.Loop, s.Start, s.Start
	}
	if len(g.gpus) != 1 {
		return
	}
	if g.loops[s.Loop.Number] == nil {
		lazy.Set(&g.loops, s.Loop.Number, new(loopGauges))
	}
	l, gpu := g.loops[s.Loop.Number], g.gpus[0]
	for _, r := range gpu.ReadingsIn(g.readUntil, s.End) {
		if r.Since >= g.readUntil {
			l.readings.Add(r)
		}
		g.readUntil = r.Time
	}
	// A step may be shorter than a sample, so samples are counted like readings, for the whole run of steady steps.
	gpu.Counters.Each(g.sampledUntil, s.End, func(sample *event.CounterSample) {
		ns := sample.End - sample.Start
		l.sampled, l.time, g.sampledUntil = l.sampled.Plus(model.UseOf(sample), float64(ns)), l.time+ns, sample.End
		l.hasIssue = l.hasIssue || sample.SMIssue > 0
	})
}

func (g *gauges) isShared() bool { return 10*g.shared > g.stretches }

// A StepUse is how the steady steps of a process's main loop use its GPU. The shares are of the whole step, idle time included.
type StepUse struct {
	Process string `json:"process"`
	Rank    *int   `json:"rank,omitempty"`
	Use
	Source string `json:"source"` // "counters", or "nvml" without those

	// These come from NVML. They are left out if it has not told them.
	Occupancy      float64 `json:"occupancy,omitempty"`
	SMClock        int64   `json:"sm_clock_mhz,omitempty"`
	Watts          int64   `json:"watts,omitempty"`
	PCIeSent       int64   `json:"pcie_sent_bytes_per_second,omitempty"`
	PCIeReceived   int64   `json:"pcie_received_bytes_per_second,omitempty"`
	NVLinkSent     int64   `json:"nvlink_sent_bytes_per_second,omitempty"`
	NVLinkReceived int64   `json:"nvlink_received_bytes_per_second,omitempty"`
}

func (w *Watch) stepUses() (uses []StepUse) {
	for _, p := range w.parts() {
		use, known := p.stepUse()
		if known {
			uses = append(uses, use)
		}
	}
	return uses
}

func (p *part) stepUse() (StepUse, bool) {
	if p.main == nil || p.gauges.loops[p.main.Number] == nil || len(p.gauges.gpus) != 1 {
		return StepUse{}, false
	}
	l, busy := p.gauges.loops[p.main.Number], float64(p.main.Usage.Busy)/float64(max(p.main.Steady.Sum, 1))
	m, whole := &l.readings, func(m stats.Mean) int64 { return int64(math.Round(max(m.Value(), 0))) }
	use := StepUse{
		Process: p.String(), Rank: rankOf(p.Process), Occupancy: math.Round(max(m.Occupancy.Value(), 0)*1000) / 1000, SMClock: whole(m.SMClock), Watts: whole(m.Watts),
		PCIeSent: whole(m.PCIeSent), PCIeReceived: whole(m.PCIeReceived), NVLinkSent: whole(m.NVLinkSent), NVLinkReceived: whole(m.NVLinkReceived),
	}
	means := model.Use{SMActive: m.SMActive.Value(), TensorActive: m.TensorActive.Value(), DRAMThroughput: m.DRAMThroughput.Value()}
	// Less than a few steps' time may lack a part of the step.
	least := min(minRepeats*p.main.Mean(), p.main.Steady.Sum/2)
	switch {
	case l.time > least:
		use.Use, use.Source = judge(model.Use{}.Plus(l.sampled, 1/float64(l.time)), l.hasIssue, busy, true), "counters"
	case min(means.SMActive, means.TensorActive, means.DRAMThroughput) >= 0 && m.SMActive.Weight() > float64(least):
		use.Use, use.Source = judge(means, false, busy, true), "nvml"
	default:
		return use, false
	}
	other := boundBesideKernels(&p.main.Usage, p.main.Steady.Sum)
	if other != "" {
		use.Bound, use.OfPeak = other, 0
	}
	return use, true
}

// boundBesideKernels returns what takes most of the rest of some steps' time, or "" if kernels take half of it.
// Low counters would make such steps look bound by latency.
func boundBesideKernels(u *model.Usage, whole int64) string {
	if 2*min(u.Kernels.Time, u.Busy) >= whole {
		return ""
	}
	switch idle := whole - u.Busy; max(idle, u.Collectives.Time, u.Copies.Time) {
	case idle:
		return BoundByIdling
	case u.Collectives.Time:
		return BoundByCommunication
	}
	return BoundByCopies
}

// boundOfWork returns a sentence, with a space before it, on what bounds the GPU's work in p's steps. It is empty if that is unknown.
func (p *part) boundOfWork() string {
	use, known := p.stepUse()
	if !known || p.gauges.isShared() || !use.OfKernels() {
		return ""
	}
	peak := fmt.Sprintf("%.0f%%", 100*use.OfPeak)
	switch use.Bound {
	case BoundByCompute:
		return " The GPU's work is bound by compute, at " + peak + " of the peak."
	case BoundByMemory:
		return " The GPU's work is bound by memory bandwidth, at " + peak + " of the peak."
	case BoundByBoth:
		return " The GPU's work is bound partly by compute and partly by memory bandwidth."
	case BoundByLatency:
		return " The GPU's work is bound by latency: neither compute nor memory bandwidth is above " + peak + " of its peak."
	}
	return " Neither the tensor cores nor the memory is above " + peak + " of its peak; --counters tells latency from other arithmetic."
}
