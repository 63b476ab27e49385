package stats

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
)

// Loops adds up the steps of each loop of each process. It is a [model.StepObserver].
// The zero value is ready to use.
type Loops struct {
	// Narrowed says that only some stretches will come, and perhaps only parts of them. A loop's count is
	// then of the steps that came, and its warm-up is the time of those that were warm-up steps.
	Narrowed bool

	timelines []*Timeline
	byProcess map[*model.Process]*Timeline
	latest    *Timeline
}

// A Timeline is how one process's time divides, from its first GPU work to its last.
type Timeline struct {
	Process *model.Process
	Loops   []*Loop     // by [model.Loop.Number]; nil for one that has had no step yet
	Total   model.Usage // of all its stretches
	Outside model.Usage // of those that are no step
	Gaps    LongestGaps // of all its stretches
}

// A Loop sums up the steps of one loop.
type Loop struct {
	model.Loop
	Process *model.Process

	Count  uint64       // of all its steps, whatever their phase
	Steady Distribution // the durations of its steady steps
	Usage  model.Usage  // of its steady steps together
	Gaps   LongestGaps  // of its steady steps

	Start, End  int64 // of its first step and of its latest
	WarmUpSteps uint64
	// WarmUp is the time before its first steady step. For a process's main loop it counts from the start of the
	// process, and for any other from the loop's first step. It is valid in what [Loops.Sorted] returns.
	WarmUp int64

	// An interruption is all that comes between two of its steps, such as an evaluation or a checkpoint.
	Interruptions Tally
	Between       model.Usage // of the interruptions together
	After         model.Usage // of all that has come since its latest step

	steadyFrom int64 // when its first steady step began, or 0
	warmUpTime int64 // of its warm-up steps
}

// Stepped implements [model.StepObserver].
func (all *Loops) Stepped(p *model.Process, s *model.Stretch) {
	t := all.timeline(p)
	t.Total.Add(&s.Usage)
	t.Gaps.add(s)
	if s.Loop == nil {
		t.Outside.Add(&s.Usage)
	} else {
		t.loop(s).add(s, all.Narrowed)
	}
	for _, other := range t.Loops {
		if other != nil && (s.Loop == nil || other.Number != s.Loop.Number) {
			other.After.Add(&s.Usage)
		}
	}
}

func (all *Loops) timeline(p *model.Process) *Timeline {
	if all.latest != nil && all.latest.Process == p {
		return all.latest
	}
	all.latest = all.byProcess[p]
	if all.latest == nil {
		if all.byProcess == nil {
			all.byProcess = map[*model.Process]*Timeline{}
		}
		all.latest = &Timeline{Process: p}
		all.byProcess[p], all.timelines = all.latest, append(all.timelines, all.latest)
	}
	return all.latest
}

func (t *Timeline) loop(s *model.Stretch) *Loop {
	for len(t.Loops) <= s.Loop.Number {
		t.Loops = append(t.Loops, nil)
	}
	if t.Loops[s.Loop.Number] == nil {
		t.Loops[s.Loop.Number] = &Loop{Loop: *s.Loop, Process: t.Process, Start: s.Start, End: s.Start}
	}
	return t.Loops[s.Loop.Number]
}

func (l *Loop) add(s *model.Stretch, narrowed bool) {
	if s.Start > l.End {
		// A pause in capture is no interruption of the program's.
		if l.After.Idle[model.Untraced] == 0 && l.steadyFrom != 0 && Length(&l.After) > 0 {
			l.Interruptions.Add(Length(&l.After))
			l.Between.Add(&l.After)
		}
		l.After = model.Usage{}
	}
	l.Count, l.End = l.Count+1, s.End
	if !narrowed {
		l.Count = s.Index + 1
	}
	switch s.Phase {
	case model.WarmUp:
		l.WarmUpSteps, l.warmUpTime = l.Count, l.warmUpTime+s.Duration()
	case model.Steady:
		l.steadyFrom = cmp.Or(l.steadyFrom, s.Start)
		l.Steady.Add(s.Duration())
		l.Usage.Add(&s.Usage)
		l.Gaps.add(s)
	}
}

// Mean returns the mean duration of the steady steps.
func (l *Loop) Mean() int64 { return l.PerStep(l.Steady.Sum) }

// PerStep divides a sum over the steady steps by their number.
func (l *Loop) PerStep(sum int64) int64 { return sum / int64(max(l.Steady.Count, 1)) }

// Length returns all the time that u divides.
func Length(u *model.Usage) int64 { return u.Busy + u.IdleTime() + u.Idle[model.Untraced] }

