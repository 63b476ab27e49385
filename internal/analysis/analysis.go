// Package analysis explains recordings: why a GPU was idle, what looks wrong, and what changed between
// two runs. docs/reports.md has the rules. Its memory does not grow with a run's length.
//
// Each kind of finding has a file of its own, named finding_KIND.go, and a line in findings.go.
package analysis

import (
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// An Analysis takes finished traces, and is a [model.Observer] of the same runs.
type Analysis struct {
	tables stats.Tables
	totals stats.Devices
	loops  stats.Loops
	watch  *Watch

	incomplete  []bool // for each range that the walk is in, whether anything below it is incomplete
	latestBrief string

	processes map[*model.Process]*process
	latest    *process
	sweep
}

// New returns an Analysis that has seen nothing.
func New() *Analysis {
	a := &Analysis{tables: stats.Tables{Detailed: true}}
	a.watch = NewWatch(&a.loops)
	return a
}

// Add counts a trace.
func (a *Analysis) Add(t *model.Trace) {
	a.watch.Add(t)
	if t.Root.Kind == model.ProcessSpan {
		return
	}
	p := a.process(t.Process)
	var outermost *model.Range // of the ranges that the walk is in and that have a row
	a.incomplete = append(a.incomplete[:0], false)
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			a.incomplete = append(a.incomplete, r.Incomplete)
			if outermost == nil && a.tables.Counts(r) {
				outermost = r
			}
		},
		Mark:   func(_ *model.Range, m *model.Mark) { a.tables.AddMark(m) },
		Stall:  func(_ *model.Range, s *model.Stall) { a.addStall(p, s, outermost) },
		Launch: func(_ *model.Range, l *model.Launch) { a.addLaunch(l) },
		Leave: func(r *model.Range) {
			if r == outermost {
				outermost = nil
			}
			depth := len(a.incomplete) - 1
			a.addRange(p, r, outermost, a.incomplete[depth])
			a.incomplete[depth-1] = a.incomplete[depth-1] || a.incomplete[depth]
			a.incomplete = a.incomplete[:depth]
		},
	})
}

// Stepped implements [model.StepObserver].
func (a *Analysis) Stepped(p *model.Process, s *model.Stretch) {
	a.loops.Stepped(p, s)
	a.watch.Stepped(p, s)
}

func (a *Analysis) addLaunch(l *model.Launch) {
	for i := range l.Work {
		a.tables.AddWork(&l.Work[i])
	}
}

func (a *Analysis) addStall(p *process, s *model.Stall, outermost *model.Range) {
	a.tables.AddStall(s)
	a.noteActivity(activity{process: p, start: p.Date(s.Time), end: p.Date(s.Returned), name: s.Kind.String()}, outermost)
}

func (a *Analysis) addRange(p *process, r, outermost *model.Range, incomplete bool) {
	row := a.tables.AddRange(r, incomplete)
	if row != nil {
		a.noteActivity(activity{process: p, start: p.Date(r.Start), end: p.Date(r.End), name: row.Name}, outermost)
	}
}

// brief returns as much of a name as a sentence shows, in a string that keeps no long message alive.
func (a *Analysis) brief(name string) string {
	name = display.Prefix(name, 256)
	if name != a.latestBrief {
		a.latestBrief = strings.Clone(name)
	}
	return a.latestBrief
}

// set stores a value in a map that may be nil.
func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
