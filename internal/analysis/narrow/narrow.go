// Package narrow passes on only a part of a run: a stretch of time, the subtrees of the ranges with one
// name, or both. It stands between a replay and its subscribers, so every table, the steps, the findings
// and the page are narrowed alike.
package narrow

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Follower takes the traces and the stretches that are in scope.
type Follower interface {
	Add(*model.Trace)
	model.StepObserver
}

// A Filter subscribes to a replay in place of an analysis and other followers.
type Filter struct {
	scope     *analysis.Scope
	analysis  *analysis.Analysis
	followers []Follower // the analysis first

	commands  map[*model.Process]bool // of the runs
	processes map[*model.Process]*process

	patterns naming.Patterns
	found    bool             // some range has the scope's name
	names    map[string]int64 // until then, the time of the ranges with each pattern
	weight   int              // of those names
}

// New narrows a, which must have seen nothing, and the other followers.
func New(scope analysis.Scope, a *analysis.Analysis, others ...Follower) *Filter {
	a.NarrowTo(&scope)
	return &Filter{
		scope: &scope, analysis: a, followers: append([]Follower{a}, others...),
		commands: map[*model.Process]bool{}, processes: map[*model.Process]*process{}, names: map[string]int64{},
	}
}

// Missed reports whether no range had the scope's name. It then returns the patterns of the ranges that
// there were, with the most time first.
func (f *Filter) Missed() (names []string, missed bool) {
	if f.found {
		return nil, false
	}
	return slices.SortedFunc(maps.Keys(f.names), func(a, b string) int { return cmp.Or(cmp.Compare(f.names[b], f.names[a]), cmp.Compare(a, b)) }), true
}

// matches reports whether the scope names r.
func (f *Filter) matches(r *model.Range) bool {
	if !r.IsRange() {
		return false
	}
	pattern := f.patterns.Of(r.Label)
	if r.Name == f.scope.Range || pattern == f.scope.Range {
		f.found = true
		return true
	}
	_, known := f.names[pattern]
	switch {
	case f.found:
	case known:
		f.names[pattern] += r.End - r.Start
	case f.weight < stats.MaxRows:
		f.names[strings.Clone(pattern)], f.weight = r.End-r.Start, f.weight+naming.Weight(pattern)
	}
	return false
}

// Dated learns of a run.
func (f *Filter) Dated(command *model.Process) { f.commands[command] = true }

func (f *Filter) process(from *model.Process) *process {
	p := f.processes[from]
	if p == nil {
		origin := from.Job.Time
		for command := range f.commands {
			origin = min(origin, command.Date(command.Job.Time)-from.Date(0))
		}
		p = &process{Process: from, origin: origin, window: interval.Interval{Start: math.MinInt64, End: math.MaxInt64}}
		if f.scope.From > 0 {
			p.window.Start = origin + f.scope.From
		}
		if f.scope.To > 0 {
			p.window.End = origin + f.scope.To
		}
		p.onHost, f.processes[from] = p.window, p
	}
	return p
}

// Add takes a trace.
func (f *Filter) Add(t *model.Trace) {
	p := f.process(t.Process)
	if t.Root.Kind == model.ProcessSpan {
		f.release(p, math.MaxInt64)
		f.analysis.Reached(t.Process, math.MaxInt64)
		f.pass(t)
		f.processes[t.Process] = &process{Process: p.Process, origin: p.origin, window: p.window, onHost: p.onHost} // frees its queues
		return
	}
	p.untraced.remove(t.Root)
	f.addSubtrees(p, t)
	f.release(p, p.untraced.earliest())
}

func (f *Filter) pass(t *model.Trace) {
	for _, follower := range f.followers {
		follower.Add(t)
	}
}

// Ran implements [model.Observer]. Which range some work is in is known only from its trace, so with a
// range in scope the analysis hears of the work then.
func (f *Filter) Ran(from *model.Process, l *model.Launch, w *model.Work) {
	p := f.process(from)
	p.untraced.add(l.Time, 1)
	all := &f.scope.Work
	all.Start, all.End = min(cmp.Or(all.Start, math.MaxInt64), w.Start-p.origin), max(all.End, w.End-p.origin)
	part, ok := cut(w.Start, w.End, p.window)
	if !ok {
		return
	}
	p.allWork.add(part, struct{}{})
	if f.scope.Range == "" {
		inside := *w
		inside.Start, inside.End = part.Start, part.End
		f.analysis.Ran(from, l, &inside)
	}
}

// Stalled implements [model.Observer].
func (*Filter) Stalled(*model.Process, *model.Stall, *model.Range) {}

// Reached implements [model.Observer].
func (f *Filter) Reached(from *model.Process, gpu int64) {
	if gpu == math.MaxInt64 {
		return // Add says so, after the process's last traces
	}
	p := f.process(from)
	p.untraced.giveUpBefore(gpu - maxHold)
	f.release(p, p.untraced.earliest())
	f.analysis.Reached(from, min(gpu, p.untraced.earliest()))
}

// Switched implements [model.Observer].
func (f *Filter) Switched(p *model.Process, at int64, on bool) { f.analysis.Switched(p, at, on) }

// Interrupted says that command's recording has a hole after the given time since 1970.
func (f *Filter) Interrupted(command *model.Process, at int64) { f.analysis.Interrupted(command, at) }

// cut returns the part of a time that is within a window, and whether there is one. An instant is within
// a window from its start up to its end.
func cut(start, end int64, window interval.Interval) (interval.Interval, bool) {
	part := interval.Interval{Start: max(start, window.Start), End: min(end, window.End)}
	return part, part.Start < part.End || start == end && window.Start <= start && start < window.End
}

// TurnEnded says that other recordings follow, which are read from their beginnings.
func (f *Filter) TurnEnded(sameHost bool) { f.analysis.TurnEnded(sameHost) }
