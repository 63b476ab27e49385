package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Scope is the part of a run that a report is narrowed to. The zero value is all of it.
type Scope struct {
	// From and To count from the start of the earliest run. To is 0 for the end.
	From  int64  `json:"from_ns,omitempty"`
	To    int64  `json:"to_ns,omitempty"`
	Range string `json:"range,omitempty"` // a name, or the pattern of a series

	// Whatever narrows the run keeps these up to date.
	Events Events            `json:"-"` // those in the scope
	Work   interval.Interval `json:"-"` // from the whole run's first GPU work to its last, counted like From
}

// NarrowTo says that a will get only what is in a scope. It must be called first.
func (a *Analysis) NarrowTo(scope *Scope) { a.scope, a.tables.Loops.Narrowed = scope, true }

// narrow corrects the figures of r that would otherwise be of the whole run.
func (a *Analysis) narrow(r *Result) {
	a.scope.Events.Lost = r.Events.Lost
	r.Scope, r.Events = a.scope, a.scope.Events
	if a.scope.Range == "" {
		return
	}
	// The sweep takes the time between one range and the next for a gap.
	r.Gaps = []Gap{}
	for _, t := range a.tables.Loops.Timelines() {
		for _, g := range t.Gaps {
			r.Gaps = append(r.Gaps, gapOf(t.Process, &g.Gap, r.Start))
		}
	}
	r.Gaps = longestOf(r.Gaps)
}

func longestOf(gaps []Gap) []Gap {
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Compare(b.Duration, a.Duration) })
	return gaps[:min(len(gaps), stats.KeptGaps)]
}
