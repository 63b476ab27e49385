package text

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpuspan/gpuspan/internal/analysis/diff"
	"github.com/gpuspan/gpuspan/internal/display"
)

// Tables returns the tables that have anything in them, each cut to most rows, and sentences on what they leave
// out. A program's own text is only in the last cell of a row.
func (d *Diff) Tables(most int) (tables []Table, notes []string) {
	if d.Refused() {
		return nil, nil
	}
	if d.Steps != nil {
		tables, notes = append(tables, d.stepsTable()), d.hiccupNotes()
	}
	tables = append(tables, d.changedLinesTable(most))
	changes, note := d.changeTables(most)
	if len(d.PerStep) > 0 {
		var parts []Table
		parts, note = d.partTables(most)
		tables = append(tables, parts...)
	}
	return slices.DeleteFunc(append(tables, changes...), func(t Table) bool { return len(t.Rows) == 0 }), append(notes, note)
}

func (d *Diff) stepsTable() Table {
	a, b := &d.Steps.A, &d.Steps.B
	t := Table{
		Title:   fmt.Sprintf("Steady steps: %s in A, %s in B", display.Count(a.Timed), display.Count(b.Timed)),
		Columns: []string{"A", "B", "change", "spread", "verdict", "figure"},
	}
	if max(a.Processes, b.Processes) > 1 {
		t.Title += ", of the slowest process"
	}
	if b.Processes > 1 && b.Rank != nil {
		t.Title += fmt.Sprintf(" (rank %d in B)", *b.Rank)
	}
	judged := func(c *diff.Change, label string) {
		t.Rows = append(t.Rows, []string{display.Duration(c.A), display.Duration(c.B), percentCell(c), spreadCell(c), verdictCell(c), label})
	}
	told := func(a, b, label string) { t.Rows = append(t.Rows, []string{a, b, "", "", "", label}) }
	step, tail, throughput := d.Find(diff.Step), d.Find(diff.StepTail), d.Find(diff.Throughput)
	judged(step, "mean")
	if tail != nil {
		judged(tail, fmt.Sprint("p", tail.Percentile))
	}
	if throughput != nil && (!step.Decides || throughput.Verdict != step.Verdict || throughput.Percent != step.Percent) {
		judged(throughput, "mean, with compilations and interruptions")
	}
	if a.Recompilations+b.Recompilations > 0 {
		told(totalCell(a.Recompilations, a.RecompilationTime), totalCell(b.Recompilations, b.RecompilationTime), "repeated compilations: total (number)")
	}
	if a.Interruptions+b.Interruptions > 0 {
		told(totalCell(a.Interruptions, a.InterruptionTime), totalCell(b.Interruptions, b.InterruptionTime), "interruptions: total (number)")
	}
	told(warmUpCell(a), warmUpCell(b), "warm-up, which never fails")
	return t
}

func totalCell(count uint64, ns int64) string {
	if count == 0 {
		return "none"
	}
	return fmt.Sprintf("%s (%s)", display.Duration(ns), display.Count(count))
}

func warmUpCell(p *diff.Pace) string {
	if p.WarmUp == nil {
		return "unknown"
	}
	return display.Duration(*p.WarmUp)
}

func (d *Diff) hiccupNotes() (notes []string) {
	for i, p := range []*diff.Pace{&d.Steps.A, &d.Steps.B} {
		if p.Hiccups > 0 {
			notes = append(notes, fmt.Sprintf("%c lost %s to hiccups, which are not judged. With them, its mean is %s.", 'A'+i, display.Duration(p.Hiccups), display.Duration(p.Mean)))
		}
	}
	return notes
}

// partTables lists what has changed within a step. Ranges overlap the other parts, so they have their own table.
func (d *Diff) partTables(most int) (tables []Table, note string) {
	columns := []string{"change", "A", "B", "calls", "name"}
	tables = []Table{{Title: "Kernels, copies and idle time, in each step", Columns: columns}, {Title: "Ranges on the host, in each step", Columns: columns}}
	var unchanged uint64
	for _, p := range d.PerStep {
		t, name, calls := &tables[0], display.Printable(p.Name), callsPerStepCell(p.CallsA)
		if callsPerStepCell(p.CallsB) != calls {
			calls += " → " + callsPerStepCell(p.CallsB)
		}
		switch p.Kind {
		case diff.Range:
			t = &tables[1]
		case diff.Idle:
			name, calls = fmt.Sprintf("idle: %s (%s)", p.Name, idleMeanings[p.Name]), "-"
		}
		switch {
		case !p.Changed:
			unchanged++
		case len(t.Rows) >= most:
			t.Omitted++
		default:
			t.Rows = append(t.Rows, []string{changeCell(p.B - p.A), timeOrNone(p.A), timeOrNone(p.B), calls, name})
		}
	}
	return tables, fmt.Sprintf("Kernels, causes of idle time and ranges with little or no change: %s.", display.Count(unchanged))
}