// Together returns the first of some processes' loops with the steady steps of them all, and with the
// highest count of steps and the longest warm-up of any.
func Together(loops []*Loop) *Loop {
	all := *loops[0]
	all.Steady, all.Usage = Distribution{}, model.Usage{}
	for _, l := range loops {
		all.Steady.Merge(&l.Steady)
		all.Usage.Add(&l.Usage)
		all.Count, all.WarmUp, all.WarmUpSteps = max(all.Count, l.Count), max(all.WarmUp, l.WarmUp), max(all.WarmUpSteps, l.WarmUpSteps)
	}
	return &all
}

// Timelines returns every process that has had GPU work, in the order of their first stretches.
func (all *Loops) Timelines() []*Timeline { return all.timelines }

// Sorted returns the loops that have a steady step. Each process's main loop comes before the other loops.
// The main loops of a job's ranks are in the order of the ranks; otherwise the most time comes first.
func (all *Loops) Sorted() []*Loop {
	var main, others []*Loop
	for _, t := range all.timelines {
		first := t.Main()
		for _, l := range t.Loops {
			switch {
			case l == nil || l.Steady.Count == 0:
			case l == first:
				l.WarmUp, main = l.steadyFrom-min(t.Process.Start, l.Start), append(main, l)
			default:
				l.WarmUp, others = l.steadyFrom-l.Start, append(others, l)
			}
		}
	}
	if all.Narrowed {
		for _, l := range slices.Concat(main, others) {
			l.WarmUp = l.warmUpTime
		}
	}
	mostTime := func(a, b *Loop) int { return cmp.Compare(b.Steady.Sum, a.Steady.Sum) }
	slices.SortStableFunc(others, mostTime)
	slices.SortStableFunc(main, mostTime)
	if len(main) > 0 && main[0].Process.Place.Ranked {
		slices.SortStableFunc(main, func(a, b *Loop) int { return cmp.Compare(rankOrder(a.Process), rankOrder(b.Process)) })
	}
	return append(main, others...)
}

// Main returns the run's main loop as each process ran it: the first loop of [Loops.Sorted], and the
// main loops of other processes that are like it, such as those of the other ranks.
func (all *Loops) Main() []*Loop {
	sorted := all.Sorted()
	if len(sorted) == 0 {
		return nil
	}
	first := sorted[0]
	return slices.DeleteFunc(sorted, func(l *Loop) bool { return !l.isLike(first) || all.byProcess[l.Process].Main() != l })
}

// isLike reports whether two processes' main loops are taken for the same loop. Those of ranks always are.
func (l *Loop) isLike(other *Loop) bool {
	a, b := l.Process, other.Process
	if a.Place.Ranked || b.Place.Ranked {
		return a.Place.Ranked == b.Place.Ranked
	}
	return a.Executable == b.Executable && l.Range == other.Range && l.Launches == other.Launches
}

// rankOrder puts a process without a rank after all ranks.
func rankOrder(p *model.Process) uint {
	if p.Place.Ranked {
		return uint(p.Place.Rank)
	}
	return ^uint(0)
}

// Main returns the loop whose steady steps took the most time at their usual pace, leaving out loops that only prepare
// for another. It returns nil if no loop has a steady step.
func (t *Timeline) Main() (main *Loop) {
	for _, l := range t.Loops {
		if l == nil || l.Steady.Count == 0 || t.Prepares(l) {
			continue
		}
		if main == nil || l.weight() > main.weight() {
			main = l
		}
	}
	return main
}

func (l *Loop) weight() int64 { return int64(l.Steady.Count) * l.Steady.Median() }

// Prepares reports whether l only prepares for a later loop of the process.
func (t *Timeline) Prepares(l *Loop) bool { return slices.ContainsFunc(t.Loops, l.preparesFor) }

// preparesFor reports whether l ended before another loop began, and is either much simpler than that loop, or
// has a single steady step where that has several. Loading weights, timing an autotuner's candidates and a
// program's own warm-up look like that, and may take longer than a short run's real steps. So does a loop that the other replaces.
func (l *Loop) preparesFor(later *Loop) bool {
	const simple = 8 // launches
	switch {
	case later == nil || later.Steady.Count == 0:
		return false
	case later.Replaces != nil && later.Replaces.Number == l.Number:
		return true
	case l.End > later.Start:
		return false
	}
	return l.Launches < simple && later.Launches >= 4*l.Launches || l.Steady.Count == 1 && later.Steady.Count > 2
}
