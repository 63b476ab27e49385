package correlate

import (
	"cmp"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// minBlocking is how long a copy or a free must take to count as a wait.
const minBlocking = int64(100 * time.Microsecond)

// A call is the one that a thread is in.
type call struct {
	op          event.Op // 0 if there is none
	time        int64
	correlation uint64
	queue       queueKey
	compiled    bool
	launch      *callNode  // if it is one that causes work
	node        *graphNode // if it was captured into a graph
	nodeID      uint64
	graph       *graph
}

func causesWork(op event.Op) bool { return op <= event.OpGraph }

func isSync(op event.Op) bool { return op >= event.OpStreamSync && op <= event.OpDeviceSync }

// call places a launch at once, since its work may come at any time. Other calls are placed when
// they return, if they turn out to matter.
func (p *process) call(t *thread, e *event.Call) {
	p.hangUp(t, e.Time)
	if p.correlation = p.unwrap(e.Correlation); p.capture.Off() {
		return
	}
	p.capture.Called(p.correlation, e.Time)
	t.call = call{op: e.Op, time: e.Time, correlation: p.correlation, queue: queueKey{e.Context, e.Stream}}
	if isSync(e.Op) {
		p.waiters++
	}
	if causesWork(e.Op) {
		if computes(e.Op) && (t.launchers == nil || t.queue != t.call.queue) {
			p.launchesOn(t, t.call.queue)
		}
		if t.helper {
			p.helperLaunches(t)
		}
		if t.shortage != nil {
			t.recovered()
		}
		l := p.launch(t, true)
		l.optional, l.graph, l.calling, t.call.launch = e.Capturing, e.Graph, true, l
		l.synchronous, l.symbol, l.queue = e.Synchronous, e.Kernel, t.call.queue
		l.Stream = e.Stream
		p.placeLaunch(l, p.parentFor(t))
	}
}

func (p *process) returned(t *thread, e *event.Return) {
	if t.call.op != 0 && uint32(t.call.correlation) == e.Correlation {
		p.endCall(t, e, false)
	}
}

// hangUp ends the call, if any, whose return will not be seen.
func (p *process) hangUp(t *thread, at int64) {
	if t.call.op != 0 {
		p.endCall(t, &event.Return{Header: event.Header{Time: at}}, true)
	}
}

func (p *process) endCall(t *thread, e *event.Return, unfinished bool) {
	c := &t.call
	if isSync(c.op) {
		if p.waiters--; e.Result == 0 && !unfinished {
			p.waited(c)
		}
	}
	stall := c.stall(e)
	if l := c.launch; l != nil {
		l.Returned, l.Unfinished, l.KernelParamSizes, l.calling = e.Time, unfinished, e.ParamSizes, false
		p.keepParamSizes(c, e.ParamSizes)
		if e.Result != 0 {
			l.optional = true
			l.settle()
		} else if l.synchronous && l.Op == event.OpKernel && !unfinished && !l.optional {
			p.finished = put(p.finished, l.queue, e.Time)
		}
		if !l.released {
			l.Stall, stall = cmp.Or(l.Stall, stall), 0
		}
		p.tell(t, l)
		if l.synchronises() {
			p.waitedInWindow(t, e.Time)
		}
		p.c.pool.freeLaunch(l)
	}
	// Also for a launch that blocked for so long that its trace has left without it.
	if stall != 0 {
		l := p.launch(t, !stall.Waits() && c.launch == nil) // CUPTI may yet say that it compiled
		l.synchronous, l.onlyStalls = true, true
		l.Returned, l.Unfinished, l.Stall, l.optional = e.Time, unfinished, stall, true
		p.tell(t, l)
		p.placeLaunch(l, p.parentFor(t))
	}
	*c = call{}
}

func (p *process) tell(t *thread, l *callNode) {
	if w := p.c.Observer; w != nil && l.Stall != 0 && (!t.compiler || p.compilers == 0) && (l.synchronises() || !l.Stall.Waits()) {
		p.c.stall = model.Stall{Call: l.Call, Kind: l.Stall}
		w.Stalled(p.Process, &p.c.stall, p.parentFor(t).public())
	}
}

func (p *process) waitedInWindow(t *thread, end int64) {
	if parent := p.parentFor(t); parent == nil || parent.home != nil {
		if h := p.homeFor(t, parent); h.window != nil {
			p.added(h, contents{waits: true}, end)
		}
	}
}

func (c *call) stall(e *event.Return) model.StallKind {
	long := e.Time-c.time >= minBlocking
	switch {
	case c.compiled || c.op == event.OpLink:
		return model.JIT
	case e.Loaded || c.op == event.OpLoad:
		return model.ModuleLoad
	case isSync(c.op):
		return model.StreamSync + model.StallKind(c.op-event.OpStreamSync)
	case c.op == event.OpMemcpy && long && c.graph == nil:
		return model.BlockingCopy
	case c.op == event.OpFree && long:
		return model.BlockingFree
	}
	return 0
}

// synchronises reports whether l is known, without its work, to have waited for the GPU.
func (l *callNode) synchronises() bool {
	return l.Stall.Waits() && (l.Stall != model.BlockingCopy || l.synchronous)
}

// confirmStall is for a launch whose work is in. A long call proves nothing of a copy that cannot
// block: its thread may just have been off its CPU.
func (l *callNode) confirmStall() {
	if l.Stall != model.BlockingCopy || l.Unfinished || l.synchronous && len(l.Work) == 0 {
		return
	}
	for i := range l.Work {
		if memory := naming.HostMemory(l.Work[i].Copy); memory == naming.Pageable || memory != "" && l.synchronous {
			return
		}
	}
	l.Stall = 0
}

// compiled marks the call that compiled, or stands in for one that is not watched.
func (p *process) compiled(e *event.Compile) {
	if l := p.launchOf(e.Correlation, e.Start); l != nil && !l.released {
		l.Stall = model.JIT
		return
	}
	for _, t := range p.threads {
		if t.call.op != 0 && t.call.correlation == p.unwrap(e.Correlation) {
			t.call.compiled = true
			return
		}
	}
	if p.launchedWhileOff(e.Correlation, e.Start) {
		return
	}
	l := p.c.pool.newLaunch()
	l.ID, l.Time, l.Returned, l.Stall = p.seed.Derive(uint64(e.Correlation), uint64(e.Start)), e.Start, e.End, model.JIT
	l.settled, l.optional, l.onlyStalls = true, true, true
	p.strays = append(p.strays, stray{l, &p.unseen, e.Start})
	p.held++
}
