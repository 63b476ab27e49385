package correlate

import (
	"path"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// This file finds the thread that a helper thread works for. PyTorch's autograd runs each backward
// kernel on the stream of its forward kernel, while the thread that called it waits.

const autogradPrefix = "pt_autograd_"

const (
	maxRivals       = 64 // threads that are considered for one helper's work
	maxHelperQueues = 16
)

// helpers is the part of a process that knows which threads a helper may be working for.
type helpers struct {
	candidates  []*thread // the living threads that have ranges open and are no helpers, in any order
	launchers   map[queueKey]*launchers
	anyLauncher launchers
}

// launchers are the threads, other than helpers, that have launched kernels or graphs on a stream.
type launchers struct{ threads []*thread }

func (l *launchers) add(t *thread) {
	if slices.Contains(l.threads, t) {
		return
	}
	l.threads = slices.DeleteFunc(l.threads, func(t *thread) bool { return t.ended })
	if len(l.threads) == maxRivals {
		l.threads = slices.Delete(l.threads, 0, 1)
	}
	l.threads = append(l.threads, t)
}

// learnRole takes one of the names that t has had.
func (p *process) learnRole(t *thread, name string) {
	t.autograd = t.autograd || strings.HasPrefix(name, autogradPrefix)
	t.helper = t.helper || t.autograd || slices.ContainsFunc(p.c.config.HelperThreads, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
	p.updateCandidate(t)
}

// updateCandidate must follow any change in whether t belongs in p.candidates.
func (p *process) updateCandidate(t *thread) {
	belongs := t.open.first != nil && !t.helper && !t.ended
	switch {
	case belongs && t.candidate == 0:
		p.candidates = append(p.candidates, t)
		t.candidate = len(p.candidates)
	case !belongs && t.candidate != 0:
		n := len(p.candidates) - 1
		moved := p.candidates[n]
		p.candidates[t.candidate-1], moved.candidate = moved, t.candidate
		p.candidates, t.candidate = p.candidates[:n], 0
	}
}

func computes(op event.Op) bool { return op == event.OpKernel || op == event.OpGraph }

// launchesOn notes that t launches a kernel or a graph on another stream than its previous one.
func (p *process) launchesOn(t *thread, queue queueKey) {
	l := p.launchers[queue]
	if l == nil {
		l = new(launchers)
		p.launchers = put(p.launchers, queue, l)
	}
	switch {
	case !t.helper:
		l.add(t)
		p.anyLauncher.add(t)
	case !slices.Contains(t.used, l):
		t.used = append(t.used[max(len(t.used)-maxHelperQueues+1, 0):], l)
	}
	t.queue, t.launchers = queue, l
}

// evidence returns the launchers that say most about what a helper does now: those of the stream
// that it is launching on, or else those of the streams that it has used. It may return none.
func (t *thread) evidence(room *[1]*launchers) []*launchers {
	living := func(l *launchers) bool {
		return slices.ContainsFunc(l.threads, func(t *thread) bool { return !t.ended && !t.helper })
	}
	if computes(t.call.op) && living(t.launchers) {
		room[0] = t.launchers
		return room[:]
	}
	if slices.ContainsFunc(t.used, living) {
		return t.used
	}
	return nil
}

// served returns the thread that helper is working for, or nil if that is unknown.
func (p *process) served(helper *thread) *thread {
	if len(p.candidates) == 0 {
		return nil
	}
	var room [1]*launchers
	if len(p.candidates) == 1 {
		only := p.candidates[0]
		if !helper.autograd || only.launchers == helper.launchers {
			return only
		}
		// The forward work may be from a thread that has no range open.
		evidence := helper.evidence(&room)
		if evidence == nil || slices.ContainsFunc(evidence, func(l *launchers) bool { return slices.Contains(l.threads, only) }) {
			return only
		}
		return nil
	}
	evidence := helper.evidence(&room)
	if evidence == nil {
		room[0] = &p.anyLauncher
		evidence = room[:]
	}
	var served *thread
	for _, l := range evidence {
		for _, t := range l.threads {
			// A thread that is in a call of its own is not waiting for the helper.
			if t.candidate == 0 || t == served || t.call.op != 0 {
				continue
			}
			if served != nil {
				return nil
			}
			served = t
		}
	}
	return served
}

// helperLaunches is called before a helper's launch is placed. The launch's stream may show whose
// the helper's open ranges are. If the work can be given to no thread, the ranges that may lack it are flagged.
func (p *process) helperLaunches(helper *thread) {
	outermost := helper.open.first
	if len(p.candidates) == 0 || outermost != nil && (!outermost.unproven || outermost.context.valid()) {
		return
	}
	served := p.served(helper)
	if outermost == nil {
		if served == nil {
			p.flagRivals(helper)
		}
		return
	}
	// Of several candidates, the one that was chosen when the range began is still the best.
	chosen := outermost.parent
	stands := chosen != nil && (chosen.thread == served || served == nil && len(p.candidates) > 1)
	if !stands && outermost.home == nil {
		var parent *rangeNode
		if served != nil && served.open.last.order < outermost.order {
			parent = p.innermost(served)
		}
		p.placeRange(outermost, parent)
	}
	if outermost.parent == nil {
		p.flagRivals(helper)
	} else if computes(helper.call.op) {
		outermost.unproven = false
	}
}

// flagRivals flags the open ranges of the threads that a helper's work may have been for.
func (p *process) flagRivals(helper *thread) {
	var room [1]*launchers
	flagged := false
	for _, l := range helper.evidence(&room) {
		for _, t := range l.threads {
			if t.candidate != 0 {
				t.flagLackOfWork()
				flagged = true
			}
		}
	}
	if flagged {
		return
	}
	for _, t := range p.candidates[:min(len(p.candidates), maxRivals)] {
		t.flagLackOfWork()
	}
}

// flagLackOfWork goes outwards, because the totals of all the ranges around would be too low as well.
func (t *thread) flagLackOfWork() {
	for r := t.open.last; r != nil && !r.lacksWork; r = r.parent {
		r.lacksWork, r.Incomplete = true, true
	}
}
