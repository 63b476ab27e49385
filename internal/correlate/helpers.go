package correlate

import (
	"path"
	"slices"

	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file finds the thread that a helper thread works for. PyTorch's autograd runs each backward
// kernel on the stream of its forward kernel, while the thread that called it waits.

const (
	maxRivals        = 64 // the most threads that are considered for one helper's work
	maxHelperStreams = 16 // the most streams that are remembered of one helper
)

// helpers knows which of a process's threads a helper may be working for.
type helpers struct {
	candidates  []*thread // the living threads that have ranges open and are not helpers, in any order
	byStream    map[launches.Stream]*launchers
	anyLauncher launchers
}

// launchers are the threads, other than helpers, that have launched kernels or graphs on a stream.
type launchers struct{ threads []*thread }

// A threadRole is one thread's part in this file.
type threadRole struct {
	helper, autograd bool
	candidate        int             // its place in helpers.candidates, from 1; or 0
	stream           launches.Stream // of its latest kernel or graph
	launchers        *launchers      // of that stream
	used             []*launchers    // for a helper, those of each stream that it has launched on
}

// A rangeHelp is one open range's part in this file.
type rangeHelp struct {
	unproven  bool // a helper began the range, and has not launched a kernel in it yet
	lacksWork bool // it is flagged, like the ranges around it, because a helper's work may have been its own
}

func (t *thread) isHelper() bool { return t.role.helper }

func (t *thread) isAutograd() bool { return t.role.autograd }

// launchingThreads returns the latest threads, other than helpers, that have launched kernels or graphs. Some may have ended.
func (h *helpers) launchingThreads() []*thread { return h.anyLauncher.threads }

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

// learnRole takes one of the names that t has had, and the patterns of [Config.HelperThreads].
func (h *helpers) learnRole(t *thread, name string, patterns []string) {
	role := &t.role
	role.autograd = role.autograd || naming.IsAutograd(name)
	role.helper = role.helper || role.autograd || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
	h.updateCandidate(t)
}

// updateCandidate must follow any change in whether t belongs among the candidates.
func (h *helpers) updateCandidate(t *thread) {
	role := &t.role
	belongs := t.open.first != nil && !role.helper && !t.ended
	switch {
	case belongs && role.candidate == 0:
		h.candidates = append(h.candidates, t)
		role.candidate = len(h.candidates)
	case !belongs && role.candidate != 0:
		n := len(h.candidates) - 1
		moved := h.candidates[n]
		h.candidates[role.candidate-1], moved.role.candidate = moved, role.candidate
		h.candidates, role.candidate = h.candidates[:n], 0
	}
}

// noteRange takes a range that a helper is beginning.
func (h *helpers) noteRange(r *rangeNode) {
	r.help.unproven = r.thread.open.last == nil && len(h.candidates) > 0
}

// staysOn reports whether t's previous kernel or graph was launched on that stream.
func (t *thread) staysOn(stream launches.Stream) bool {
	return t.role.launchers != nil && t.role.stream == stream
}

// launchesOn notes that t launches a kernel or a graph on another stream than its previous one.
func (h *helpers) launchesOn(t *thread, stream launches.Stream) {
	l := h.byStream[stream]
	if l == nil {
		if h.byStream == nil || len(h.byStream) > maxNames {
			h.byStream = map[launches.Stream]*launchers{}
		}
		l = new(launchers)
		h.byStream[stream] = l
	}
	role := &t.role
	switch {
	case !role.helper:
		l.add(t)
		h.anyLauncher.add(t)
	case !slices.Contains(role.used, l):
		role.used = append(role.used[max(len(role.used)-maxHelperStreams+1, 0):], l)
	}
	role.stream, role.launchers = stream, l
}

// evidence returns the launchers that say most about what the helper t does now: those of the stream that
// it is launching on, or else those of the streams that it has used. It returns nil if none of them has a
// living thread. The result may be backed by room, which saves an allocation.
func (t *thread) evidence(room *[1]*launchers) []*launchers {
	living := func(l *launchers) bool {
		return slices.ContainsFunc(l.threads, func(t *thread) bool { return !t.ended && !t.role.helper })
	}
	if t.computing() && living(t.role.launchers) {
		room[0] = t.role.launchers
		return room[:]
	}
	if slices.ContainsFunc(t.role.used, living) {
		return t.role.used
	}
	return nil
}

// served returns the thread that helper is working for, or nil if that is unknown.
func (h *helpers) served(helper *thread) *thread {
	if len(h.candidates) == 0 {
		return nil
	}
	var room [1]*launchers
	if len(h.candidates) == 1 {
		only := h.candidates[0]
		if !helper.role.autograd || only.role.launchers == helper.role.launchers {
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
		room[0] = &h.anyLauncher
		evidence = room[:]
	}
	var served *thread
	for _, l := range evidence {
		for _, t := range l.threads {
			// A thread that is in a call of its own is not waiting for the helper.
			if t.role.candidate == 0 || t == served || t.inCall() {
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

// helperLaunches is called before a helper's launch is placed. The launch's stream may show which thread
// the helper's open ranges are for. If the work can be given to no thread, the ranges that may lack it are flagged.
func (p *process) helperLaunches(helper *thread) {
	h, outermost := &p.helpers, helper.open.first
	if len(h.candidates) == 0 || outermost != nil && (!outermost.help.unproven || outermost.context.valid()) {
		return
	}
	served := h.served(helper)
	if outermost == nil {
		if served == nil {
			h.flagRivals(helper)
		}
		return
	}
	// If several candidates are still possible, the one that was chosen when the range began is the best.
	chosen := outermost.parent
	stands := chosen != nil && (chosen.thread == served || served == nil && len(h.candidates) > 1)
	if !stands && outermost.container == nil {
		var parent *rangeNode
		if served != nil && served.open.last.order < outermost.order {
			parent = p.innermost(served)
		}
		p.placeRange(outermost, parent)
	}
	if outermost.parent == nil {
		h.flagRivals(helper)
	} else if helper.computing() {
		outermost.help.unproven = false
	}
}

// flagRivals flags the open ranges of the threads that a helper's work may have been for.
func (h *helpers) flagRivals(helper *thread) {
	var room [1]*launchers
	flagged := false
	for _, l := range helper.evidence(&room) {
		for _, t := range l.threads {
			if t.role.candidate != 0 {
				t.flagLackOfWork()
				flagged = true
			}
		}
	}
	if flagged {
		return
	}
	for _, t := range h.candidates[:min(len(h.candidates), maxRivals)] {
		t.flagLackOfWork()
	}
}

// flagLackOfWork flags t's innermost range and all those around it, whose totals would be too low as well.
func (t *thread) flagLackOfWork() {
	for r := t.open.last; r != nil && !r.help.lacksWork; r = r.parent {
		r.help.lacksWork, r.Incomplete = true, true
	}
}
