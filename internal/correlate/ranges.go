package correlate

import (
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// open begins a range, unless it is to be ignored.
func (p *process) open(t *thread, kind model.Kind, key uint64, at int64, a *event.Annotation, ids *event.SpanContext, roams bool) *rangeNode {
	var caller event.SpanContext
	if strings.HasPrefix(a.Message, callerPrefix) && !p.c.parse(&caller, callerPrefix, a.Message) {
		return nil
	}
	label, given := p.c.label(a), ids.SpanID != [8]byte{} && ids.TraceID != [16]byte{}
	if !given && caller.SpanID == [8]byte{} && p.c.filter.drops(a.Domain, label.Name) {
		p.Ledger.Ranges++
		p.Ledger.Filtered++
		return nil
	}
	if p.openBytes > maxOpenBytes {
		p.endOldest(at)
	}
	p.opened++
	r := p.c.pool.newRange()
	r.ID, r.Kind, r.Start, r.thread, r.Label = t.ids.next(), kind, at, t, label
	r.Annotation, r.Thread = *a, &t.Thread
	r.open, r.key, r.order, r.under = true, key, p.opened, t.pushed()
	r.roams, r.loose = roams, roams && r.under == nil
	r.Untraced, r.Incomplete = p.capture.Off(), p.capture.Paused()
	switch {
	case caller.SpanID != [8]byte{}:
		r.context, r.Proxy = p.c.under(&caller), true
		r.ID = r.context.parent
	case given:
		p.placeGiven(r, ids)
	default:
		if kind == model.Started {
			p.noteStarted(r)
		}
		r.unproven = t.helper && t.open.last == nil && len(p.candidates) > 0
		p.placeRange(r, p.parentFor(t))
	}
	if r.Source == naming.Library && r.parent != nil && r.parent.Source == naming.Compiler {
		r.Source = naming.Compiler
	}
	if r.depth >= maxDepth {
		p.lift(r)
	}
	if r.Source == naming.Compiler {
		t.compiler = true
		p.compilers++
	}
	if !r.Proxy {
		p.Ledger.Ranges++
	}
	p.enter(r)
	return r
}

// pop also closes any deeper ranges, whose pops were lost.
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
	old := p.started[e.ID]
	if old != nil {
		p.close(old, e.Time, true)
	}
	r, end := p.open(t, model.Started, e.ID, e.Time, &e.Annotation, &e.Context, e.Roams), &p.strayEnd
	if r != nil && end.ID == e.ID && end.Thread != e.Thread && e.Time-end.Time < int64(time.Microsecond) {
		p.annotateEnd(r, end.Message, end.Fields, end.Truncated)
		p.close(r, e.Time, false)
	}
}

func (p *process) endRange(e *event.RangeEnd) {
	r := p.started[e.ID]
	if r == nil {
		p.strayEnd = *e
		return
	}
	p.annotateEnd(r, e.Message, e.Fields, e.Truncated)
	p.close(r, e.Time, false)
}

func (p *process) mark(t *thread, e *event.Mark) {
	var linked event.SpanContext
	if strings.HasPrefix(e.Message, linkPrefix) && !p.c.parse(&linked, linkPrefix, e.Message) {
		return
	}
	p.Ledger.Marks++
	m := model.Mark{Time: e.Time, Thread: &t.Thread, Name: "link", Link: model.Ref{Trace: traceID(linked.TraceID), Span: spanID(linked.SpanID)}, Annotation: e.Annotation}
	if m.Link == (model.Ref{}) {
		m.Name = p.c.label(&e.Annotation).Name
		if p.c.filter.drops(e.Domain, m.Name) {
			p.Ledger.Filtered++
			return
		}
	}
	m.ID = t.ids.next()
	p.hold(textBytes(&m.Annotation))
	p.placeMark(m, p.parentFor(t))
}

func (p *process) close(r *rangeNode, at int64, unfinished bool) {
	p.flagAtEnd(r)
	if r.above() != nil {
		switch {
		case r.Kind == model.Started:
			p.untangle(r)
		case r.Proxy:
			p.suspendAbove(r)
		}
	}
	p.leave(r)
	r.End, r.Unfinished, r.open = max(at, r.Start), unfinished, false
	if r.Given {
		p.forgetGiven(r)
	}
	if r.Source == naming.Compiler {
		p.compilers--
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
	p.hold(r.textBytes())
	if parent != nil && parent.home == nil && r.home == nil {
		parent.children = append(parent.children, r)
	} else {
		p.finish(r)
	}
}

// flagAtEnd sets the flags for what befell all the open ranges of r's thread or process at once.
func (p *process) flagAtEnd(r *rangeNode) {
	t := r.thread
	r.Untraced = r.Untraced || r.order <= p.openWhenOff
	r.Incomplete = r.Incomplete || r.order <= p.openWhenPaused || r.order <= t.openAtGap || t.callers.cutOff(r)
	if r.lifted && !r.Crosses && r.below() != nil && r.below() != r.parent {
		p.nestedTooDeeply(r.below())
	}
}

// outlasted finds another place for a child of r, which has ended. A range is a child only of one
// that contains it, unless it was told whose it is.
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
