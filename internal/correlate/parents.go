package correlate

import "github.com/gpuspan/gpuspan/internal/model"

// maxContainerMarks bounds the links and failures that wait for a container to end.
const maxContainerMarks = 1 << 12

// parentFor returns the range that what t does now belongs to, as far as can be known now.
// Should that range turn out not to contain it, close mends the tree.
func (p *process) parentFor(t *thread) *rangeNode {
	if t.open.last == nil && t.helper {
		t = p.served(t)
	}
	if t == nil || t.open.last == nil {
		return nil
	}
	return p.innermost(t)
}

// innermost is parentFor for a thread that has ranges open.
func (p *process) innermost(t *thread) *rangeNode {
	r := t.open.last
	switch {
	case t.callers.mixedSince != 0 && t.callers.doubts(r):
		return t.callers.outermost.under
	case r.Kind == model.Pushed:
		return r
	case r.roams && !r.pinned() && p.mayBeAnothers(r):
		return nil
	case *p.twinsOf(r) > 0:
		return r.under
	}
	t.adopts(r)
	return r
}

// pinned reports whether the goroutine that started r, which is open, still has its thread.
// Package nvtx keeps it there for as long as it has a pushed range.
func (r *rangeNode) pinned() bool { return r.under != nil }

// mayBeAnothers is for a range whose goroutine may have left its thread to any other. It reports
// whether giving r what that thread does would risk putting one request's work in another's trace.
func (p *process) mayBeAnothers(r *rangeNode) bool {
	return r.context.valid() || r.parent != nil && r.parent.context.valid() || len(p.requests) > 1
}

// guessed reports whether it is uncertain that what t does belongs to parent.
func guessed(parent *rangeNode, t *thread) bool {
	return parent != nil && (parent.thread != t || parent.roams && (!parent.open || !parent.pinned()))
}

// moveContents takes everything out of from, and places it in to. Ranges that were told their
// parent stay, unless from is becoming a container.
func (p *process) moveContents(from, to *rangeNode) {
	ranges, launches, marks := from.children, from.calls, from.Marks
	from.calls, from.Marks = nil, nil
	if from == to {
		from.children, from.told = nil, 0
	} else {
		from.children, ranges = ranges[:from.told], ranges[from.told:]
	}
	for _, r := range ranges {
		if r.context.valid() && from != to {
			from.children = append(from.children, r)
			from.told++
		} else {
			p.placeRange(r, to)
		}
	}
	for _, l := range launches {
		p.placeLaunch(l, to)
	}
	for _, m := range marks {
		p.placeMark(m, to)
	}
}

// The place functions put something under a parent, which may be nil or a container.

// placeRange adds a closed range to its parent's Ranges, and moves an open one to its openKids.
func (p *process) placeRange(r, parent *rangeNode) {
	if r.open && r.parent != nil {
		r.parent.openKids.remove(r, inParent)
	}
	r.parent, r.depth, r.lifted = parent, 0, false
	r.Inferred = !r.context.valid() && (guessed(parent, r.thread) || r.Inferred && parent != nil)
	if parent != nil {
		r.depth = parent.depth + 1
	}
	switch {
	case parent != nil && r.open && r.context.valid():
		parent.openKids.append(r, inParent)
	case parent != nil && r.open:
		parent.openKids.insertAfter(nil, r, inParent)
	case parent != nil && parent.home == nil:
		parent.children = append(parent.children, r)
	case !r.open:
		p.finish(r)
	}
}

func (p *process) placeLaunch(l *callNode, parent *rangeNode) {
	l.Inferred, l.in = guessed(parent, l.thread), ""
	if parent != nil && !parent.Proxy {
		l.in = parent.Name
	}
	if parent == nil || parent.home != nil {
		p.launchInWindow(p.homeFor(l.thread, parent), l)
	} else {
		p.c.pool.addLaunch(parent, l)
	}
}

func (p *process) placeMark(m model.Mark, parent *rangeNode) {
	if parent == nil && m.Failure != nil {
		parent = p.window(&p.outside, m.Time, m.ID)
	}
	if parent == nil {
		r := p.c.pool.newRange()
		r.ID, r.Kind, r.Start, r.End, r.Thread, r.Annotation = m.ID, model.LoneMark, m.Time, m.Time, m.Thread, m.Annotation
		r.Name, r.Link = m.Name, m.Link
		p.seal(r, &p.outside)
		return
	}
	if parent.home != nil && !p.staysWithContainer(&m, parent) {
		parent = p.window(p.homeOf(parent), m.Time, m.ID)
	}
	parent.Marks = append(parent.Marks, m)
}

// staysWithContainer reports whether m is for the range itself, however long that lasts, and there is room for it.
func (p *process) staysWithContainer(m *model.Mark, container *rangeNode) bool {
	if m.Link == (model.Ref{}) && m.Failure == nil || container.Proxy {
		return false
	}
	return len(container.Marks) < maxContainerMarks && p.held <= 2*maxHeld && p.heldText <= 2*maxHeldText
}
