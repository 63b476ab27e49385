package correlate

import (
	"math"
	"slices"
	"strings"
	"time"
)

const (
	maxWindowSpan  = int64(time.Second)
	maxWindowIdle  = int64(100 * time.Millisecond)
	maxWindowItems = 1999 // with the window's own, 2000 spans

	// maxHeld bounds the events in a process's open ranges, however young those are.
	maxHeld = 1 << 18
)

// A home gives windows to what has no place in a range's own trace: what happens outside any
// range or directly in a container, and work that comes after its range has been exported.
type home struct {
	name      string
	ref       Ref     // the range that its traces link to, if any
	container *Range  // that range, if it is a container
	trace     *Trace  // the container's own
	unwanted  bool    // the range was sampled out, and so are they
	context   context // if valid, its traces stay in the container's, and do not link to it

	window *Range // its Start and End bound the times given to process.window
	listed bool   // in process.windows
	items  int
	filled int64 // when the latest item was placed
}

func (p *process) homeOf(container *Range) *home {
	if container == nil || container.home == nil {
		return &p.outside
	}
	return container.home
}

// window returns the window of h that is to hold an item from the given time.
func (p *process) window(h *home, at int64, item SpanID) *Range {
	if w := h.window; w != nil &&
		(h.items >= maxWindowItems || at-w.End > maxWindowIdle || max(at, w.End)-min(at, w.Start) > maxWindowSpan) {
		p.closeWindow(h)
	}
	if h.window == nil {
		h.window, h.items = p.c.pool.newRange(), 0
		w := h.window
		w.ID, w.Kind, w.Message, w.Start, w.End = item.Derive(math.MaxUint64), Window, h.name, at, at
		if h.context.valid() {
			w.ID, w.Proxy = h.context.parent, true
		}
		if !h.listed {
			h.listed, p.windows = true, append(p.windows, h)
		}
		p.held++
	}
	w := h.window
	w.Start, w.End = min(w.Start, at), max(w.End, at)
	h.items++
	h.filled = p.now
	return w
}

func (p *process) closeWindow(h *home) {
	if w := h.window; w != nil {
		h.window = nil
		p.seal(w, h)
	}
}

// closeWindows closes the windows that have been idle for too long, or all of them.
func (p *process) closeWindows(all bool) {
	p.windows = slices.DeleteFunc(p.windows, func(h *home) bool {
		if all || p.now-h.filled > maxWindowIdle {
			p.closeWindow(h)
		}
		h.listed = h.window != nil
		return !h.listed
	})
}

// promoteLongRanges keeps spans leaving, and memory bounded, under ranges that stay open.
func (p *process) promoteLongRanges() {
	crowded := p.held > maxHeld
	for _, t := range p.active {
		for i, r := range t.open {
			if !crowded && !p.tooLong(r.Start, p.now) {
				break
			}
			if r.home == nil && (r.parent == nil || r.parent.home != nil) {
				if t.suspect(i) {
					p.evict(r, t.pushedBelow(i))
					p.evict(t.open[i-1], t.pushedBelow(i))
				}
				p.promote(r)
			}
		}
	}
}

func (p *process) tooLong(start, end int64) bool {
	return end-start > int64(p.c.config.MaxTraceDuration)
}

// promote makes r a container.
func (p *process) promote(r *Range) {
	h := &home{name: r.Message, container: r, trace: newContainerTrace()}
	p.locate(h.trace, r, p.homeOf(r.parent), func() int { return 1 })
	h.ref = Ref{h.trace.ID, r.ID}
	if r.context.valid() || p.homeOf(r.parent).context.valid() {
		h.context = context{h.trace.ID, r.ID, h.trace.Sampled, h.trace.State}
	}
	if r.Proxy {
		h.name = p.outside.name
	}
	r.home = h
	p.moveContents(r, r)
}

// finish takes a closed range that has no parent, or only a container.
func (p *process) finish(r *Range) {
	if r.home == nil && p.tooLong(r.Start, r.End) {
		p.promote(r)
	}
	h := p.homeOf(r.parent)
	switch {
	case r.home != nil:
		p.closeWindow(r.home)
		p.seal(r, h)
	case unasked(r) && !r.context.valid():
		w := p.window(h, r.Start, r.ID)
		w.Ranges = append(w.Ranges, r)
	default:
		p.seal(r, h)
	}
}

// unasked reports whether a library made r. There are too many of those for a trace each.
func unasked(r *Range) bool {
	return r.Domain == "NCCL" || r.Domain == "CCCL" || r.Domain == "TSL" || strings.HasPrefix(r.Message, "aten::")
}
