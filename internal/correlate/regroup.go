package correlate

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file makes a trace of each step. Which step something is in becomes known only later, so windows and
// outermost ranges are sealed as if there were no steps. They then wait, and each step takes what is its own.

const (
	// A loop whose steps are shorter than this stays in windows, since a trace for each would cost too much.
	minTracedStep = int64(250 * time.Microsecond)
	// No trace waits for its step while this many traces are waiting.
	maxAwaitingTraces = 1 << 14
	// A step this long gets a trace even if its contents have left without it, so that its idle time shows.
	minLoneStep = maxWait / 2
)

// finishedSteps holds the steps that are to become traces.
type finishedSteps struct {
	steps []finishedStep
	gaps  []model.Gap // backs their lists
	// These say whether the latest step's loop has steps that are too short for traces.
	loop   *model.Loop
	recent int64 // a running mean of their durations
	brief  bool

	undecided int64 // the tracker's, when the steps were last taken
	patience  int64
	ended     bool
}

func newFinishedSteps() finishedSteps { return finishedSteps{undecided: math.MaxInt64} }

type finishedStep struct {
	model.Stretch
	trace *traceNode // nil until the step has taken something
}

func (f *finishedSteps) add(s *model.Stretch) {
	if s.Loop != f.loop {
		f.loop, f.recent, f.brief = s.Loop, s.Loop.Usual, s.Loop.Usual < minTracedStep
	}
	// The two limits differ, so that a loop near the limit keeps to one form.
	f.recent += (min(s.Duration(), 4*minTracedStep) - min(f.recent, 4*minTracedStep)) / 16
	f.brief = f.recent < minTracedStep/2 || f.brief && f.recent < minTracedStep
	if !f.brief {
		from := len(f.gaps)
		f.steps, f.gaps = append(f.steps, finishedStep{Stretch: *s}), append(f.gaps, s.Gaps...)
		kept := &f.steps[len(f.steps)-1]
		kept.Gaps, kept.Places, kept.Spells, kept.Copiers, kept.Exchanges = f.gaps[from:], nil, nil, nil, nil
	}
}

// find returns the step that holds all the times from first to last, or nil.
func (f *finishedSteps) find(first, last int64) *finishedStep {
	i := sort.Search(len(f.steps), func(i int) bool { return f.steps[i].To > first })
	if i == len(f.steps) || f.steps[i].From > first || last >= f.steps[i].To {
		return nil
	}
	return &f.steps[i]
}

// mayJoinStep reports whether a step may take t's contents. It may not if the program or a caller has chosen their trace.
func (p *process) mayJoinStep(t *traceNode) bool {
	root, owner := t.root, t.owner
	if root.Kind != model.Window && !root.IsRange() || root.Proxy || root.context.valid() || root.isRequest() || t.totals != nil || len(t.shortages) > 0 {
		return false
	}
	return owner == p.windows.forOutside() || owner.container != nil && !owner.inDoubt && !owner.context.valid()
}

// awaitsStep reports whether t should wait, because a step may yet take its contents.
func (p *process) awaitsStep(t *traceNode) bool {
	f := &p.finished
	patience := f.patience
	if t.owner.container != nil && !t.owner.container.isOpen {
		patience = min(patience, maxWait/2) // the container waits for t, but not for ever
	}
	return t.root.End >= f.undecided && p.now < t.sealed+patience && !f.ended && p.mayJoinStep(t)
}

// regroup gives the finished steps their contents, and puts their traces among those that wait.
func (p *process) regroup(ended bool) {
	f := &p.finished
	f.undecided, f.patience, f.ended = p.steps.Undecided(), p.steps.Patience(p.now), ended
	if f.brief && p.steps.Pace() != 0 && p.steps.Pace() < minTracedStep {
		f.undecided = math.MaxInt64
	}
	if len(f.steps) == 0 {
		return
	}
	p.closeWindowsBefore(f.steps[len(f.steps)-1].To)
	p.waiting.replace(func(t *traceNode, add func(*traceNode)) {
		if !p.mayJoinStep(t) || t.root.Start >= f.steps[len(f.steps)-1].To || !p.giveToSteps(t, add) {
			add(t)
			return
		}
		t.leaveContainers()
		p.run.pool.freeTrace(t)
	})
	for i := range f.steps {
		s := &f.steps[i]
		if s.trace == nil && s.Duration() >= minLoneStep && s.Phase == model.Steady {
			p.waiting.add(p.beginStepTrace(s, p.windows.forOutside()))
		}
		if s.trace != nil {
			s.trace.stepRange = rangeOfStep(s.trace.root, &s.Stretch)
		}
	}
	f.keepFrom(p.open.oldestYoung())
}