func callsPerStepCell(calls float64) string {
	if calls >= 10 {
		return display.Count(uint64(math.Round(calls)))
	}
	return strconv.FormatFloat(math.Round(100*calls)/100, 'f', -1, 64)
}

func timeOrNone(ns int64) string {
	if ns == 0 {
		return "none"
	}
	return display.Duration(ns)
}

func changeCell(ns int64) string {
	if ns > 0 {
		return "+" + display.Duration(ns)
	}
	return display.Duration(ns)
}

// changeTables lists the changes of kernels and ranges over the whole runs. If there are figures for each step,
// it lists only those that decide. A row whose only change is its number of calls comes after the others.
func (d *Diff) changeTables(most int) (tables []Table, note string) {
	columns := []string{"at stake", "A", "B", "change", "spread", "calls", "verdict", "name"}
	tables = []Table{{Title: "Kernels and copies", Columns: columns}, {Title: "Ranges", Columns: columns}}
	if d.Steps != nil {
		tables[0].Title, tables[1].Title = "Kernels and copies, in the whole run", "Ranges, in the whole run"
	}
	var changed, recounted []*diff.Change
	var unchanged, doubtful uint64
	for i := range d.Changes {
		c := &d.Changes[i]
		switch {
		case c.Kind == diff.Step || c.Kind == diff.StepTail || c.Kind == diff.Throughput:
		case len(d.PerStep) > 0 && (!c.Decides || c.Verdict != diff.Slower && c.Verdict != diff.Faster):
		case c.Verdict != diff.Same && c.Verdict != diff.TooFewCalls:
			changed = append(changed, c)
		case c.CountA != c.CountB:
			recounted = append(recounted, c)
		case c.Verdict == diff.Same:
			unchanged++
		default:
			doubtful++
		}
	}
	for _, c := range append(changed, recounted...) {
		t := &tables[1]
		if c.Kind == diff.Kernel || c.Kind == diff.Total {
			t = &tables[0]
		}
		if len(t.Rows) >= most && !c.Fails {
			t.Omitted++
		} else {
			t.Rows = append(t.Rows, changeCells(c))
		}
	}
	return tables, fmt.Sprintf("Within their spread: %s. Called too few times to tell: %s.", display.Count(unchanged), display.Count(doubtful))
}

func changeCells(c *diff.Change) []string {
	stake, a, b, change, spread := changeCell(c.Stake), display.Duration(c.A), display.Duration(c.B), percentCell(c), spreadCell(c)
	switch c.Verdict {
	case diff.Added:
		a, change, spread = "-", "-", "-"
	case diff.Removed:
		b, change, spread = "-", "-", "-"
	case diff.Incomplete:
		stake, a, b, change, spread = "-", "-", "-", "-", "-"
	}
	calls, name := display.Count(c.CountA), display.Printable(c.Name)
	if c.CountA != c.CountB {
		calls += " → " + display.Count(c.CountB)
	}
	switch c.Kind {
	case diff.RangeOnGPU:
		name += " (GPU busy)"
	case diff.RangeTail:
		name += fmt.Sprintf(" (p%v)", c.Percentile)
	case diff.RangeTailOnGPU:
		name += fmt.Sprintf(" (GPU busy, p%v)", c.Percentile)
	}
	return []string{stake, a, b, change, spread, calls, verdictCell(c), name}
}

func percentCell(c *diff.Change) string { return fmt.Sprintf("%+.1f%%", c.Percent) }
func spreadCell(c *diff.Change) string  { return fmt.Sprintf("±%.1f%%", c.Spread) }

func verdictCell(c *diff.Change) string {
	switch {
	case c.Fails:
		return "FAILS"
	case c.Verdict == diff.Same && c.Percentile > 0 && math.Abs(c.Percent) > c.Spread:
		return "may be noise"
	}
	return c.Verdict
}
