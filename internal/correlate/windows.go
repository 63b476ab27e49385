package correlate

import (
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	maxWindowSpan = int64(time.Second)
	maxWindowIdle = int64(100 * time.Millisecond)
	// A wait for the GPU ends a window of this length. Shorter bursts are rarely a whole step.
	minWindowSpan = int64(time.Millisecond)
)

// A home gives windows to what has no place in a range's own trace: what happens outside any
// range or directly in a container, and work that comes after its range has been exported.
type home struct {
	name      string
	ref       model.Ref  // the range that its traces link to, if any
	container *rangeNode // that range, if it is a container
	trace     *traceNode // the container's own
	unwanted  bool       // the range was sampled out, and so are they
	context   context    // if valid, its traces stay in the container's, and do not link to it

	// Of a container's home.
	depth      int32 // among containers, from 1
	located    bool  // the fields above are set
	doubt      *home // stands in for it while the container is in doubt
	doubtful   bool  // it is such a stand-in
	underDoubt bool  // it was located in one

	window *rangeNode // its Start and End bound the times given to process.window
	listed bool       // in process.windows
	contents
	graphs []uint64 // that have been launched in it
	filled int64    // when the latest item was placed
}

// contents sums up a window, or something that is to go in one.
type contents struct {
	items    int
	computes bool // it launches a kernel or a graph
	waits    bool
}

func (c *contents) addLaunch(l *callNode) {
	c.items++
	c.computes = c.computes || computes(l.Op)
	c.waits = c.waits || l.synchronises()
}

func (c *contents) addRange(r *rangeNode) {
	c.items++
	for _, l := range r.calls {
		c.addLaunch(l)
	}
	for _, child := range r.children {
		c.addRange(child)
	}
}

// launchInWindow takes the second launch of a graph for the start of the next step.
func (p *process) launchInWindow(h *home, l *callNode) {
	if l.Op == event.OpGraph && slices.Contains(h.graphs, l.graph) {
		p.closeWindow(h)
	}
	w := p.window(h, l.Time, l.ID)
	p.c.pool.addLaunch(w, l)
	if l.Op == event.OpGraph {
		h.graphs = append(h.graphs, l.graph)
	}
	var c contents
	c.addLaunch(l)
	p.added(h, c, l.Returned)
}

func (p *process) rangeInWindow(h *home, r *rangeNode) {
	c := contents{items: 1} // all that a compiler does is folded
	if r.Source != naming.Compiler {
		c.items = 0
		c.addRange(r)
	}
	if h.items+c.items > p.maxWindowItems() {
		p.closeWindow(h)
	}
	w := p.window(h, r.Start, r.ID)
	w.children = append(w.children, r)
	h.items += c.items - 1
	p.added(h, c, r.End)
}

// added ends h's window if what it has just taken, which lasts until end, waited for its work.
func (p *process) added(h *home, c contents, end int64) {
	if h.computes = h.computes || c.computes; c.waits && h.computes && h != &p.compiling && end-h.window.Start >= minWindowSpan {
		p.closeWindow(h)
	}
}

func (p *process) maxWindowItems() int {
	if limit := p.c.config.MaxTraceSpans; limit > 0 {
		return limit - 1 // the window has a span too
	}
	return model.DefaultMaxTraceSpans - 1
}

// homeFor is homeOf for what t does. A compiler's threads also launch, to time its candidates.
func (p *process) homeFor(t *thread, container *rangeNode) *home {
	if container == nil && t != nil && t.compiler && p.compilers > 0 {
		return &p.compiling
	}
	return p.homeOf(container)
}

// window returns the window of h that is to hold an item from the given time.
func (p *process) window(h *home, at int64, item model.SpanID) *rangeNode {
	if w := h.window; w != nil &&
		(h.items >= p.maxWindowItems() || at-w.End > maxWindowIdle || max(at, w.End)-min(at, w.Start) > maxWindowSpan) {
		p.closeWindow(h)
	}
	if h.window == nil {
		h.window = p.c.pool.newRange()
		w := h.window
		w.ID, w.Kind, w.Name, w.Start, w.End = item.Derive(math.MaxUint64), model.Window, h.name, at, at
		if h == &p.compiling {
			w.Source = naming.Compiler
		}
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
		h.window, h.contents, h.graphs = nil, contents{}, h.graphs[:0]
		p.seal(w, h)
	}
}

// closeWindows closes the windows that have been idle for too long, or all of them.
func (p *process) closeWindows(all bool) {
	idle := maxWindowIdle
	if p.waiters > 0 {
		idle = maxWindowSpan // a wait belongs with the work that it is for
	}
	p.windows = slices.DeleteFunc(p.windows, func(h *home) bool {
		if all || p.now-h.filled > idle {
			p.closeWindow(h)
		}
		h.listed = h.window != nil
		return !h.listed
	})
}
