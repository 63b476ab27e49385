package correlate

import (
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file cuts what has no place in a range's own trace into windows. Steps may later take their contents.

const (
	maxWindowSpan = int64(time.Second)
	maxWindowIdle = int64(100 * time.Millisecond)
	// A wait for the GPU ends a window that is at least this long. A shorter burst is rarely a whole step.
	minWindowSpan = int64(time.Millisecond)
)

// A windowOwner is a place that has windows, one at a time: the outside of all ranges, the inside of a
// container, or an exported range whose work comes late. It also says what traces from that place link to.
type windowOwner struct {
	name      string
	ref       model.Ref  // the range that its traces link to, if any
	container *rangeNode // the container that its traces count towards, if any
	context   context    // if this is valid, its traces stay in the container's trace, and do not link to it
	unwanted  bool       // its range was sampled out, and so are its traces
	inDoubt   bool       // it stands in for the owner of a container that is in doubt
	current   openWindow
}

// An openWindow is the window that an owner is filling.
type openWindow struct {
	root     *rangeNode // nil if there is none; its Start and End bound the times of its items
	items    int
	computes bool     // it has a launch of a kernel or a graph
	graphs   []uint64 // the graphs that have been launched in it
	filled   int64    // when the latest item was placed
	listed   bool     // the owner is in windows.active
}

// windows holds the owners that every process has, and knows which of all owners have a window open.
type windows struct {
	outside, unseen, compiler, migrations windowOwner

	active   []*windowOwner
	maxItems int
	waiters  int // the threads that are waiting for the GPU
}

func newWindows(program string, maxTraceSpans int) windows {
	if maxTraceSpans < 0 {
		maxTraceSpans = model.DefaultMaxTraceSpans
	}
	owner := windowOwner{name: program}
	return windows{
		outside: owner, unseen: owner, migrations: owner, compiler: windowOwner{name: "compiler"},
		maxItems: maxTraceSpans - 1, // the window has a span too
	}
}

// forOutside returns the owner of what happens outside any range.
func (w *windows) forOutside() *windowOwner { return &w.outside }

// forUnseen returns the owner of work whose launch was not seen.
func (w *windows) forUnseen() *windowOwner { return &w.unseen }

// forCompiler returns the owner of what a compiler's own threads do.
func (w *windows) forCompiler() *windowOwner { return &w.compiler }

// forMigrations returns the owner of the driver's moves of managed memory.
func (w *windows) forMigrations() *windowOwner { return &w.migrations }

// beginWait and endWait bracket each thread's wait for the GPU.
func (w *windows) beginWait() { w.waiters++ }
func (w *windows) endWait()   { w.waiters-- }

// earliestStart returns when the oldest open window began, or math.MaxInt64 if there is none.
func (w *windows) earliestStart() int64 {
	earliest := int64(math.MaxInt64)
	for _, owner := range w.active {
		if owner.current.root != nil {
			earliest = min(earliest, owner.current.root.Start)
		}
	}
	return earliest
}

// contents sums up something that is to go in a window.
type contents struct {
	items    int
	computes bool // it launches a kernel or a graph
	waits    bool // it waits for the GPU
}

func (c *contents) addCall(call *launches.Call) {
	c.items++
	c.computes = c.computes || computes(call.Op)
	c.waits = c.waits || call.Synchronises()
}

func (c *contents) addRange(r *rangeNode) {
	c.items++
	for _, call := range r.calls {
		c.addCall(call)
	}
	for _, child := range r.children {
		c.addRange(child)
	}
}

// callInWindow adds a call to the owner's window. The second launch of a graph is taken for the start of the next step.
func (p *process) callInWindow(owner *windowOwner, call *launches.Call) {
	w := &owner.current
	if call.Op == event.OpGraph && slices.Contains(w.graphs, call.Graph()) {
		p.closeWindow(owner)
	}
	p.run.pool.addCall(p.window(owner, call.Time, call.ID), call)
	if call.Op == event.OpGraph {
		w.graphs = append(w.graphs, call.Graph())
	}
	var c contents
	c.addCall(call)
	p.addedToWindow(owner, c, call.Returned)
}

// rangeInWindow adds a closed range to the owner's window.
func (p *process) rangeInWindow(owner *windowOwner, r *rangeNode) {
	var c contents
	if r.Source == naming.Compiler {
		c.items = 1 // all that a compiler does is folded
	} else {
		c.addRange(r)
	}
	if owner.current.items+c.items > p.windows.maxItems {
		p.closeWindow(owner)
	}
	root := p.window(owner, r.Start, r.ID)
	root.children = append(root.children, r)
	owner.current.items += c.items - 1
	p.addedToWindow(owner, c, r.End)
}

// waitedInWindow is called when a launch on t, which was placed earlier, turns out to have waited until end.
func (p *process) waitedInWindow(t *thread, end int64) {
	parent := p.parentFor(t)
	if parent.holdsChildren() {
		return
	}
	owner := p.ownerFor(&t.Thread, parent)
	if owner.current.root != nil {
		p.addedToWindow(owner, contents{waits: true}, end)
	}
}

// addedToWindow ends the owner's window if its latest item, which lasted until end, waited for the window's work.
func (p *process) addedToWindow(owner *windowOwner, c contents, end int64) {
	w := &owner.current
	w.computes = w.computes || c.computes
	if c.waits && w.computes && owner != &p.windows.compiler && end-w.root.Start >= minWindowSpan {
		p.closeWindow(owner)
	}
}

// window returns the root of the owner's window for one more item, which has the given time and id.
// It begins a new window if the item does not fit the current one.
func (p *process) window(owner *windowOwner, at int64, item model.SpanID) *rangeNode {
	w := &owner.current
	if w.root != nil && !w.fits(at, p.windows.maxItems) {
		p.closeWindow(owner)
	}
	if w.root == nil {
		p.beginWindow(owner, at, item)
	}
	w.root.Start, w.root.End = min(w.root.Start, at), max(w.root.End, at)
	w.items++
	w.filled = p.now
	return w.root
}

func (w *openWindow) fits(at int64, maxItems int) bool {
	return w.items < maxItems && at-w.root.End <= maxWindowIdle && max(at, w.root.End)-min(at, w.root.Start) <= maxWindowSpan
}

func (p *process) beginWindow(owner *windowOwner, at int64, item model.SpanID) {
	root := p.run.pool.newRange()
	root.ID, root.Kind, root.Name, root.Start, root.End = item.Derive(math.MaxUint64), model.Window, owner.name, at, at
	if owner == &p.windows.compiler {
		root.Source = naming.Compiler
	}
	if owner.context.valid() {
		root.ID, root.Proxy = owner.context.parent, true
	}
	p.held.addRange(root)
	owner.current.root = root
	if !owner.current.listed {
		owner.current.listed = true
		p.windows.active = append(p.windows.active, owner)
	}
}

// closeWindow seals the owner's window, if it has one.
func (p *process) closeWindow(owner *windowOwner) {
	w := &owner.current
	root := w.root
	if root != nil {
		w.root, w.items, w.computes, w.graphs = nil, 0, false, w.graphs[:0]
		p.seal(root, owner)
	}
}

// closeWindowsBefore closes the windows that hold anything from before the given time.
func (p *process) closeWindowsBefore(at int64) {
	for _, owner := range p.windows.active {
		if owner.current.root != nil && owner.current.root.Start < at && owner != &p.windows.migrations {
			p.closeWindow(owner)
		}
	}
}

// closeWindows closes all windows, or only those that have been idle for too long.
func (p *process) closeWindows(all bool) {
	idle := maxWindowIdle
	if p.windows.waiters > 0 {
		idle = maxWindowSpan // a wait belongs with the work that it is for
	}
	p.windows.active = slices.DeleteFunc(p.windows.active, func(owner *windowOwner) bool {
		w := &owner.current
		if all || p.now-w.filled > idle {
			p.closeWindow(owner)
		}
		w.listed = w.root != nil
		return !w.listed
	})
}
