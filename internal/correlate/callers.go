package correlate

import "github.com/gpuspan/gpuspan/internal/model"

// This file is about tasks that share a thread, as on an event loop, and keep ranges open while they
// are suspended. A pop does not say which range it is for, so the thread's stack of ranges then no
// longer tells whose turn it is.

// nestedDomain is the domain of the Python helper, which gives up a caller's range whenever its task
// is suspended. Callers' ranges in this domain are known to nest.
const nestedDomain = "gpuspan"

// maxSuspendedSearch bounds a search among the ranges of one caller, which may have many tasks.
const maxSuspendedSearch = 64

// callers follows one thread's open ranges that stand for callers' spans, and that a suspended task may hold.
type callers struct {
	count     int
	trace     model.TraceID // the first one's
	outermost *rangeNode    // no range begun before this is one of them, or inside one
	// Once ranges of two traces have been open together, mixedSince is the order of the second. Until all
	// of them have closed, it is unknown whose turn it is.
	mixedSince uint64

	suspended map[model.Ref]*suspension // by the caller's span
}

// A suspension holds the ranges that one caller's task had open when it gave up the thread.
type suspension struct {
	ranges list // in the order begun
	caller model.Ref
}

// mayBeHeld reports whether r is a caller's range that can stay open while its task is suspended.
func (r *rangeNode) mayBeHeld() bool {
	return r.Proxy && (r.Kind != model.Pushed || r.Domain != nestedDomain)
}

func (c *callers) any() bool { return c.count > 0 }

// enter takes each caller's range that opens on the thread.
func (c *callers) enter(r *rangeNode) {
	switch {
	case !r.mayBeHeld():
		return
	case c.count == 0:
		c.trace, c.outermost = r.context.trace, r
	case c.mixedSince == 0 && r.context.trace != c.trace:
		c.mixedSince = r.order
	}
	c.count++
}

// leave takes each range, of any kind, that leaves the thread while it has callers.
func (c *callers) leave(r *rangeNode) {
	if c.outermost == r {
		c.outermost = r.above()
	}
	if r.mayBeHeld() {
		c.count--
	}
	if c.count == 0 {
		*c = callers{suspended: c.suspended}
	}
}

// doubts reports whether callers are mixed, and r, the thread's innermost range, would lead to one of them.
func (c *callers) doubts(r *rangeNode) bool {
	return c.mixedSince != 0 && (r.order < c.mixedSince || r.mayBeHeld())
}

// outside returns the innermost pushed range around all the callers' ranges, or nil.
func (c *callers) outside() *rangeNode { return c.outermost.under }

// cutOff reports whether r was begun for one caller, and has been given nothing since callers were mixed.
func (c *callers) cutOff(r *rangeNode) bool {
	return r.order < c.mixedSince && r.order >= c.outermost.order && !r.Proxy
}

// suspendAbove is called when a caller's pushed range ends before ranges that were begun in it. Their task
// is being suspended, so what the thread does next is not theirs. The exception is a started range under a
// caller's range that need not nest: it goes on, because that is also a way to give it a remote parent.
func (p *process) suspendAbove(caller *rangeNode) {
	t := caller.thread
	if caller.mayBeHeld() && t.pushed() == caller {
		return
	}
	s := t.callers.suspensionOf(caller.context.ref())
	// A function that the task has called may have left its own ranges here just before.
	prev := s.ranges.last
	for i := 0; i < maxSuspendedSearch && prev != nil && prev.order > t.open.last.order; i++ {
		prev = prev.links[onThread].prev
	}
	for t.open.last != caller {
		r := t.open.last
		p.leaveThread(r)
		s.ranges.insertAfter(prev, r, onThread)
		r.suspension, r.under, r.Incomplete = s, nil, true
	}
}

func (c *callers) suspensionOf(caller model.Ref) *suspension {
	if c.suspended == nil {
		c.suspended = map[model.Ref]*suspension{}
	}
	if c.suspended[caller] == nil {
		c.suspended[caller] = &suspension{caller: caller}
	}
	return c.suspended[caller]
}

// endSuspension takes a suspended range that ends.
func (c *callers) endSuspension(r *rangeNode) {
	s := r.suspension
	s.ranges.remove(r, onThread)
	if s.ranges.first == nil {
		delete(c.suspended, s.caller)
	}
}

// poppedInPlaceOf returns the range that a pop is meant for, when top, the top of its stack, is suspended.
// That is the running task's latest range in the stack, if the task is known. Then top takes that range's place.
func (t *thread) poppedInPlaceOf(top *rangeNode) *rangeNode {
	running := t.open.last
	if running == nil || !running.Proxy {
		return top
	}
	s := t.callers.suspended[running.context.ref()]
	if s == nil || s == top.suspension {
		return top
	}
	own := s.ranges.last
	for i := 0; i < maxSuspendedSearch && own != nil; i++ {
		if own.peers == top.peers {
			top.peers.remove(top, inDomain)
			top.peers.insertAfter(own, top, inDomain)
			top.key = own.key
			return own
		}
		own = own.links[onThread].prev
	}
	return top
}
