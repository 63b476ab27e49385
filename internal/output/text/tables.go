package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Table is part of a report, in words and rounded numbers. Its text is printable.
type Table struct {
	Title   string
	Columns []string // the last is of names, and the others are of numbers
	Rows    [][]string
	Of      []any // for each row, a pointer to what it was made from
	Omitted int
	Notes   []string // paragraphs for below the table
}

// tableOf makes a table of the first few items. Its columns are separated by commas.
func tableOf[T any](title, columns string, items []T, most int, row func(*T) []string) Table {
	t := Table{Title: title, Columns: strings.Split(columns, ", "), Omitted: max(len(items)-most, 0)}
	for i := range len(items) - t.Omitted {
		cells := row(&items[i])
		cells[len(cells)-1] = display.Printable(cells[len(cells)-1])
		t.Rows, t.Of = append(t.Rows, cells), append(t.Of, &items[i])
	}
	return t
}

// Tables returns the report's tables that have anything in them, each cut to most rows.
func (r *Report) Tables(most int) []Table { return r.tables(most, nil) }

func (r *Report) tables(most int, source *sources) (tables []Table) {
	s := r.Steady
	if s == nil {
		devices := r.deviceTable(most)
		if r.Scope != nil && r.Scope.Range != "" {
			devices = r.busyTable("GPUs' busy time", most)
		}
		tables = slices.Concat([]Table{r.processTable(most), devices}, r.codeTables(&r.Code, "", most, source), r.wholeTables("", most), []Table{r.gapTable("Longest idle gaps", r.Gaps, most)})
	} else {
		var inSteps, outside []Table
		if s.Count > 0 {
			inSteps = append(r.codeTables(&s.Code, ", per steady step", most, source), stepTables(s, most)...)
			outside = outsideTables(&s.Outside, 1+(most-1)/3)
		} else {
			inSteps = append(r.codeTables(&r.Code, ", in the whole run", most, source), r.wholeTables(", in the whole run", most)...)
		}
		tables = slices.Concat(r.rankTables(most), []Table{r.loopTable(most)}, inSteps, []Table{r.gapTable("Longest idle gaps in steady steps", s.Gaps, most)}, outside, []Table{r.busyTable("GPUs' busy time, in steps and outside them", most)})
	}
	kernels := slices.IndexFunc(tables, func(t Table) bool { return strings.HasPrefix(t.Title, "Kernels and copies") })
	tables = slices.Insert(tables, kernels+1, r.counterTables(most)...)
	tables = append(tables, r.memoryTables(most, source)...)
	tables = append(tables, tableOf("Failed CUDA calls", "count, error", r.Failures, most, func(f *stats.Failure) []string {
		text := f.Error
		if f.Stack != nil {
			text += ", last at " + r.shortPaths().Place(model.SiteOf(f.Stack).Frame, false)
		}
		return []string{display.Count(f.Count), text}
	}))
	return slices.DeleteFunc(tables, func(t Table) bool { return len(t.Rows) == 0 })
}

func (r *Report) wholeTables(suffix string, most int) []Table {
	table := func(title string, rows []stats.Row, extra string, cell func(*stats.Row) string) Table {
		return tableOf(title+suffix, "total, "+extra+", count, p50, p90, p99, max, name", rows, most, func(row *stats.Row) []string {
			return callCells(row, display.Duration(row.Total), cell(row), display.Count(row.Count))
		})
	}
	return []Table{
		table("Kernels and copies", r.Kernels, "share", func(row *stats.Row) string { return display.Share(row.Total, r.GPUTime) }),
		kindTable(suffix, r.Kinds), launchTable(r.Kernels, most), copyTable(suffix, r.Kernels, 0, most),
		table("Ranges", r.Ranges, "GPU busy", func(row *stats.Row) string { return durationOrDash(row.Busy) }),
		table("Host threads held up", r.Stalls, "mean", func(row *stats.Row) string { return display.Duration(row.Mean) }),
	}
}

func stepTables(s *analysis.Steady, most int) []Table {
	var gpuTime int64
	var kernels []stats.Row
	for _, row := range s.Kernels {
		gpuTime, kernels = gpuTime+row.Total, append(kernels, row.Row)
	}
	table := func(title string, rows []analysis.StepRow, extra string, cell func(*analysis.StepRow) string) Table {
		return tableOf(title+", per steady step", "time, "+extra+", count, p50, p90, p99, max, name", rows, most, func(row *analysis.StepRow) []string {
			return callCells(&row.Row, display.Duration(row.PerStep), cell(row), countPerStep(row))
		})
	}
	return []Table{
		table("Kernels and copies", s.Kernels, "share", func(row *analysis.StepRow) string { return display.Share(row.Total, gpuTime) }),
		kindTable(", per steady step", s.Kinds), launchTable(kernels, most), copyTable(", per steady step", kernels, s.Count, most),
		table("Ranges", s.Ranges, "GPU busy", func(row *analysis.StepRow) string { return durationOrDash(row.BusyPerStep) }),
		table("Host threads held up", s.Stalls, "mean", func(row *analysis.StepRow) string { return display.Duration(row.Mean) }),
	}
}

// callCells puts the times of single calls, and the name, after the given cells.
func callCells(row *stats.Row, cells ...string) []string {
	return append(cells, display.Duration(row.P50), display.Duration(row.P90), display.Duration(row.P99), display.Duration(row.Max), row.Name)
}

