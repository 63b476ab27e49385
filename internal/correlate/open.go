package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file keeps the books of open ranges. No step of it takes longer when more ranges are open.

// openRanges is the part of a process that knows which ranges are open.
type openRanges struct {
	all       list       // in the order begun
	young     *rangeNode // the first of all that is no container; those before it all are
	opened    uint64     // how many have ever been
	openBytes int
	// The order of the latest range at the latest switch that left capture off, or paused.
	openWhenOff, openWhenPaused uint64

	started         map[uint64]*rangeNode
	startedByDomain domainLists
	// An end on another thread can be stamped a few cycles before its start.
	strayEnd event.RangeEnd

	given    map[model.Ref]*rangeNode // those whose ids the program chose
	requests map[model.TraceID]int    // how many of those each trace has
}

// whileOpen is what a Range needs only until it ends.
type whileOpen struct {
	links    [roles]link
	openKids list // those that were told whose they are come last
	peers    *domainList
	under    *rangeNode // the latest pushed range that was begun before it on its thread, and is open
	order    uint64     // the value of openRanges.opened that it began with
	key      uint64     // the depth of a pushed range, the id of a started one
	bytes    int32      // that it adds to openRanges.openBytes
	depth    int32      // in its tree, from 0
	told     int32      // how many of its Ranges, from the first, are known to have been told whose they are
	twins    int32      // of a pushed range: see process.twinsOf

	pattern    string      // of its name, while it is counted
	suspension *suspension // if its task has given up the thread

	open      bool
	roams     bool // a goroutine started it
	loose     bool // and was not tied to its thread then
	counted   bool // in overlaps.alike
	adopted   bool // it is in its thread's adopters
	lifted    bool // it is beside the range that it was begun in, which is nested too deeply
	unproven  bool // a helper thread began it, and has not launched a kernel in it yet
	lacksWork bool // it is flagged, like the ranges around it, because a helper's work may have been its own
	filtered  bool // the name that it was given at its end is filtered out
}

// above returns the range that r's thread began next, of those that it is still in.
func (r *rangeNode) above() *rangeNode {
	if r.suspension != nil {
		return nil
	}
	return r.links[onThread].next
}

// below is the reverse of above.
func (r *rangeNode) below() *rangeNode {
	if r.suspension != nil {
		return nil
	}
	return r.links[onThread].prev
}

// pushed returns t's innermost pushed range, or nil.
func (t *thread) pushed() *rangeNode {
	top := t.open.last
	if top == nil || top.Kind == model.Pushed {
		return top
	}
	return top.under
}

// enter makes r, which has been placed, its thread's innermost range.
func (p *process) enter(r *rangeNode) {
	t := r.thread
	if r.Kind == model.Pushed {
		r.peers = t.stacks.of(r.Domain)
	} else {
		r.peers, p.started[r.key] = p.startedByDomain.of(r.Domain), r
	}
	r.peers.append(r, inDomain)
	p.all.append(r, inProcess)
	if p.young == nil {
		p.young = r
	}
	p.charge(r, rangeBytes+r.textBytes())

	t.open.append(r, onThread)
	if t.open.first == r {
		t.activeSince = r.order
		p.updateCandidate(t)
	}
	if r.Proxy {
		t.enterCaller(r)
	}
}

// leave undoes enter.
func (p *process) leave(r *rangeNode) {
	if r.Kind == model.Started {
		delete(p.started, r.key)
	}
	r.peers.remove(r, inDomain)
	if p.young == r {
		p.young = r.links[inProcess].next
	}
	p.all.remove(r, inProcess)
	p.openBytes -= int(r.bytes)
	if r.suspension != nil {
		r.thread.endSuspension(r)
	} else {
		p.leaveThread(r)
	}
}

// leaveThread takes r out of the ranges that its thread's doings may belong to.
func (p *process) leaveThread(r *rangeNode) {
	t := r.thread
	if r.Kind == model.Started {
		p.forgetStarted(r)
	} else {
		for later := r.above(); later != nil && later.under == r; later = later.above() {
			p.setUnder(later, r.under)
		}
	}
	if t.callers.count > 0 {
		t.leaveCaller(r)
	}
	t.open.remove(r, onThread)
	if t.open.first == nil {
		p.updateCandidate(t)
	}
}

// closeAll closes ranges from the innermost of each thread. Helpers go first, so that their ranges
// stay inside their parents.
func (p *process) closeAll(ranges []*rangeNode, at int64, unfinished bool) {
	slices.SortFunc(ranges, func(a, b *rangeNode) int {
		switch {
		case a.thread.helper && !b.thread.helper:
			return -1
		case b.thread.helper && !a.thread.helper:
			return 1
		}
		return cmp.Or(cmp.Compare(a.thread.activeSince, b.thread.activeSince), cmp.Compare(b.order, a.order))
	})
	for _, r := range ranges {
		p.close(r, at, unfinished)
	}
}

// endDomain ends a domain's started ranges, as NVTX says. Its pushed ones can never be popped.
func (p *process) endDomain(e *event.DomainEnd) {
	var pushed []*rangeNode
	for _, t := range p.threads {
		stack := t.stacks.find(e.Domain)
		if stack != nil {
			pushed = stack.appendTo(pushed, inDomain)
		}
	}
	p.closeAll(pushed, e.Time, true)
	started := p.startedByDomain.find(e.Domain)
	if started != nil {
		p.closeAll(started.appendTo(nil, inDomain), e.Time, false)
	}
}

// ranges returns all that the lists hold.
func (lists domainLists) ranges() (ranges []*rangeNode) {
	for _, l := range lists {
		ranges = l.appendTo(ranges, inDomain)
	}
	return ranges
}
