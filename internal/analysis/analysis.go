// Package analysis explains recordings: why a GPU was idle, what looks wrong, and what changed between
// two runs. docs/reports.md has the rules. Its memory does not grow with a run's length.
//
// Each kind of finding has a file of its own, named finding_KIND.go, and a line in findings.go.
package analysis

import (
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// An Analysis takes finished traces, and is a [model.Observer] of the same runs.
type Analysis struct {
	tables stats.Tables
	totals stats.Devices
	loops  stats.Loops

	rows        []rowState // by [stats.RangeRow.Index]
	series      map[seriesKey]*series
	usages      []usage // of the ranges that the walk is in, from the root
	latestBrief string

	processes map[*model.Process]*process
	latest    *process
	compilers int // how many processes have compiled with XLA
	sweep
}

// New returns an Analysis that has seen nothing.
func New() *Analysis { return &Analysis{tables: stats.Tables{Detailed: true}} }

// A rowState is what the analysis keeps for each name of a range.
type rowState struct {
	waits   bool     // such ranges are there to wait for other processes
	process *process // the latest in which one was a step
	series  *series  // of that process
}

// A usage is what went on in a subtree.
type usage struct {
	waited       int64 // the time for which its threads waited for the GPU or for other processes
	communicated int64 // the GPU time of its collectives
	loaded       bool  // it loaded code
	incomplete   bool
}

func (u *usage) add(other usage) {
	u.waited += other.waited
	u.communicated += other.communicated
	u.loaded = u.loaded || other.loaded
	u.incomplete = u.incomplete || other.incomplete
}

// Add counts a trace.
func (a *Analysis) Add(t *model.Trace) {
	if t.Root.Kind == model.ProcessSpan {
		return
	}
	p := a.process(t.Process)
	var outermost *model.Range // of the ranges that the walk is in and that have a row
	a.usages = append(a.usages[:0], usage{})
	innermost := func() *usage { return &a.usages[len(a.usages)-1] }
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			a.usages = append(a.usages, usage{incomplete: r.Incomplete})
			if outermost == nil && a.tables.Counts(r) {
				outermost = r
			}
		},
		Mark:   func(_ *model.Range, m *model.Mark) { a.tables.AddMark(m) },
		Stall:  func(_ *model.Range, s *model.Stall) { a.addStall(p, s, outermost, innermost()) },
		Launch: func(_ *model.Range, l *model.Launch) { a.addLaunch(l, innermost()) },
		Leave: func(r *model.Range) {
			if r == outermost {
				outermost = nil
			}
			u := innermost()
			a.addRange(p, r, outermost, u)
			a.usages = a.usages[:len(a.usages)-1]
			innermost().add(*u)
		},
	})
}

// Stepped implements [model.StepObserver].
func (a *Analysis) Stepped(p *model.Process, s *model.Stretch) { a.loops.Stepped(p, s) }

func (a *Analysis) addLaunch(l *model.Launch, u *usage) {
	for i := range l.Work {
		w := &l.Work[i]
		v := a.tables.AddWork(w)
		if v.Class == stats.Communication {
			u.communicated += w.End - w.Start
		}
	}
}

func (a *Analysis) addStall(p *process, s *model.Stall, outermost *model.Range, u *usage) {
	a.tables.AddStall(s)
	if s.Kind.Waits() {
		u.waited += s.Duration()
	} else {
		u.loaded = true
	}
	a.noteActivity(activity{process: p, start: p.Date(s.Time), end: p.Date(s.Returned), name: s.Kind.String()}, outermost)
}

// addRange counts r, whose subtree has been counted in u.
func (a *Analysis) addRange(p *process, r, outermost *model.Range, u *usage) {
	row := a.tables.AddRange(r, u.incomplete)
	if row == nil {
		return
	}
	if r.Source == naming.Compiler && !p.compiles {
		p.compiles = true
		a.compilers++
	}
	if row.Index == len(a.rows) {
		a.rows = append(a.rows, rowState{waits: naming.IsWait(row.Name)})
	}
	if a.rows[row.Index].waits {
		u.waited = r.End - r.Start
	} else {
		a.addStep(p, row, r, u)
	}
	a.noteActivity(activity{process: p, start: p.Date(r.Start), end: p.Date(r.End), name: row.Name}, outermost)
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
