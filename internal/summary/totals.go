// Package summary adds up a run, and puts it into a few lines for the terminal.
package summary

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// maxRows bounds the [naming.Weight] of each table, for programs in which no name is like another.
// From half of it on, new ranges give way to their patterns.
const maxRows = 1 << 13

const otherRow = "(other names)"

// Totals counts everything in the traces, whether or not they are delivered.
// The zero value is ready to use.
type Totals struct {
	ranges                   table
	work                     table // by short name
	stalls, failures         table
	recentRanges, recentWork recentRows
	patterns                 naming.Patterns
	devices
	last LastActivity

	command  *model.Process
	duration int64
}

// A Row is the sum of the ranges, or the GPU work, with one name.
type Row struct {
	Name        string
	Count       uint64
	Time, OnGPU int64
}

type table struct {
	rows   map[string]*Row
	weight int // of their names
}

// Add counts a trace.
func (t *Totals) Add(trace *model.Trace) {
	if root := trace.Root; root.Kind == model.ProcessSpan {
		t.command, t.duration = trace.Process, root.End-root.Start // the command's comes last
		return
	}
	t.last.Add(trace)
	t.addRange(trace.Root)
}

func (t *Totals) addRange(r *model.Range) {
	if r.IsRange() && r.Source != naming.Compiler { // whose nested passes would fill the table
		name := r.Name
		if t.ranges.weight >= maxRows/2 && t.ranges.rows[name] == nil {
			name = t.patterns.Of(r.Label)
		}
		t.recentRanges.row(&t.ranges, name).add(r.End-r.Start, Busy(r))
	}
	for _, s := range r.Stalls {
		t.stalls.row(s.Kind.String()).add(s.Duration(), 0)
	}
	for _, l := range r.Launches {
		for i := range l.Work {
			w := &l.Work[i]
			t.recentWork.row(&t.work, w.Name()).add(w.End-w.Start, w.End-w.Start)
		}
	}
	for i := range r.Marks {
		if f := r.Marks[i].Failure; f != nil {
			t.failures.row(f.String()).add(0, 0)
		}
	}
	for _, child := range r.Ranges {
		t.addRange(child)
	}
}

// Busy returns the busy time that every output shows for a range. That is 0 if some of the range's
// GPU work was not captured, since a part would be taken for the whole.
func Busy(r *model.Range) int64 {
	if r.Untraced {
		return 0
	}
	return r.Busy
}

func (r *Row) add(time, onGPU int64) {
	r.Count++
	r.Time += time
	r.OnGPU += onGPU
}

type recentRows struct{ memo.Cache[string, *Row] }

func (r *recentRows) row(t *table, name string) *Row {
	return r.Get(memo.Text(name), name, func() *Row { return t.row(name) })
}

func (t *table) row(name string) *Row {
	if t.rows == nil {
		t.rows = map[string]*Row{}
	}
	row := t.rows[name]
	if row == nil && t.weight >= maxRows {
		name, row = otherRow, t.rows[otherRow]
	}
	if row == nil {
		row = &Row{Name: strings.Clone(name)} // it may be part of a long message
		t.rows[row.Name], t.weight = row, t.weight+naming.Weight(name)
	}
	return row
}

// bySeries merges the rows of each long series of names, as the report does.
func (t table) bySeries() (merged table) {
	var patterns naming.Patterns
	names := map[string]int{}
	for name := range t.rows {
		names[patterns.Of(naming.Label{Name: name})]++
	}
	for name, r := range t.rows {
		if pattern := patterns.Of(naming.Label{Name: name}); names[pattern] >= naming.MinSeries {
			name = pattern
		}
		sum := merged.row(name)
		sum.Count, sum.Time, sum.OnGPU = sum.Count+r.Count, sum.Time+r.Time, sum.OnGPU+r.OnGPU
	}
	return merged
}

// sorted puts the most time first.
func (t table) sorted() []*Row {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	})
}
