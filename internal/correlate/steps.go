package correlate

import (
	"math"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/steps"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file tells package steps what a process does.

// maxTurnDepth is how deep a range may be and still be a loop's turn, as in main > train > epoch > step.
const maxTurnDepth = 4

// A stepRole is what a range means for the finding of steps.
type stepRole struct {
	flags  steps.Flags // for the launches in it
	first  steps.Position
	thread uint32 // that began it
	isTurn bool   // it is the outermost range whose name says that it is one turn of a loop
}

// stepFeed holds what a process needs to describe its launches to its tracker.
type stepFeed struct {
	opened      bool          // an outermost range has begun since the latest launch
	firstCaller model.TraceID // of the first caller's span

	turnThread  *thread // that of the latest range whose name says that it is a turn
	turnsMingle bool    // several threads have had such ranges
	computing   *thread // the latest that has launched a kernel or a graph, and is no helper
}

func (f *stepFeed) hasTurnsOnSeveralThreads() bool { return f.turnsMingle }

// isRequest reports whether r, or a range around it, is a server's request.
func (r *rangeNode) isRequest() bool { return r.stepRole.flags&steps.ForRequest != 0 }

// noteRangeStart takes a range that has just been placed.
func (p *process) noteRangeStart(r *rangeNode) {
	f, role := &p.feed, &r.stepRole
	role.first = p.steps.Position()
	if r.thread != nil {
		role.thread = r.thread.ID
	}
	if r.parent != nil {
		role.flags = r.parent.stepRole.flags
	}
	switch {
	case r.Proxy:
		// One caller's span may be around a whole job. The spans of several callers are requests.
		if f.firstCaller == (model.TraceID{}) {
			f.firstCaller = r.context.trace
		}
		if f.firstCaller != r.context.trace {
			role.flags |= steps.ForRequest
		}
	case r.Source == naming.Program && r.depth <= maxTurnDepth && role.flags == 0:
		f.opened = f.opened || !r.parent.holdsChildren()
		switch p.run.names.meaning(r.Label) {
		case naming.Request:
			role.flags = steps.ForRequest
		case naming.Turn:
			role.flags, role.isTurn = steps.InTurnRange, true
			f.turnThread, f.turnsMingle = r.thread, f.turnsMingle || f.turnThread != nil && f.turnThread != r.thread
		}
	}
}

// noteRangeEnd takes a range that has just ended.
func (p *process) noteRangeEnd(r *rangeNode) {
	if !p.steps.Begun() || r.Proxy || r.Source == naming.Compiler {
		return
	}
	if r.End-r.Start >= model.MinGap/2 {
		if p.run.names.meaning(r.Label) == naming.WaitForPeers {
			p.steps.Spent(steps.WaitingForPeer, r.Start, r.End, "", nil)
		}
		if r.Source == naming.Program {
			p.steps.Passed(p.briefName(r), r.Start, r.End)
		}
	}
	mayBeTurn := r.stepRole.isTurn || r.stepRole.flags == 0 && r.depth <= maxTurnDepth
	if mayBeTurn && r.Source == naming.Program && r.stepRole.first < p.steps.Position() && !r.filtered && !r.Unfinished && len(r.Name) <= maxBriefName {
		pattern := p.run.names.brief(p.run.names.pattern(r.Label))
		p.steps.Closed(steps.Range{
			Pattern: pattern, Thread: r.stepRole.thread, Depth: int(r.depth), Start: r.Start, First: r.stepRole.first, IsTurn: r.stepRole.isTurn, Clipped: r.Untraced,
		})
	}
}

// briefName returns the name of r, which may be nil, in a string that is cheap to keep.
func (p *process) briefName(r *rangeNode) string {
	if r == nil || r.Proxy {
		return ""
	}
	return p.run.names.brief(r.Name)
}

// flagsIn returns the flags of a call that t makes in a range, which may be nil.
func (p *process) flagsIn(t *thread, r *rangeNode) (flags steps.Flags) {
	if r != nil {
		flags = r.stepRole.flags
	}
	if p.open.compiling(&t.Thread) {
		flags |= steps.ForCompiler
	}
	return flags
}

// noteLaunch takes a launch that t makes in a range, which may be nil.
func (p *process) noteLaunch(t *thread, e *event.Call, r *rangeNode) steps.Position {
	flags := p.flagsIn(t, r)
	if e.Capturing {
		flags |= steps.Capturing
	}
	if p.feed.opened {
		flags, p.feed.opened = flags|steps.OpensRange, false
	}
	switch {
	case t.isHelper():
		flags |= steps.ByHelper
	case computes(e.Op):
		previous := p.feed.computing
		if previous != t && previous != nil && previous.isInMidTurn() {
			flags |= steps.Overlaps
		}
		p.feed.computing = t
	}
	t.launches = true
	return p.steps.Launch(e, flags)
}

// isInMidTurn reports whether t is in a driver call, or in a range whose name says that it is a turn.
func (t *thread) isInMidTurn() bool {
	return t.inCall() || t.open.last != nil && t.open.last.stepRole.flags&steps.InTurnRange != 0
}

// noteWait takes the beginning of a wait for the GPU. A thread that launches nothing holds no launch up by waiting.
func (p *process) noteWait(t *thread, at int64) {
	if t.launches {
		p.steps.Wait(at, p.flagsIn(t, p.parentFor(t)))
	}
}

// noteMemoryCall takes the beginning of a call that may allocate or free memory.
func (p *process) noteMemoryCall(t *thread, e *event.Call) {
	switch {
	case e.Op == event.OpAlloc:
		p.steps.Allocate()
	case e.Op == event.OpFree && t.launches:
		p.steps.Free(e.Time, p.flagsIn(t, p.parentFor(t)))
	}
}

// noteLongCall takes a call that was a stall of the given kind or, if that is 0, a slow launch.
func (p *process) noteLongCall(t *thread, op event.Op, kind model.StallKind, start, end int64) {
	what := steps.Launching
	switch {
	case kind == model.JIT || op == event.OpLoad:
		what = steps.Compiling
	case kind == model.ModuleLoad:
		what = steps.Loading
	case kind == model.BlockingFree || kind == model.Allocation:
		what = steps.Allocating
	case kind == model.BlockingCopy:
		what = steps.Copying
	case !t.launches:
		return
	case kind != 0:
		what = steps.Waiting
	}
	p.steps.Spent(what, start, end, p.briefName(p.parentFor(t)), t.callStack())
}

// advanceSteps lets the tracker catch up, and makes traces of the steps that it has finished.
func (p *process) advanceSteps(horizon int64) {
	p.steps.Advance(p.now, horizon)
	p.capture.StepsTake(p.steps.Pace())
	p.regroup(horizon == math.MaxInt64)
}

// stepped takes each stretch from the tracker.
func (p *process) stepped(s *model.Stretch) {
	p.memory.Stepped(s)
	p.collectives.Finish(s)
	if p.run.Steps != nil {
		p.run.Steps.Stepped(p.Process, s)
	}
	if s.Loop != nil {
		p.finished.add(s)
		p.watchdog.addStep(s)
	}
}
