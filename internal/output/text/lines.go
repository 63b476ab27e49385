package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file words the code behind findings, and the tables of time by line and by function.

const (
	noLine         = "(no line)"
	estimateLegend = " (~ marks an estimate)"
)

// pathsOf returns paths that know every file in the findings' stacks and in the rows.
func pathsOf(findings []analysis.Finding, rows []analysis.LineRow) *display.Paths {
	paths := new(display.Paths)
	for _, f := range findings {
		for _, c := range f.Culprits() {
			for _, frame := range c.Stack.Frames {
				paths.Add(frame.File)
			}
		}
	}
	for _, row := range rows {
		paths.Add(row.Of.File)
	}
	return paths
}

// Culprits words the lines that a finding names, printably and without their source.
func (r *Report) Culprits(f analysis.Finding) []string {
	return describeCulprits(&f, r.shortPaths(), nil)
}

func (r *Report) shortPaths() *display.Paths {
	if r.paths == nil {
		r.paths = pathsOf(r.Findings, r.Lines)
	}
	return r.paths
}

func describeCulprits(f *analysis.Finding, paths *display.Paths, source *sources) (lines []string) {
	for _, c := range f.Culprits() {
		lines = append(lines, c.Describe(paths, source.line(model.SiteOf(c.Stack))))
	}
	return lines
}

// indented puts each line on one of its own, as it is.
func indented(indent string, lines []string) (text string) {
	for _, line := range lines {
		text += indent + line + "\n"
	}
	return text
}

// atSite returns a clause such as " at train.py:88", which begins with the given words. It is empty without a stack.
// Such a clause stands alone, so it has the whole path.
func atSite(words string, stack *event.Stack) string {
	site := model.SiteOf(stack)
	if !site.Known() {
		return ""
	}
	return words + display.Cut(display.Printable(site.String()), 4*lineWidth) + display.InLibrary(site.Frame)
}

// codeTables leaves out the table of functions if it would say nothing that the table of lines does not.
func (r *Report) codeTables(code *analysis.Code, suffix string, most int, source *sources) []Table {
	paths := r.shortPaths()
	tables := []Table{codeTable("Lines of code"+suffix, "line", code.Lines, most, func(row *analysis.LineRow) string {
		return analysis.DescribeSite(row.Of, row.After, paths, source.line(row.Of))
	})}
	functions := slices.DeleteFunc(slices.Clone(code.Functions), func(row analysis.LineRow) bool { return !row.Of.Own || row.After })
	if len(functions) > 1 && len(code.Functions) < len(code.Lines) {
		tables = append(tables, codeTable("Functions"+suffix, "function", code.Functions, 1+(most-1)/2, func(row *analysis.LineRow) string {
			name := display.Function(cmp.Or(row.Function, "(unknown)")) + ", in " + paths.Place(row.Of.Frame, false)
			return onlyIf(row.After, "after a call from ") + name
		}))
	}
	return tables
}

func codeTable(title, heading string, rows []analysis.LineRow, most int, name func(*analysis.LineRow) string) Table {
	timesOf := func(row *analysis.LineRow) *analysis.LineTimes { return cmp.Or(row.PerStep, &row.LineTimes) }
	shown := rows[:min(len(rows), most)]
	hasAllocations := slices.ContainsFunc(shown, func(row analysis.LineRow) bool { return timesOf(&row).Allocating > 0 })
	hasLoads := slices.ContainsFunc(shown, func(row analysis.LineRow) bool { return timesOf(&row).Loading > 0 })
	columns := "GPU time, GPU idle, cause, waits, " + onlyIf(hasAllocations, "allocations, ") + onlyIf(hasLoads, "loads, ") + heading
	t := tableOf(title, columns, rows, most, func(row *analysis.LineRow) []string {
		times := timesOf(row)
		idle := analysis.Split{Idle: times.IdleByCause}
		cells := []string{roughly(times.Estimated > 0, times.GPUTime), roughly(times.IdleEstimated > 0, idleOf(&idle)), mainCause(&idle), durationOrDash(times.Waiting)}
		if hasAllocations {
			cells = append(cells, durationOrDash(times.Allocating))
		}
		if hasLoads {
			cells = append(cells, durationOrDash(times.Loading))
		}
		if !row.Of.Known() {
			return append(cells, noLine)
		}
		return append(cells, name(row))
	})
	if slices.ContainsFunc(t.Rows, func(cells []string) bool { return strings.HasPrefix(cells[0], "~") || strings.HasPrefix(cells[1], "~") }) {
		t.Title += estimateLegend
	}
	return t
}

func roughly(estimated bool, ns int64) string {
	return onlyIf(estimated, "~") + durationOrDash(ns)
}

// writeCode writes a row for each time that a line or a function has.
func writeCode(out csvWriter, prefix string, code *analysis.Code) {
	for i, rows := range [][]analysis.LineRow{code.Lines, code.Functions} {
		for _, row := range rows {
			table, name := prefix+"line", row.Site
			if i == 1 {
				table = prefix + "function"
			}
			if i == 1 || row.Of.Line == 0 {
				name += display.InFunction(row.Of.Frame)
			}
			name = onlyIf(row.After, "after ") + cmp.Or(name, noLine) + onlyIf(row.Library, display.InLibrary(row.Of.Frame))
			times, column := &row.LineTimes, columnTotal
			if row.PerStep != nil {
				times, column = row.PerStep, columnStepTime
			}
			write := func(detail string, ns int64) {
				if ns != 0 {
					out.row(table, name, detail, csvRow{column: ns})
				}
			}
			write("gpu", times.GPUTime-times.Estimated)
			write("gpu estimated", times.Estimated)
			write("wait", times.Waiting)
			write("allocation", times.Allocating)
			write("load", times.Loading)
			for cause := range model.Untraced {
				sampled := cause == model.IdleHost && times.IdleEstimated > 0
				write("idle "+cause.String()+onlyIf(sampled, " estimated"), times.IdleByCause[cause.String()])
			}
		}
	}
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
