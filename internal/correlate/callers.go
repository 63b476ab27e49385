package correlate

import "github.com/gpuspan/gpuspan/internal/model"

// This file is about tasks that share a thread, as on an event loop, and keep ranges open while they
// are suspended. A pop does not say which range it is for, so the thread's stack of ranges then no
// longer tells whose turn it is.

// nestedDomain is the domain of the Python helper, which gives up a caller's range whenever its task
// is suspended. Callers' ranges in it are known to nest.
const nestedDomain = "gpuspan"

// callers follows a thread's open ranges that stand for callers' spans, and may be held by
// suspended tasks.
type callers struct {
	count     int
	trace     model.TraceID // of the first
	outermost *rangeNode    // no range before it is one of them, or inside one
	// Once those of two traces have been open together, the order of the second. Until all have
	// closed, it is unknown whose turn it is.
	mixedSince uint64
}

func (r *rangeNode) mayBeHeld() bool {
	return r.Proxy && (r.Kind != model.Pushed || r.Domain != nestedDomain)
}

func (t *thread) enterCaller(r *rangeNode) {
	c := &t.callers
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

// leaveCaller is called for each range that leaves t while t has callers.
func (t *thread) leaveCaller(r *rangeNode) {
	c := &t.callers
	if c.outermost == r {
		c.outermost = r.above()
	}
	if r.mayBeHeld() {
		c.count--
	}
	if c.count == 0 {
		*c = callers{}
	}
}

// doubts reports whether r, the innermost range of a thread with mixed callers, leads to one of them.
func (c *callers) doubts(r *rangeNode) bool { return r.order < c.mixedSince || r.mayBeHeld() }

// cutOff reports whether r was begun for one caller, and has been given nothing since they were mixed.
func (c *callers) cutOff(r *rangeNode) bool {
	return r.order < c.mixedSince && r.order >= c.outermost.order && !r.Proxy
}

// A suspension holds the ranges that one caller's task had open when it gave up the thread.
type suspension struct {
	list   // in the order begun
	caller model.Ref
}

// maxSuspendedSearch bounds a search among the ranges of one caller, which may have many tasks.
const maxSuspendedSearch = 64

// suspendAbove is called when a caller's pushed range ends before ranges that were begun in it.
// Their task is being suspended, so what the thread does next is not theirs. Only a started range in
// a domain that need not nest goes on, since that is also a way to give it a remote parent.
func (p *process) suspendAbove(caller *rangeNode) {
	t := caller.thread
	if caller.mayBeHeld() && t.pushed() == caller {
		return
	}
	ref := model.Ref{Trace: caller.context.trace, Span: caller.context.parent}
	s := t.suspended[ref]
	if s == nil {
		s = &suspension{caller: ref}
		if t.suspended == nil {
			t.suspended = map[model.Ref]*suspension{}
		}
		t.suspended[ref] = s
	}
	// A function that the task has called may have left its own ranges here just before.
	prev := s.last
	for i := 0; i < maxSuspendedSearch && prev != nil && prev.order > t.open.last.order; i++ {
		prev = prev.links[onThread].prev
	}
	for t.open.last != caller {
		r := t.open.last
		p.leaveThread(r)
		s.insertAfter(prev, r, onThread)
		r.suspension, r.under, r.Incomplete = s, nil, true
	}
}

func (t *thread) endSuspension(r *rangeNode) {
	s := r.suspension
	s.remove(r, onThread)
	if s.first == nil {
		delete(t.suspended, s.caller)
	}
}

// poppedInPlaceOf returns the range that a pop is meant for, when the top of its stack is suspended.
// That is the latest of the running task's own, if the task is known. The top then takes its place.
func (t *thread) poppedInPlaceOf(top *rangeNode) *rangeNode {
	running := t.open.last
	if running == nil || !running.Proxy {
		return top
	}
	s := t.suspended[model.Ref{Trace: running.context.trace, Span: running.context.parent}]
	if s == nil || s == top.suspension {
		return top
	}
	own := s.last
	for range maxSuspendedSearch {
		if own == nil {
			break
		}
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
