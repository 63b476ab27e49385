package correlate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file begins and ends ranges.

// begin opens a range on t. It returns nil if the range is filtered out or malformed.
func (p *process) begin(t *thread, kind model.Kind, key uint64, at int64, a *event.Annotation, ids *event.SpanContext, stack *event.Stack, fromGoroutine bool) *rangeNode {
	var caller event.SpanContext
	if strings.HasPrefix(a.Message, callerPrefix) && !p.run.parseContext(&caller, callerPrefix, a.Message) {
		return nil
	}
	label := p.run.names.label(a.Domain, a.Message)
	proxy, given := caller.SpanID != [8]byte{}, ids.SpanID != [8]byte{} && ids.TraceID != [16]byte{}
	if !given && !proxy && p.run.filter.drops(a.Domain, label.Name) {
		p.Ledger.Ranges++
		p.Ledger.Filtered++
		p.watchdog.moved(t, at)
		return nil
	}
	if p.open.tooMany() {
		p.endOldest(at)
	}
	r := p.run.pool.newRange()
	r.ID, r.Kind, r.Start, r.Thread, r.Label = t.ids.next(), kind, at, &t.Thread, label
	r.Annotation, r.Stack = *a, stack
	r.Untraced, r.Incomplete = p.capture.Off(), p.capture.Paused()
	r.thread, r.isOpen, r.key, r.order, r.under = t, true, key, p.open.nextOrder(), t.pushed()
	r.fromGoroutine, r.threadless = fromGoroutine, fromGoroutine && r.under == nil
	switch {
	case proxy:
		r.context, r.Proxy = p.run.caller.contextUnder(&caller), true
		r.ID = r.context.parent
	case given:
		p.placeGiven(r, ids)
	default:
		if kind == model.Started {
			p.overlaps.add(r, p.open.anyStarted())
		}
		if t.isHelper() {
			p.helpers.noteRange(r)
		}
		p.placeRange(r, p.parentFor(t))
	}
	if r.Source == naming.Library && r.parent != nil && r.parent.Source == naming.Compiler {
		r.Source = naming.Compiler
	}
	if r.depth >= maxDepth {
		p.lift(r)
	}
	if r.Source == naming.Compiler {
		t.Compiler = true
	}
	if !r.Proxy {
		p.Ledger.Ranges++
	}
	p.attributeRange(r)
	p.noteRangeStart(r)
	p.watchdog.rangeBegan(r)
	p.open.add(r)
	p.enterThread(r)
	return r
}

// enterThread makes r, which has been placed, its thread's innermost range.
func (p *process) enterThread(r *rangeNode) {
	t := r.thread
	t.open.append(r, onThread)
	if t.open.first == r {
		t.activeSince = r.order
		p.helpers.updateCandidate(t)
	}
	if r.Proxy {
		t.callers.enter(r)
	}
}

// leaveThread takes r out of the ranges that can be the parent of what its thread does.
func (p *process) leaveThread(r *rangeNode) {
	t := r.thread
	if r.Kind == model.Started {
		p.overlaps.remove(r)
	} else {
		for later := r.above(); later != nil && later.under == r; later = later.above() {
			p.overlaps.setUnder(later, r.under)
		}
	}
	if t.callers.any() {
		t.callers.leave(r)
	}
	t.open.remove(r, onThread)
	if t.open.first == nil {
		p.helpers.updateCandidate(t)
	}
}

// pop ends a pushed range. It also ends any deeper ones, whose pops were lost.
func (p *process) pop(t *thread, e *event.Pop) {
	depth, stack := uint64(e.Depth), t.stacks.find(e.Domain)
	for stack != nil && stack.last != nil && stack.last.key >= depth {
		r, popped := stack.last, stack.last.key == depth
		if popped && r.suspension != nil {
			r = t.poppedInPlaceOf(r)
		}
		if popped {
			p.annotateEnd(r, e.Message, e.Fields, e.Truncated)
		}
		r.Incomplete = r.Incomplete || e.Lost
		p.close(r, e.Time, e.Lost || !popped)
		if popped {
			return
		}
	}
}

func (p *process) startRange(t *thread, e *event.RangeStart) {
	old := p.open.findStarted(e.ID)
	if old != nil {
		p.close(old, e.Time, true)
	}
	r := p.begin(t, model.Started, e.ID, e.Time, &e.Annotation, &e.Context, e.Stack, e.Roams)
	end := p.open.earlyEndOf(e)
	if r != nil && end != nil {
		p.annotateEnd(r, end.Message, end.Fields, end.Truncated)
		p.close(r, e.Time, false)
	}
}

