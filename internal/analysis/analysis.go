// Package analysis explains runs. A [Watch] says what looks wrong, live or in a replay, and an [Analysis] adds
// the rest of a report. docs/findings.md has the rules. Its memory does not grow with a run's length.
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
	scope  *Scope // nil for the whole run
	watch  *Watch

	latestBrief string

	processes map[*model.Process]*process
	latest    *process
	sweep
}

// New returns an Analysis that has seen nothing.
func New() *Analysis {
	a := &Analysis{tables: stats.Tables{Detailed: true}}
	a.watch = NewWatch(&a.tables.Loops)
	a.watch.comparison = new(comparison)
	return a
}

// Add counts a trace.
func (a *Analysis) Add(t *model.Trace) {
	a.tables.Add(t)
	a.watch.Add(t)
	if t.Root.Kind != model.ProcessSpan {
		a.noteActivities(a.process(t.Process), t.Root, nil)
	}
}

// Stepped implements [model.StepObserver].
func (a *Analysis) Stepped(p *model.Process, s *model.Stretch) {
	a.tables.Stepped(p, s)
	a.watch.Stepped(p, s)
}

// brief returns as much of a name as a sentence shows, in a string that keeps no long message alive.
func (a *Analysis) brief(name string) string {
	name = display.Prefix(name, 256)
	if name != a.latestBrief {
		a.latestBrief = strings.Clone(name)
	}
	return a.latestBrief
}
