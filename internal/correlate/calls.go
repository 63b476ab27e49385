package correlate

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/graphs"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file follows each thread into and out of the driver.

// minBlocking is how long a copy, a free or an allocation must take to count as a stall.
const minBlocking = int64(100 * time.Microsecond)

// A currentCall is the driver call that a thread is in.
type currentCall struct {
	op          event.Op // 0 if the thread is in none
	time        int64
	correlation uint64
	stream      launches.Stream
	stack       *event.Stack
	compiled    bool           // CUPTI has reported that the call compiled code
	launch      *launches.Call // nil unless the call is of a kind that gives the GPU work
	node        graphs.Added   // valid if the call was captured into a graph
}

func causesWork(op event.Op) bool { return op <= event.OpGraph }

func computes(op event.Op) bool { return op == event.OpKernel || op == event.OpGraph }

func isSync(op event.Op) bool { return op >= event.OpStreamSync && op <= event.OpDeviceSync }

// callOp returns the kind of driver call that t is in, or 0, and when the call began.
func (t *thread) callOp() (op event.Op, since int64) { return t.call.op, t.call.time }

func (t *thread) inCall() bool { return t.call.op != 0 }

// computing reports whether t is launching a kernel or a graph.
func (t *thread) computing() bool { return computes(t.call.op) }

// call places a launch at once, because its work may come at any time. Any other call is placed when it
// returns, if it turns out to be a stall.
func (p *process) call(t *thread, e *event.Call) {
	p.abortCall(t, e.Time)
	if t.sample.Time != 0 {
		t.sample.Time = 0
		p.steps.Back(t.ID, e.Time)
	}
	correlation := p.launches.NoteCall(e.Correlation)
	if p.capture.Off() {
		return
	}
	p.capture.Called(correlation, e.Time)
	p.watchdog.called(t, e)
	code := p.attribute(t, e)
	if code.stack != e.Stack || code.byChance != e.ByChance {
		p.attributed = *e
		e = &p.attributed
		e.Stack, e.ByChance = code.stack, code.byChance
	}
	t.call = currentCall{op: e.Op, time: e.Time, correlation: correlation, stream: launches.Stream{Context: e.Context, ID: e.Stream}, stack: e.Stack}
	if isSync(e.Op) {
		p.windows.beginWait()
		p.noteWait(t, e.Time)
	}
	if !causesWork(e.Op) {
		p.noteMemoryCall(t, e)
		return
	}
	if computes(e.Op) && !t.staysOn(t.call.stream) {
		p.helpers.launchesOn(t, t.call.stream)
	}
	if t.isHelper() {
		p.helperLaunches(t)
	}
	if t.shortage != nil {
		t.recovered()
	}
	t.call.launch = p.launches.Launch(t.ids.next(), &t.Thread, e)
	t.call.launch.Forward = code.forward
	p.noteCollective(t.call.launch, e)
	if code.awaits {
		p.backwardCallers.await(t.call.launch)
	}
	p.held.addCall()
	parent := p.parentFor(t)
	t.call.launch.Position = int(p.noteLaunch(t, e, parent))
	p.placeCall(t.call.launch, parent)
}

func (p *process) returned(t *thread, e *event.Return) {
	if t.inCall() && uint32(t.call.correlation) == e.Correlation {
		p.watchdog.returned(t, e)
		p.endCall(t, e, false)
	}
}

// abortCall ends t's call, if it is in one, because its return will not be seen.
func (p *process) abortCall(t *thread, at int64) {
	if t.inCall() {
		p.endCall(t, &event.Return{Header: event.Header{Time: at}}, true)
	}
}

// dropCall forgets t's call, if it is in one, because capture has gone off.
func (p *process) dropCall(t *thread) {
	if isSync(t.call.op) {
		p.windows.endWait()
	}
	if t.call.launch != nil {
		p.launches.Abort(t.call.launch, p.now)
	}
	t.call = currentCall{}
}

