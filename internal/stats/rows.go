package stats

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Row is the durations of everything with one name. Its percentiles are 0 unless its tables are detailed.
type Row struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
	Total int64  `json:"total_ns"`
	Mean  int64  `json:"mean_ns"`
	P50   int64  `json:"p50_ns"`
	P90   int64  `json:"p90_ns"`
	P99   int64  `json:"p99_ns"`
	Max   int64  `json:"max_ns"`
	Busy  int64  `json:"gpu_busy_ns,omitempty"` // of ranges

	// WarmUpOnly says that all of them came before the first steady step of their process's main loop.
	// It is valid once the run has ended.
	WarmUpOnly bool `json:"warmup_only,omitempty"`
}

// Kernels returns a row for each name of a kernel, copy or memset, with the most time first.
func (t *Tables) Kernels() []Row {
	sums := rowSums{}
	for _, v := range t.variants.rows {
		sums.add(v.Name, &v.Distribution, 0, v.afterWarmUp)
	}
	return t.rows(sums)
}

// Ranges returns a row for each name of a range, with the most time first. A long series of names
// that differ only in their numbers shares one row. In steady steps, so does a series whose names change
// from step to step, however short it is.
func (t *Tables) Ranges() []Row {
	type series struct {
		names int
		most  uint64 // the highest count of any name
	}
	patterns := map[string]series{}
	for _, row := range t.ranges.rows {
		s := patterns[row.Pattern]
		patterns[row.Pattern] = series{s.names + 1, max(s.most, row.Whole.Host.Count+row.Partial.Host.Count)}
	}
	sums := rowSums{}
	for name, row := range t.ranges.rows {
		s := patterns[row.Pattern]
		if s.names >= naming.MinSeries || s.names > 1 && 2*s.most <= t.steps {
			name = row.Pattern
		}
		all := row.All()
		sums.add(name, &all.Host, all.Busy.Sum, row.afterWarmUp)
	}
	return t.rows(sums)
}

// Stalls returns a row for each kind of wait or load that occurred, with the most time first.
func (t *Tables) Stalls() []Row {
	sums := rowSums{}
	for kind := range t.stalls {
		sums.add(model.StallKind(kind).String(), &t.stalls[kind], 0, t.stallsAfterWarmUp[kind])
	}
	return t.rows(sums)
}

// Failures returns the failed calls, in the order of their names.
func (t *Tables) Failures() []Failure {
	failures := []Failure{}
	for _, name := range slices.Sorted(maps.Keys(t.failures.rows)) {
		failures = append(failures, *t.failures.rows[name])
	}
	return failures
}

// rowSums merges distributions by the name of the row that they will be shown in.
type rowSums map[string]*rowSum

type rowSum struct {
	Distribution
	busy        int64
	afterWarmUp bool
}

func (sums rowSums) add(name string, d *Distribution, busy int64, afterWarmUp bool) {
	if d.Count == 0 {
		return
	}
	if sums[name] == nil {
		sums[name] = new(rowSum)
	}
	sums[name].Merge(d)
	sums[name].busy += busy
	sums[name].afterWarmUp = sums[name].afterWarmUp || afterWarmUp
}

func (t *Tables) rows(sums rowSums) []Row {
	rows := []Row{}
	for name, sum := range sums {
		row := Row{Name: name, Count: sum.Count, Total: sum.Sum, Mean: sum.Sum / int64(sum.Count), Max: sum.Max, Busy: sum.busy}
		row.WarmUpOnly = len(t.ended) > 0 && !sum.afterWarmUp
		if t.Detailed {
			row.P50, row.P90, row.P99 = sum.Median(), sum.Quantile(0.9), sum.Quantile(0.99)
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return rows
}