func (p *process) endRange(e *event.RangeEnd) {
	r := p.open.findStarted(e.ID)
	if r == nil {
		p.open.noteEarlyEnd(e)
		return
	}
	p.annotateEnd(r, e.Message, e.Fields, e.Truncated)
	p.close(r, e.Time, false)
}

// endDomain ends a destroyed domain's started ranges, as NVTX says. It also ends its pushed ranges as
// unfinished, because they can never be popped.
func (p *process) endDomain(e *event.DomainEnd) {
	var pushed []*rangeNode
	for t := range p.threads.each {
		pushed = t.stacks.appendTo(pushed, e.Domain)
	}
	p.closeAll(pushed, e.Time, true)
	p.closeAll(p.open.startedIn(e.Domain), e.Time, false)
}

// annotateEnd adds what the program said of r when it ended it. The range is still open.
func (p *process) annotateEnd(r *rangeNode, message, fields string, truncated bool) {
	r.EndFields, r.Truncated = fields, r.Truncated || truncated
	if message != "" && message != r.Message && !r.Proxy {
		p.rename(r, message)
	}
}

// rename gives r another message. If r is a container, the traces that have left it keep its first name.
func (p *process) rename(r *rangeNode, message string) {
	label := p.run.names.label(r.Domain, message)
	// Whether a range is a compiler's cannot change, because openRanges has counted it.
	if r.Source == naming.Compiler {
		label.Source = naming.Compiler
	} else if label.Source == naming.Compiler {
		label.Source = naming.Library
	}
	renumber := r.container != nil && r.container.located && label.Name != r.Name
	r.Message, r.Label = message, label
	r.filtered = r.container == nil && !r.context.valid() && p.run.filter.drops(r.Domain, r.Name)
	for _, c := range r.calls {
		c.RangeName = r.Name
	}
	r.captured.Rename(&r.Range)
	if renumber {
		r.container.trace.Sequence, _ = p.roots.next(&r.Range)
	}
}

// closeAll closes ranges from the innermost of each thread. Helper threads go first, so that their ranges
// stay inside their parents.
func (p *process) closeAll(ranges []*rangeNode, at int64, unfinished bool) {
	slices.SortFunc(ranges, func(a, b *rangeNode) int {
		switch {
		case a.thread.isHelper() && !b.thread.isHelper():
			return -1
		case b.thread.isHelper() && !a.thread.isHelper():
			return 1
		}
		return cmp.Or(cmp.Compare(a.thread.activeSince, b.thread.activeSince), cmp.Compare(b.order, a.order))
	})
	for _, r := range ranges {
		p.close(r, at, unfinished)
	}
}

// close ends r, and mends the tree wherever that shows r not to contain what was placed in it.
func (p *process) close(r *rangeNode, at int64, unfinished bool) {
	p.flagAtEnd(r)
	if r.above() != nil {
		switch {
		case r.Kind == model.Started:
			p.resolveOverlap(r)
		case r.Proxy:
			p.suspendAbove(r)
		}
	}
	p.open.remove(r)
	if r.suspension != nil {
		r.thread.callers.endSuspension(r)
	} else {
		p.leaveThread(r)
	}
	r.End, r.Unfinished, r.isOpen = max(at, r.Start), unfinished, false
	p.noteRangeEnd(r)
	p.watchRangeEnd(r)
	if r.Given {
		p.given.remove(r)
	}
	parent := r.parent
	if parent != nil {
		parent.openKids.remove(r, inParent)
	}
	for r.openKids.first != nil {
		p.outlasted(r, r.openKids.first)
	}
	if r.filtered {
		p.Ledger.Filtered++
		p.moveContents(r, parent)
		return
	}
	p.held.addRange(r)
	if parent.holdsChildren() && r.container == nil {
		parent.children = append(parent.children, r)
	} else {
		p.finish(r)
	}
}

// flagAtEnd gives r the flags for what happened to all the open ranges of its thread or process at once.
func (p *process) flagAtEnd(r *rangeNode) {
	p.open.applyFlags(r)
	r.Incomplete = r.Incomplete || r.order <= r.thread.openAtGap || r.thread.callers.cutOff(r)
	if r.lifted && !r.Crosses && r.below() != nil && r.below() != r.parent {
		p.nestedTooDeeply(r.below())
	}
}

// outlasted finds another place for an open child of r, which has ended. A range is the child only of a
// range that contains it, unless its context says otherwise.
func (p *process) outlasted(r, child *rangeNode) {
	child.Crosses = true
	if !r.Proxy && !child.context.valid() {
		p.placeRange(child, r.parent)
		return
	}
	if r.Proxy {
		child.context = r.context
	}
	r.openKids.remove(child, inParent)
	child.parent = nil
}