func (p *process) endCall(t *thread, e *event.Return, unfinished bool) {
	c := &t.call
	if isSync(c.op) {
		p.windows.endWait()
		if e.Result == 0 && !unfinished {
			p.launches.Waited(c.op, c.stream, c.time)
		}
	}
	if isMemoryCall(c.op) {
		p.memory.Disturb(c.time, e.Time)
	}
	kind, l := c.stallKind(e), c.launch
	if kind != 0 || l != nil && e.Time-c.time >= minBlocking {
		p.noteLongCall(t, c.op, kind, c.time, e.Time)
	}
	// A launch may block for so long that its trace leaves without it. Its stall then stands alone too.
	standsAlone := l == nil || l.Released()
	if l != nil {
		p.launches.Return(l, e, unfinished)
		if c.node.Valid() {
			p.graphs.SetParamSizes(c.node, e.ParamSizes)
			p.captureCollective(l, c.node)
		}
		if !standsAlone && l.Stall == 0 {
			l.Stall = kind
		}
		if l.Stall != 0 {
			p.notifyStall(t, l)
		}
		if l.Synchronises() {
			p.waitedInWindow(t, e.Time)
		}
		p.launches.Leave(l)
	}
	if kind != 0 && standsAlone {
		p.placeStall(t, kind, e.Time, unfinished)
	}
	*c, t.left = currentCall{}, e.Time
}

// placeStall places the call that t is returning from as a stall without a launch.
func (p *process) placeStall(t *thread, kind model.StallKind, returned int64, unfinished bool) {
	call := model.Call{ID: t.ids.next(), Time: t.call.time, Returned: returned, Thread: &t.Thread, Stack: t.call.stack, Op: t.call.op, Unfinished: unfinished}
	var stall *launches.Call
	if !kind.Loads() || t.call.launch != nil {
		stall = p.run.calls.Stall(call, kind)
	} else {
		stall = p.launches.Load(call, kind, t.call.correlation)
	}
	p.held.addCall()
	p.notifyStall(t, stall)
	p.placeCall(stall, p.parentFor(t))
}

// notifyStall tells the observer of a stall, unless it is a compiler's own or may yet turn out to be none.
func (p *process) notifyStall(t *thread, c *launches.Call) {
	run := p.run
	if run.Observer == nil || p.open.compiling(&t.Thread) || c.Stall.Waits() && !c.Synchronises() {
		return
	}
	run.stall = model.Stall{Call: c.Call, Kind: c.Stall}
	run.Observer.Stalled(p.Process, &run.stall, p.parentFor(t).public())
}

// stallKind returns how the call held its thread up, or 0 if it did not.
func (c *currentCall) stallKind(e *event.Return) model.StallKind {
	long := e.Time-c.time >= minBlocking
	switch {
	case c.compiled || c.op == event.OpLink:
		return model.JIT
	case e.Loaded || c.op == event.OpLoad:
		return model.ModuleLoad
	case isSync(c.op):
		return model.StreamSync + model.StallKind(c.op-event.OpStreamSync)
	case c.op == event.OpMemcpy && long && !c.node.Valid():
		return model.BlockingCopy
	case c.op == event.OpFree && long:
		return model.BlockingFree
	case c.op == event.OpAlloc && long:
		return model.Allocation
	}
	return 0
}

// noteCompilation reports whether t is in the call with that id, and if so notes that the call compiled code.
func (t *thread) noteCompilation(correlation uint64) bool {
	found := t.inCall() && t.call.correlation == correlation
	t.call.compiled = t.call.compiled || found
	return found
}

// callStack returns the stack of the call that t is in, or nil.
func (t *thread) callStack() *event.Stack {
	switch {
	case t.call.launch != nil:
		return t.call.launch.Stack
	case t.inCall():
		return t.call.stack
	}
	return t.compiledFrom() // XLA adds nodes to its graphs by calls that are not watched
}

// noteNode says that t's call, if it is in one, has made a graph node.
func (t *thread) noteNode(node graphs.Added) {
	if t.inCall() {
		t.call.node = node
	}
}

// restateCall returns the event that began t's call. It returns nil if t is in none, or if the call's work has come.
func (t *thread) restateCall(process uint32) *event.Call {
	c := &t.call
	switch {
	case c.op == 0:
		return nil
	case c.launch != nil:
		return c.launch.Restate(process)
	}
	return &event.Call{
		Header:      event.Header{Process: process, Thread: t.ID, Time: c.time},
		Correlation: uint32(c.correlation), Op: c.op, Context: c.stream.Context, Stream: c.stream.ID, Stack: c.stack,
	}
}
