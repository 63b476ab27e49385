package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file decides what the rules judge of each process, and so what counts as its set-up.

// A part is all that the rules judge of one process.
type part struct {
	*watched
	main     *stats.Loop // nil if it has no loop, or only ones that set it up
	subjects []*subject
	series   []*series // by pattern
	whole    int64     // the time of its steps, or else of its working time or its longest series
	settled  bool      // what it did outside steps and requests is known to be more than set-up
	began    int64     // when its set-up ended: 0 if it had none, and math.MaxInt64 if that may not be over
}

// parts returns what there is to judge of each process.
func (w *Watch) parts() (parts []*part) {
	timelines := map[*model.Process]*stats.Timeline{}
	for _, t := range w.loops.Timelines() {
		timelines[t.Process] = t
	}
	for _, p := range w.processes {
		exit, ended := w.exits[p.Job]
		next := &part{watched: p, began: math.MaxInt64}
		if timelines[p.Process] != nil {
			next.addSubjects(timelines[p.Process], ended, ended && exit.Code == 0)
		}
		next.addSeries(timelines[p.Process])
		parts = append(parts, next)
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(a.Place.Rank, b.Place.Rank) })
	return parts
}

// addSubjects leaves out set-up. Unless the run has ended well, that includes all that may be set-up.
func (p *part) addSubjects(t *stats.Timeline, ended, succeeded bool) {
	main := mainLoop(t)
	serves := p.serving.count > 0
	if main != nil && (succeeded || isPastSetUp(main, ended)) && (!serves || main.End > p.serving.start) {
		p.main, p.whole = main, main.Steady.Sum
	}
	if serves {
		p.began = p.warmedUp()
		p.whole = max(p.whole, workingTime(&p.serving.Usage))
		p.subjects = append(p.subjects, &subject{sum: p.serving.sum, stretches: &p.serving, serving: true})
	}
	p.settled = succeeded || p.outside.Kernels.Count >= 100_000 || p.outside.Kernels.Time >= int64(30*time.Second)
	switch {
	case p.main != nil:
		for _, l := range t.Loops {
			if l == main || l != nil && l.Steady.Count >= minRepeats && l.End > main.Start {
				p.addLoop(l)
			}
			// A loop of about the same size is the same code, run with other shapes.
			if l != nil && p.loops[l.Number].compiles.steps > 0 && 4*l.Launches >= 3*main.Launches && 3*l.Launches <= 4*main.Launches {
				p.began = min(p.began, p.loops[l.Number].compiles.from)
			}
		}
		after := &p.loops[main.Number].after
		// What happens once, such as saving the result, is no steady state, unless it is most of the work.
		if main.Interruptions.Count >= minRepeats || after.Kernels.Count > main.Usage.Kernels.Count {
			p.subjects = append(p.subjects, &subject{sum: after.sum, stretches: after, beside: main})
		}
	case !serves && p.settled:
		p.whole, p.began = workingTime(&p.outside.Usage), 0
		p.subjects = append(p.subjects, &subject{sum: p.outside.sum, stretches: &p.outside})
	}
	for _, s := range p.subjects {
		s.process = p.watched
		switch {
		case s.loop != nil && s.loop == p.main:
			s.whole = max(s.time, p.whole-s.loop.Steady.Sum)
		case s.loop != nil:
			s.whole = s.time + p.whole
		case s.beside != nil:
			s.whole = workingTime(&s.Usage) + p.whole
		default:
			s.whole = p.whole
		}
	}
}

// mainLoop is like [stats.Timeline.Main], but prefers a loop that has enough steady steps to judge.
func mainLoop(t *stats.Timeline) *stats.Loop {
	judged := stats.Timeline{Loops: slices.DeleteFunc(slices.Clone(t.Loops), func(l *stats.Loop) bool { return l == nil || l.Steady.Count < minRepeats })}
	return cmp.Or(judged.Main(), t.Main())
}

// warmedUp returns when a server's first requests had ended.
func (p *part) warmedUp() int64 {
	at := p.serving.start
	for _, s := range p.watched.series {
		if s.requests && s.count > warmUpTurns {
			at = max(at, s.warmedUp)
		}
	}
	return at
}

func (p *part) addLoop(l *stats.Loop) {
	steps := p.loops[l.Number]
	bands := steps.steps.habitual()
	p.subjects = append(p.subjects, &subject{sum: sumOf(bands), loop: l, steps: steps, bands: bands})
}

// isPastSetUp reports whether a loop of a run that goes on, or that failed, is the program's real work.
// Loading weights is a loop too, but of copies, and timing an autotuner's candidates is a very simple one.
func isPastSetUp(l *stats.Loop, ended bool) bool {
	const simple = 8 // launches
	switch {
	case l.Launches < simple && l.Usage.Graphs == 0, l.Usage.Kernels.Count <= l.Usage.Copies.Count:
		return l.Usage.Kernels.Count > 0 && l.Steady.Sum >= int64(10*time.Second)
	case ended:
		return l.Steady.Count >= minTurns
	}
	return l.Steady.Sum >= int64(time.Second)
}

// workingTime leaves out the time in which the host was away from CUDA or compiling. Outside a loop that is
// mostly start-up, or waiting for work.
func workingTime(u *model.Usage) int64 {
	return u.Busy + u.Idle[model.IdleLaunch] + u.Idle[model.IdleSync] + u.Idle[model.IdleAlloc] + u.Idle[model.IdleCopy]
}

func operationsOf(u *model.Usage) uint64 {
	return u.Kernels.Count + u.Copies.Count + u.Collectives.Count
}

// addSeries picks the series that are worth judging. The timeline is nil without GPU work.
func (p *part) addSeries(t *stats.Timeline) {
	for _, pattern := range slices.Sorted(maps.Keys(p.watched.series)) {
		s := p.watched.series[pattern]
		if s.turns.durations.Count > 0 && s.isOutermost(p.usesGPU) && (s.requests || t == nil || p.standsApart(s, t)) {
			p.series = append(p.series, s)
		}
	}
	for _, s := range p.series {
		p.whole = max(p.whole, s.turns.durations.Sum)
	}
}

func (s *series) isOutermost(usesGPU bool) bool {
	return s.around == nil || s.requests || !usesGPU && s.around.count < minTurns
}

// standsApart reports whether the ranges of s are neither steps, nor parts of steps, nor set-up or interruptions.
func (p *part) standsApart(s *series, t *stats.Timeline) bool {
	if slices.ContainsFunc(t.Loops, func(l *stats.Loop) bool { return l != nil && l.Range == s.pattern }) {
		return false
	}
	if p.main == nil {
		return p.settled && p.serving.count == 0
	}
	// Each range must hold a run of steps, as when a request generates tokens.
	usual := s.turns.usual()
	return usual.mean(int64(usual.Launches)) >= 2*int64(p.main.Launches) && 2*sumOf(s.turns.bands).Busy >= p.main.Usage.Busy
}
