package correlate

import (
	"math"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// switches is the part of a process that follows what is being captured.
type switches struct {
	paused, gpuOff          bool
	blindSince, seeingSince int64
	// Work with no launch, and a correlation id up to this, was launched while it was blind.
	blindUntil uint64
	wasBlind   bool
	// The order of the latest range at the latest switch that left capture off, or paused.
	openWhenBlind, openWhenPaused uint64

	offFor    offReason // why capture went off last
	step      int64     // the length of a recent trace
	wholeStep bool      // one has ended in this window
	estimator estimator
}

// An offReason says why GPU work is not being captured.
type offReason uint8

const (
	offForPause offReason = iota
	offForBudget
	offBehindKernel // the core has stopped CUPTI's memory from growing while one kernel runs on
)

// stoppedBehindKernel is called when the core counts launches that it did not time. Its Switch does
// not say why capture went off, and is taken for the budget's until then.
func (s *switches) stoppedBehindKernel() {
	if s.offFor == offForBudget && s.gpuOff {
		s.offFor = offBehindKernel
	}
}

// MidStep reports whether a process is likely to finish its window's first whole step soon.
func (c *Correlator) MidStep(process uint32) bool {
	p := c.processes[process]
	return p != nil && !p.wholeStep && p.now-p.seeingSince < 3*p.step
}

// sealedStep is for a trace of the program's own ranges.
func (s *switches) sealedStep(root *rangeNode) {
	s.step = max(root.End-root.Start, s.step-s.step/8)
	s.wholeStep = s.wholeStep || !root.Untraced && root.Start >= s.seeingSince && 2*(root.End-root.Start) >= s.step
}

// endBlindness accounts for the time for which capture has been off.
func (p *process) endBlindness() {
	length := p.now - p.blindSince
	p.Untraced += length
	if p.offFor == offForPause {
		p.Paused += length
	}
	p.estimator.skip(length, p.offFor == offForBudget)
}

// blind reports whether calls and their work are left out.
func (s *switches) blind() bool { return s.paused || s.gpuOff }

func (p *process) switched(e *event.Switch) {
	before := p.blind()
	if e.GPU {
		p.gpuOff = !e.On
	} else {
		p.paused = !e.On
	}
	if p.blind() {
		p.openWhenBlind = p.opened
	}
	if p.paused {
		p.openWhenPaused = p.opened
	}
	if p.blind() == before {
		return
	}
	if before {
		p.endBlindness()
		p.seeingSince, p.wholeStep = p.now, false
	} else {
		p.offFor = offForBudget
		if p.paused {
			p.offFor = offForPause
		}
		p.blindSince, p.blindUntil, p.wasBlind = p.now, math.MaxInt64, true
		for _, t := range p.threads {
			p.dropCall(t)
		}
		p.closeWindows(true)
	}
	if w := p.c.Observer; w != nil {
		w.Switched(p.Process, p.now, before)
	}
}

// dropCall is for one that capture has ended in the middle of. Its work may have wrong times.
func (p *process) dropCall(t *thread) {
	if isSync(t.call.op) {
		p.waiters--
	}
	if l := t.call.launch; l != nil {
		l.Returned, l.optional, l.calling = p.now, true, false
		l.settle()
		p.byCorrelation.remove(l)
		p.c.pool.freeLaunch(l)
	}
	t.call = call{}
}

// launchedBlind is for work whose launch was not seen.
func (p *process) launchedBlind(correlation uint32, start int64) bool {
	if correlation == 0 { // the GPU launched it, as in a graph's loop
		return p.wasBlind && start >= p.blindSince && (p.blind() || start < p.seeingSince)
	}
	return p.wasBlind && int64(p.unwrap(correlation)) <= int64(p.blindUntil)
}

// seeAgain is called with each call's correlation id.
func (s *switches) seeAgain(correlation uint64) {
	// Calls on other threads may have begun just before capture did, and have later ids.
	const concurrent = 1024
	if s.blindUntil == math.MaxInt64 {
		s.blindUntil = correlation + concurrent
	}
}
