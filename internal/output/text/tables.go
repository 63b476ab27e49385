package text

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Table is part of a report, in words and rounded numbers. Its text is printable.
type Table struct {
	Title   string
	Columns []string // the last is of names, and the others are of numbers
	Rows    [][]string
	Targets []Target // for each row, if they are about things on a timeline
	Omitted int
}

// A Target is all that has a name, or else a stretch of time.
type Target struct {
	Name       string
	Start, End int64
}

// Tables returns the report's tables that have anything in them, each cut to most rows.
func (r *Report) Tables(most int) (tables []Table) {
	add := func(title string, n int, row func(i int) []string, columns ...string) {
		t := Table{Title: title, Columns: columns, Omitted: max(n-most, 0)}
		for i := range n - t.Omitted {
			cells := row(i)
			cells[len(cells)-1] = display.Printable(cells[len(cells)-1])
			t.Rows = append(t.Rows, cells)
		}
		if n > 0 {
			tables = append(tables, t)
		}
	}
	target := func(t Target) { tables[len(tables)-1].Targets = append(tables[len(tables)-1].Targets, t) }
	ns := display.Duration
	durations := func(title string, rows []stats.Row, extra string, cell func(*stats.Row) string) {
		add(title, len(rows), func(i int) []string {
			row := &rows[i]
			return []string{ns(row.Total), cell(row), display.Count(row.Count), ns(row.P50), ns(row.P90), ns(row.P99), ns(row.Max), row.Name}
		}, "total", extra, "count", "p50", "p90", "p99", "max", "name")
		for _, row := range rows[:min(len(rows), most)] {
			target(Target{Name: display.Printable(row.Name)})
		}
	}
	add("GPUs, from their first work to their last", len(r.Devices), func(i int) []string {
		d := &r.Devices[i]
		part := func(t int64) string { return display.Share(t, d.Span) }
		return []string{ns(d.Span), part(d.Compute), part(d.Communication), part(d.Copy), part(d.Idle), fmt.Sprintf("%s (%s)", d.Name, cmp.Or(d.Model, "unknown model"))}
	}, "time", "compute", "communication", "copy", "idle", "device")
	durations("Kernels and copies", r.Kernels, "share", func(row *stats.Row) string { return display.Share(row.Total, r.GPUTime) })
	durations("Ranges", r.Ranges, "GPU busy", busyCell)
	durations("Host threads held up", r.Stalls, "mean", meanCell)
	add("Longest idle gaps", len(r.Gaps), func(i int) []string {
		return []string{ns(r.Gaps[i].Duration), fmt.Sprintf("%.4f s", float64(r.Gaps[i].Start)/1e9), r.describe(&r.Gaps[i])}
	}, "idle", "at", "what the host was doing")
	for _, g := range r.Gaps[:min(len(r.Gaps), most)] {
		target(Target{Start: g.Start, End: g.Start + g.Duration})
	}
	add("Failed CUDA calls", len(r.Failures), func(i int) []string {
		return []string{display.Count(r.Failures[i].Count), r.Failures[i].Error}
	}, "count", "error")
	return tables
}

func (r *Report) describe(g *analysis.Gap) string {
	text := cmp.Or(g.During, "(no one range)") + ", before " + g.Next
	if len(r.Devices) > 1 || len(r.Runs) > 1 || strings.HasPrefix(g.Process, "rank ") {
		text = fmt.Sprintf("%s on %s: %s", g.Process, g.Device, text)
	}
	return text
}

func meanCell(row *stats.Row) string { return display.Duration(row.Mean) }

func busyCell(row *stats.Row) string {
	if row.Busy == 0 {
		return "-"
	}
	return display.Duration(row.Busy)
}
