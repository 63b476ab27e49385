package correlate

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// maxContainerMarks bounds the links and failures that wait for a container to end.
const maxContainerMarks = 1 << 12

// maxOpen bounds a thread's open ranges, for programs that forget to close them.
const maxOpen = 1 << 14

// parentFor returns the range that what t does now belongs to, as far as can be known now.
// Should that range turn out not to contain it, close mends the tree.
func (p *process) parentFor(t *Thread) *Range {
	if len(t.open) > 0 {
		return p.innermost(t)
	}
	if !t.helper {
		return nil
	}
	var served *Thread
	for _, other := range p.active {
		if other.helper || other.ended {
			continue
		}
		if served != nil {
			return nil // never guess between two
		}
		served = other
	}
	if served == nil {
		return nil
	}
	return p.innermost(served)
}

func (p *process) innermost(t *Thread) *Range {
	top := len(t.open) - 1
	// Any goroutine may be on the thread by now, and there are several requests to guess between.
	if r := t.open[top]; r.roams && len(p.requests) > 1 && !r.pinned() {
		return nil
	}
	if t.suspect(top) && t.open[top].home != nil {
		return t.pushedBelow(top)
	}
	return t.open[top]
}

// pinned reports whether the goroutine that started r, which is open, still has its thread.
// Package nvtx keeps it there for as long as it has a pushed range.
func (r *Range) pinned() bool {
	t := r.Thread
	return t.pushedBelow(lastIndex(t.open, r)) != nil
}

// guessed reports whether it is uncertain that what t does belongs to parent.
func guessed(parent *Range, t *Thread) bool {
	return parent != nil && (parent.Thread != t || parent.roams && (!parent.open || !parent.pinned()))
}

// suspect reports whether open[i] and its neighbour are likely to overlap without nesting.
// That matters for containers, whose contents are exported before it can be known.
func (t *Thread) suspect(i int) bool {
	return t.tangled != 0 && i > 0 && t.open[i].Kind == Started && t.open[i-1].Kind == Started && t.open[i-1].Start >= t.tangled
}

func (t *Thread) pushedBelow(i int) *Range {
	for _, r := range slices.Backward(t.open[:i]) {
		if r.Kind == Pushed {
			return r
		}
	}
	return nil
}

func (p *process) open(t *Thread, kind Kind, key uint64, at int64, a *cupti.Annotation, ids *cupti.SpanContext) *Range {
	caller, ok := p.c.parse(callerPrefix, a.Message)
	if !ok {
		return nil
	}
	label, given := p.c.labels.Of(a.Domain, a.Message), ids.SpanID != [8]byte{} && ids.TraceID != [16]byte{}
	if !given && caller.SpanID == [8]byte{} && p.c.filter.drops(a.Domain, label.Name) {
		p.Ledger.Ranges++
		p.Ledger.Filtered++
		return nil
	}
	if len(t.open) == maxOpen {
		p.close(t.open[0], at, true)
	}
	r := p.c.pool.newRange()
	r.ID, r.Kind, r.key, r.Start, r.Thread, r.Annotation, r.open = t.ids.next(), kind, key, at, t, *a, true
	r.Label = label
	p.flagBlindness(r)
	switch {
	case caller.SpanID != [8]byte{}:
		r.context, r.Proxy = p.c.under(&caller), true
		r.ID = r.context.parent
	case given:
		p.placeGiven(r, ids)
	default:
		p.placeRange(r, p.parentFor(t))
	}
	if r.Source == naming.Library && r.parent != nil && r.parent.Source == naming.Compiler {
		r.Source = naming.Compiler
	}
	if r.Source == naming.Compiler {
		t.compiler = true
		p.compilers++
	}
	if t.open = append(t.open, r); len(t.open) == 1 {
		p.active = append(p.active, t)
	}
	if !r.Proxy {
		p.Ledger.Ranges++
	}
	p.held++
	return r
}

func (p *process) pop(t *Thread, e *cupti.Pop) {
	depth := uint64(e.Depth)
	for i := len(t.open) - 1; i >= 0; i-- {
		r := t.open[i]
		if r.Kind != Pushed || r.Domain != e.Domain {
			continue
		}
		key := r.key
		if key >= depth {
			if r.Incomplete = r.Incomplete || e.Lost; key == depth {
				p.annotateEnd(r, e.Message, e.Fields, e.Truncated)
			}
			p.close(r, e.Time, e.Lost || key > depth)
		}
		if key <= depth {
			return
		}
	}
}

func (p *process) startRange(t *Thread, e *cupti.RangeStart) {
	if old := p.started[e.ID]; old != nil {
		p.close(old, e.Time, true)
	}
	r := p.open(t, Started, e.ID, e.Time, &e.Annotation, &e.Context)
	if r == nil {
		return
	}
	r.roams, p.started[e.ID] = e.Roams, r
	if end := p.strayEnd; end.ID == e.ID && end.Thread != e.Thread && e.Time-end.Time < int64(time.Microsecond) {
		p.annotateEnd(r, end.Message, end.Fields, end.Truncated)
		p.close(r, e.Time, false)
	}
}

func (p *process) endRange(e *cupti.RangeEnd) {
	if r := p.started[e.ID]; r != nil {
		p.annotateEnd(r, e.Message, e.Fields, e.Truncated)
		p.close(r, e.Time, false)
	} else {
		p.strayEnd = *e
	}
}

