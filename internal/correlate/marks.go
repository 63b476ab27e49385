package correlate

import (
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file takes what is complete in one event: marks, failed calls, and ranges that the program submits afterwards.

func (p *process) mark(t *thread, e *event.Mark) {
	m := model.Mark{Time: e.Time, Thread: &t.Thread, Stack: e.Stack, Name: "link", Annotation: e.Annotation}
	links := strings.HasPrefix(e.Message, linkPrefix)
	if links && !p.readLink(&m) {
		return
	}
	p.Ledger.Marks++
	p.watchdog.moved(t, e.Time)
	p.hasLinks = p.hasLinks || links
	if !links {
		m.Name = p.run.names.label(e.Domain, e.Message).Name
		if p.run.filter.drops(e.Domain, m.Name) {
			p.Ledger.Filtered++
			return
		}
	}
	m.ID = t.ids.next()
	p.held.addMark(&m)
	p.placeMark(m, p.parentFor(t))
}

// failed makes a mark of a call that returned an error.
func (p *process) failed(t *thread, e *event.Failure) {
	p.Ledger.Calls++
	m := model.Mark{ID: t.ids.next(), Time: e.Time, Thread: &t.Thread, Failure: new(*e), Stack: e.Stack, Name: e.Function + " failed"}
	if e.Error == outOfMemory {
		p.shortages.add(m.Failure, t, p.servedBy(t))
		p.memory.Fail(e, p.allocatingCode(t, e.Stack))
	}
	p.held.addMark(&m)
	p.placeMark(m, p.parentFor(t))
}

// deferred takes a range or mark whose times have passed. It goes under the range in which it was
// submitted if that contains it. Nothing goes under it.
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
	label := p.run.names.label(e.Domain, e.Message)
	if p.run.filter.drops(e.Domain, label.Name) {
		p.Ledger.Filtered++
		return
	}
	parent := p.parentFor(t)
	if parent != nil && (e.Start < parent.Start || end > e.Time) {
		parent = nil
	}
	if e.Mark {
		m := model.Mark{ID: t.ids.next(), Time: e.Start, Thread: &t.Thread, Name: label.Name, Annotation: e.Annotation}
		p.held.addMark(&m)
		p.placeMark(m, parent)
		return
	}
	r := p.run.pool.newRange()
	r.ID, r.Kind, r.Start, r.End = t.ids.next(), model.Started, e.Start, end
	r.Thread, r.thread, r.Label, r.Annotation = &t.Thread, t, label, e.Annotation
	p.held.addRange(r)
	p.placeRange(r, parent)
}
