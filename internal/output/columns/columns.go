// Package columns writes a run's steps, findings, kernels and events as tables, for gpuspan.load in Python.
//
// Each line is a JSON object with a batch of one table's rows, by column. A column is a list of integers, or
// a list of distinct values with each row's index in that list:
//
//	{"table":"events","columns":{"start_ns":[5,9],"name":{"values":[null,"saxpy"],"codes":[1,1]}}}
package columns

import (
	"bufio"
	"cmp"
	"io"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Writer takes finished traces, and is a [model.StepObserver] of the same runs.
type Writer struct {
	out    *bufio.Writer
	origin int64 // when the earliest run began, since 1970
	steps  table[stepRow]
	events table[eventRow]
	row    eventRow // reused, so that an event allocates nothing
}

// NewWriter starts a file.
func NewWriter(w io.Writer) *Writer {
	return &Writer{
		out:    bufio.NewWriterSize(w, 1<<16),
		steps:  table[stepRow]{name: "steps", columns: stepColumns()},
		events: table[eventRow]{name: "events", columns: eventColumns()},
	}
}

// Dated learns when a run began.
func (w *Writer) Dated(command *model.Process) {
	start := command.Date(command.Job.Time)
	w.origin = min(cmp.Or(w.origin, start), start)
}

// Close writes the tables that come from the analysis of the same runs. It returns the first error in writing.
func (w *Writer) Close(result *analysis.Result) error {
	w.steps.flush(w.out)
	w.events.flush(w.out)
	writeAll(w.out, "findings", findingColumns(), result.Findings)
	writeAll(w.out, "kernels", kernelColumns(), result.Kernels)
	return w.out.Flush()
}

func writeAll[R any](out *bufio.Writer, name string, columns []column[R], rows []R) {
	t := table[R]{name: name, columns: columns}
	for i := range rows {
		t.add(out, &rows[i])
	}
	t.flush(out)
}

// A source is the process that rows are of.
type source struct {
	*model.Process
	name string
	zero int64 // the time on its clock at which the earliest run began
}

func (w *Writer) sourceOf(p *model.Process) source {
	return source{Process: p, name: p.String(), zero: w.origin - p.Date(0)}
}

func (s *source) rank() (int64, bool) { return int64(s.Place.Rank), s.Place.Ranked }

type stepRow struct {
	*model.Stretch
	source source
}

// Stepped implements [model.StepObserver].
func (w *Writer) Stepped(p *model.Process, s *model.Stretch) {
	if s.Loop != nil {
		w.steps.add(w.out, &stepRow{s, w.sourceOf(p)})
	}
}

func stepColumns() []column[stepRow] {
	columns := []column[stepRow]{
		texts("process", func(r *stepRow) string { return r.source.name }),
		coded("rank", func(r *stepRow) (int64, bool) { return r.source.rank() }),
		numbers("loop", func(r *stepRow) int64 { return int64(r.Loop.Number) }),
		numbers("step", func(r *stepRow) int64 { return int64(r.Index) }),
		texts("phase", func(r *stepRow) string { return r.Phase.String() }),
		numbers("start_ns", func(r *stepRow) int64 { return r.Start - r.source.zero }),
		numbers("duration_ns", func(r *stepRow) int64 { return r.Duration() }),
		numbers("launches", func(r *stepRow) int64 { return int64(r.Launches) }),
		numbers("busy_ns", func(r *stepRow) int64 { return r.Busy }),
	}
	for cause := range model.Causes {
		columns = append(columns, numbers("idle_"+cause.String()+"_ns", func(r *stepRow) int64 { return r.Idle[cause] }))
	}
	return columns
}

func findingColumns() []column[analysis.Finding] {
	type row = analysis.Finding
	return []column[row]{
		texts("kind", func(r *row) string { return r.Kind }),
		texts("title", func(r *row) string { return r.Title }),
		numbers("stake_ns", func(r *row) int64 { return r.Stake }),
		coded("per_step_ns", func(r *row) (int64, bool) { return r.PerStep, r.PerStep != 0 }),
		texts("site", func(r *row) string { return r.Site }),
		texts("function", func(r *row) string { return r.Function }),
		flags("after_site", func(r *row) bool { return r.After }),
		texts("evidence", func(r *row) string { return r.Evidence }),
		texts("advice", func(r *row) string { return r.Advice }),
		texts("process", func(r *row) string { return r.Process }),
		coded("rank", func(r *row) (int64, bool) { return optional(r.Rank) }),
		coded("step", func(r *row) (int64, bool) { return optional(r.Step) }),
		texts("range", func(r *row) string { return r.Range }),
		numbers("at_ns", func(r *row) int64 { return r.At }),
	}
}

func optional[N int | uint64](n *N) (int64, bool) {
	if n == nil {
		return 0, false
	}
	return int64(*n), true
}

func kernelColumns() []column[stats.Row] {
	type row = stats.Row
	return []column[row]{
		texts("name", func(r *row) string { return r.Name }),
		numbers("count", func(r *row) int64 { return int64(r.Count) }),
		numbers("total_ns", func(r *row) int64 { return r.Total }),
		numbers("mean_ns", func(r *row) int64 { return r.Mean }),
		numbers("p50_ns", func(r *row) int64 { return r.P50 }),
		numbers("p90_ns", func(r *row) int64 { return r.P90 }),
		numbers("p99_ns", func(r *row) int64 { return r.P99 }),
		numbers("max_ns", func(r *row) int64 { return r.Max }),
		flags("warmup_only", func(r *row) bool { return r.WarmUpOnly }),
	}
}