func (p *process) mark(t *Thread, e *cupti.Mark) {
	linked, ok := p.c.parse(linkPrefix, e.Message)
	if !ok {
		return
	}
	p.Ledger.Marks++
	m := Mark{Time: e.Time, Thread: t, Name: "link", Link: Ref{traceID(linked.TraceID), spanID(linked.SpanID)}, Annotation: e.Annotation}
	if m.Link == (Ref{}) {
		if m.Name = p.c.labels.Of(e.Domain, e.Message).Name; p.c.filter.drops(e.Domain, m.Name) {
			p.Ledger.Filtered++
			return
		}
	}
	m.ID = t.ids.next()
	p.held++
	p.placeMark(m, p.parentFor(t))
}

func (p *process) close(r *Range, at int64, unfinished bool) {
	t := r.Thread
	i := lastIndex(t.open, r)
	if r.Kind == Started {
		delete(p.started, r.key)
		p.untangle(t, i)
	}
	if t.open = slices.Delete(t.open, i, i+1); len(t.open) == 0 {
		p.active = remove(p.active, t)
	}
	r.End, r.Unfinished, r.open = max(at, r.Start), unfinished, false
	if p.forgetGiven(r); r.Source == naming.Compiler {
		p.compilers--
	}

	// A range is a child only of one that contains it, unless it was told whose it is.
	for i := len(r.Ranges) - 1; r.openKids > 0; i-- {
		if child := r.Ranges[i]; child.open {
			r.Ranges = slices.Delete(r.Ranges, i, i+1)
			r.openKids--
			child.Crosses = true
			if r.Proxy {
				child.context = r.context
			}
			if child.context.valid() {
				child.parent = nil
			} else {
				p.placeRange(child, r.parent)
			}
		}
	}
	if r.filtered {
		if r.parent != nil {
			r.parent.openKids--
			r.parent.Ranges = remove(r.parent.Ranges, r)
		}
		p.moveContents(r, r.parent)
		p.Ledger.Filtered++
		p.held--
		return
	}
	if parent := r.parent; parent != nil {
		parent.openKids--
		if parent.home == nil && r.home == nil {
			return
		}
		parent.Ranges = remove(parent.Ranges, r)
	}
	p.finish(r)
}

// untangle is called when the started range open[i] ends. If any started after it is still open,
// they overlap without nesting, like requests on an event loop. What the thread did meanwhile
// could be for either, so it goes to the innermost pushed range.
func (p *process) untangle(t *Thread, i int) {
	if i == len(t.open)-1 {
		return
	}
	pushed := t.pushedBelow(i)
	for _, later := range t.open[i+1:] {
		switch {
		case later.Kind == Pushed && t.open[i].roams:
			return // from here on the thread has one goroutine
		case later.Kind == Pushed:
			pushed = later
		default:
			t.tangled = cmp.Or(t.tangled, t.open[i].Start)
			p.evict(later, pushed)
		}
	}
}

// evict moves the contents of a started range, and of the started ranges in it, to another.
func (p *process) evict(from, to *Range) {
	for _, child := range from.Ranges {
		if child.Kind == Started && !child.context.valid() {
			p.evict(child, to)
		}
	}
	p.moveContents(from, to)
}

// moveContents takes everything out of from, and places it in to. Ranges that were given their
// parent go back.
func (p *process) moveContents(from, to *Range) {
	ranges, launches, marks := from.Ranges, from.Launches, from.Marks
	from.Ranges, from.Launches, from.Marks, from.openKids = nil, nil, nil, 0
	for _, r := range ranges {
		if r.context.valid() {
			p.placeRange(r, from)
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

func (p *process) placeRange(r, parent *Range) {
	r.parent = parent
	r.Inferred = !r.context.valid() && (guessed(parent, r.Thread) || r.Inferred && parent != nil)
	switch {
	case parent != nil && r.open:
		parent.openKids++
		parent.Ranges = append(parent.Ranges, r)
	case parent != nil && parent.home == nil:
		parent.Ranges = append(parent.Ranges, r)
	case !r.open:
		p.finish(r)
	}
}

func (p *process) placeLaunch(l *Launch, parent *Range) {
	if l.Inferred, l.in = guessed(parent, l.Thread), ""; parent != nil && !parent.Proxy {
		l.in = parent.Name
	}
	if parent == nil || parent.home != nil {
		p.launchInWindow(p.homeFor(l.Thread, parent), l)
	} else {
		p.c.pool.addLaunch(parent, l)
	}
}

func (p *process) placeMark(m Mark, parent *Range) {
	if parent == nil && m.Failure != nil {
		parent = p.window(&p.outside, m.Time, m.ID)
	}
	if parent == nil {
		r := p.c.pool.newRange()
		r.ID, r.Kind, r.Start, r.End, r.Thread, r.Annotation = m.ID, LoneMark, m.Time, m.Time, m.Thread, m.Annotation
		r.Name, r.Link = m.Name, m.Link
		p.seal(r, &p.outside)
		return
	}
	// A link or a failure is for the range itself, however long that lasts.
	if parent.home != nil && (m.Link == Ref{} && m.Failure == nil || parent.Proxy || len(parent.Marks) >= maxContainerMarks) {
		parent = p.window(parent.home, m.Time, m.ID)
	}
	parent.Marks = append(parent.Marks, m)
}

// lastIndex searches from the end, where what is wanted nearly always is.
func lastIndex[T comparable](s []T, v T) int {
	i := len(s) - 1
	for s[i] != v {
		i--
	}
	return i
}

func remove[T comparable](s []T, v T) []T {
	i := lastIndex(s, v)
	return slices.Delete(s, i, i+1)
}
