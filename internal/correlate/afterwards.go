package correlate

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file handles what a program says afterwards: a range's name at its end, and whole events
// with times of their own.

// annotateEnd adds what the program said of r, which is still open, when it ended it.
func (p *process) annotateEnd(r *rangeNode, message, fields string, truncated bool) {
	r.EndFields, r.Truncated = fields, r.Truncated || truncated
	if message != "" && message != r.Message && !r.Proxy {
		p.rename(r, message)
	}
}

// rename gives r another message. A container's traces that have left keep its first name.
func (p *process) rename(r *rangeNode, message string) {
	label := p.c.labels.Of(r.Domain, message)
	if r.Source == naming.Compiler {
		label.Source = naming.Compiler // it is counted among p.compilers until it closes
	} else if label.Source == naming.Compiler {
		label.Source = naming.Library
	}
	renumber := r.home != nil && r.home.located && label.Name != r.Name
	r.Message, r.Label = message, label
	r.filtered = r.home == nil && !r.context.valid() && p.c.filter.drops(r.Domain, r.Name)
	for _, l := range r.calls {
		l.in = r.Name
	}
	if r.frame != nil {
		r.frame.rename(r)
	}
	if renumber {
		r.home.trace.Sequence, _ = p.nextRoot(r)
	}
}

// deferred takes a range or mark whose times have passed. It goes under the range in which it was
// submitted if that contains it, and nothing goes under it.
func (p *process) deferred(t *thread, e *event.Deferred) {
	end := max(e.End, e.Start)
	if e.Mark {
		p.Ledger.Marks++
	} else {
		p.Ledger.Ranges++
	}
	// A time in the future is from a clock that was misread, and would move the sampler's time on.
	if e.Start <= 0 || end-e.Time > int64(time.Second) {
		p.Ledger.Lost[ledger.Unsupported]++
		return
	}
	label := p.c.labels.Of(e.Domain, e.Message)
	if p.c.filter.drops(e.Domain, label.Name) {
		p.Ledger.Filtered++
		return
	}
	parent := p.parentFor(t)
	if parent != nil && (e.Start < parent.Start || end > e.Time) {
		parent = nil
	}
	p.hold(textBytes(&e.Annotation))
	if e.Mark {
		p.placeMark(model.Mark{ID: t.ids.next(), Time: e.Start, Thread: &t.Thread, Name: label.Name, Annotation: e.Annotation}, parent)
		return
	}
	r := p.c.pool.newRange()
	r.ID, r.Kind, r.Start, r.End, r.thread = t.ids.next(), model.Started, e.Start, end, t
	r.Label, r.Annotation, r.Thread = label, e.Annotation, &t.Thread
	p.placeRange(r, parent)
}