// keepFrom forgets the steps, except those whose contents may be in the given open range, which may be nil.
// If that range becomes a container, they can still take them.
func (f *finishedSteps) keepFrom(r *rangeNode) {
	before := len(f.steps)
	f.steps = slices.DeleteFunc(f.steps, func(s finishedStep) bool { return r == nil || s.trace != nil || s.To <= r.Start })
	if len(f.steps) < before {
		f.gaps = f.gaps[:0]
		for i := range f.steps {
			from := len(f.gaps)
			f.gaps = append(f.gaps, f.steps[i].Gaps...)
			f.steps[i].Gaps = f.gaps[from:]
		}
	}
	if len(f.steps) > 0 {
		f.undecided = min(f.undecided, f.steps[0].From)
	}
}

// giveToSteps moves t's contents to their steps, and reports whether nothing is left. It passes each new trace to add.
func (p *process) giveToSteps(t *traceNode, add func(*traceNode)) bool {
	rootOf := func(s *finishedStep) *rangeNode {
		if s != nil && s.trace == nil {
			add(p.beginStepTrace(s, t.owner))
		}
		if s == nil || s.trace.owner != t.owner {
			return nil
		}
		return s.trace.root
	}
	giveRange := func(r *rangeNode) bool {
		e := extentOf(r)
		s := p.finished.find(e.first, e.last)
		// Where several threads each have a loop, their ranges for a turn are no parts of one another's steps.
		if e.unsettled || s == nil || r.stepRole.isTurn && p.feed.hasTurnsOnSeveralThreads() && (s.Loop.Range == "" || s.From != r.Start) {
			return false
		}
		root := rootOf(s)
		if root != nil {
			root.children = append(root.children, r)
		}
		return root != nil
	}
	w := t.root
	if w.Kind != model.Window {
		return giveRange(w)
	}
	w.children = slices.DeleteFunc(w.children, giveRange)
	w.calls = slices.DeleteFunc(w.calls, func(c *launches.Call) bool {
		if !c.Settled() {
			return false
		}
		root := rootOf(p.finished.find(c.Time, c.Time))
		if root != nil {
			p.run.pool.addCall(root, c)
			t.load.calls--
		}
		return root != nil
	})
	if len(w.children)+len(w.calls)+len(w.Marks) > 0 {
		shrinkWindow(w)
		return false
	}
	p.run.pool.freeRange(w)
	return true
}

func (p *process) beginStepTrace(s *finishedStep, owner *windowOwner) *traceNode {
	root, t := p.run.pool.newRange(), p.run.pool.newTrace()
	root.ID, root.Kind, root.Name = p.seed.Derive(uint64(s.Loop.Number), s.Index, math.MaxUint64), model.StepRoot, "step"
	root.Start, root.End = s.Start, s.End
	if t.step == nil {
		t.step = new(model.Stretch)
	}
	spare := t.step.Gaps[:0]
	t.root, t.owner, t.sealed, *t.step = root, owner, p.now, s.Stretch
	t.step.Gaps = slices.Insert(spare, 0, s.Gaps...)
	t.Step, s.trace = t.step, t
	t.enclose()
	return t
}

// An extent says which times decide the step of a range: those of its launches or, without any, its own.
type extent struct {
	first, last int64
	launches    uint64
	unsettled   bool
}

func extentOf(r *rangeNode) (e extent) {
	e.add(r)
	if e.launches == 0 {
		e.first, e.last = r.Start, r.End
	}
	return e
}

func (e *extent) add(r *rangeNode) {
	for _, c := range r.calls {
		e.unsettled = e.unsettled || !c.Settled()
		if len(c.Work) == 0 {
			continue
		}
		if e.launches == 0 {
			e.first = c.Time
		}
		e.first, e.last, e.launches = min(e.first, c.Time), max(e.last, c.Time), e.launches+1
	}
	for _, child := range r.children {
		e.add(child)
	}
}

// rangeOfStep returns the program's own range for a step: the one that the step was found by, or else one that
// has nearly all its launches.
func rangeOfStep(root *rangeNode, s *model.Stretch) *rangeNode {
	for _, r := range root.children {
		if r.Source == naming.Program && (s.Loop.Range != "" && r.Start == s.From || 5*extentOf(r).launches >= 4*max(s.Launches, 1)) {
			return r
		}
	}
	return nil
}

// shrinkWindow gives a window the times of what is left in it.
func shrinkWindow(w *rangeNode) {
	w.Start, w.End = math.MaxInt64, 0
	fit := func(at int64) { w.Start, w.End = min(w.Start, at), max(w.End, at) }
	for _, r := range w.children {
		fit(r.Start)
	}
	for _, c := range w.calls {
		fit(c.Time)
	}
	for i := range w.Marks {
		fit(w.Marks[i].Time)
	}
}