func outsideTables(o *analysis.OutsideRows, most int) []Table {
	table := func(title string, rows []analysis.OutsideRow) Table {
		return tableOf(title+", outside the steady steps", "total, count, only in, name", rows, most, func(row *analysis.OutsideRow) []string {
			when := "-"
			if row.WarmUpOnly {
				when = "warm-up"
			}
			return []string{display.Duration(row.Total), display.Count(row.Count), when, row.Name}
		})
	}
	return []Table{table("Kernels and copies", o.Kernels), table("Ranges", o.Ranges), table("Host threads held up", o.Stalls)}
}

// loopTable is empty if the answer says all that it would.
func (r *Report) loopTable(most int) Table {
	if len(r.Steps) < 2 {
		return Table{}
	}
	// A job's ranks all get a row, but a process's further loops seldom matter.
	main := len(slices.DeleteFunc(slices.Clone(r.Steps), func(l analysis.Loop) bool { return !l.Main }))
	most = min(most, main+1+most/5)
	return tableOf("Loops, per steady step", "steps, mean, p50, p99, GPU busy, idle, main cause, loop", r.Steps, most, func(l *analysis.Loop) []string {
		name := fmt.Sprintf("%d %s, from %s", l.Launches, display.Agreeing(uint64(l.Launches), "launch", "launches"), seconds(l.Start))
		if l.Range != "" {
			name = `"` + display.Label(l.Range) + `", ` + name
		}
		if len(r.Processes) > 1 {
			name = l.Process + ": " + name
		}
		ns := display.Duration
		return []string{display.Count(l.Count), ns(l.Mean), ns(l.P50), ns(l.P99), ns(l.Busy), ns(idleOf(&l.Split)), mainCause(&l.Split), name}
	})
}

// processTable is empty if the answer says all that it would.
func (r *Report) processTable(most int) Table {
	if len(r.Processes) < 2 {
		return Table{}
	}
	return tableOf("Processes, from their first GPU work to their last", "time, GPU busy, idle, main cause, process", r.Processes, most, func(p *analysis.Process) []string {
		return []string{display.Duration(p.Span), display.Duration(p.Busy), display.Duration(idleOf(&p.Split)), mainCause(&p.Split), p.Name}
	})
}

func mainCause(s *analysis.Split) string {
	name, most := "-", int64(0)
	for cause := range model.Untraced {
		if s.Idle[cause.String()] > most {
			name, most = cause.String(), s.Idle[cause.String()]
		}
	}
	return name
}

func (r *Report) deviceTable(most int) Table {
	return tableOf("GPUs, from their first work to their last", "time, compute, communication, copy, idle, device", r.Devices, most, func(d *analysis.Device) []string {
		part := func(t int64) string { return display.Share(t, d.Span) }
		return []string{display.Duration(d.Span), part(d.Compute), part(d.Communication), part(d.Copy), display.Share(d.Idle, d.Span), deviceLabel(d)}
	})
}

// busyTable has no idle time, which over a whole run says more of its warm-up than of its steps.
func (r *Report) busyTable(title string, most int) Table {
	return tableOf(title, "busy, compute, communication, copy, device", r.Devices, most, func(d *analysis.Device) []string {
		part := func(t int64) string { return display.Share(t, d.Span-d.Idle) }
		return []string{display.Duration(d.Span - d.Idle), part(d.Compute), part(d.Communication), part(d.Copy), deviceLabel(d)}
	})
}

func deviceLabel(d *analysis.Device) string {
	return fmt.Sprintf("%s (%s)", d.Name, cmp.Or(d.Model, "unknown model"))
}

func (r *Report) gapTable(title string, gaps []analysis.Gap, most int) Table {
	columns := "idle, at, cause, what the host was doing"
	if r.Steady != nil {
		columns = "idle, at, step, cause, what the host was doing"
	}
	return tableOf(title, columns, gaps, most, func(g *analysis.Gap) []string {
		cells := []string{display.Duration(g.Duration), seconds(g.Start)}
		if g.Step != nil {
			cells = append(cells, strconv.FormatUint(*g.Step, 10))
		}
		return append(cells, cmp.Or(g.Cause, "-"), r.describe(g))
	})
}

func (r *Report) describe(g *analysis.Gap) string {
	text := "before " + g.Next
	if g.During != "" {
		text = g.During + ", " + text
	}
	code := g.State
	if g.Of.Known() {
		code = strings.TrimSpace(code + onlyIf(code != "" && !g.After, " at") + " " + r.shortPaths().Place(g.Of.Frame, g.After))
	}
	if code != "" {
		text = code + ", " + text
	}
	if len(r.Devices) > 1 || len(r.Runs) > 1 || strings.HasPrefix(g.Process, "rank ") {
		text = fmt.Sprintf("%s on %s: %s", g.Process, g.Device, text)
	}
	return text
}

// seconds formats a time in the run, in a form that --from and --to take.
func seconds(ns int64) string { return fmt.Sprintf("%.4f s", float64(ns)/1e9) }

// countPerStep has decimals only for what does not happen equally often in every step.
func countPerStep(row *analysis.StepRow) string {
	n := row.CountPerStep
	if n >= 99.5 || n == math.Round(n) {
		return display.Count(uint64(math.Round(n)))
	}
	return strconv.FormatFloat(n, 'f', max(1-int(math.Floor(math.Log10(n))), 2-int(math.Log10(n))), 64)
}

func durationOrDash(ns int64) string {
	if ns == 0 {
		return "-"
	}
	return display.Duration(ns)
}
