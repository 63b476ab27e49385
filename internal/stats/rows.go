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
}

// Kernels returns a row for each name of a kernel, copy or memset, with the most time first.
func (t *Tables) Kernels() []Row {
	sums := rowSums{}
	for _, v := range t.variants.rows {
		sums.add(v.Name, &v.Distribution, 0)
	}
	return sums.rows(t.Detailed)
}

// Ranges returns a row for each name of a range, with the most time first. A long series of names
// that differ only in their numbers shares one row.
func (t *Tables) Ranges() []Row {
	namesOfPattern := map[string]int{}
	for _, row := range t.ranges.rows {
		namesOfPattern[row.Pattern]++
	}
	sums := rowSums{}
	for name, row := range t.ranges.rows {
		if namesOfPattern[row.Pattern] >= naming.MinSeries {
			name = row.Pattern
		}
		all := row.All()
		sums.add(name, &all.Host, all.Busy.Sum)
	}
	return sums.rows(t.Detailed)
}

// Stalls returns a row for each kind of wait or load that occurred, with the most time first.
func (t *Tables) Stalls() []Row {
	sums := rowSums{}
	for kind := range t.stalls {
		sums.add(model.StallKind(kind).String(), &t.stalls[kind], 0)
	}
	return sums.rows(t.Detailed)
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
	busy int64
}

func (sums rowSums) add(name string, d *Distribution, busy int64) {
	if d.Count == 0 {
		return
	}
	if sums[name] == nil {
		sums[name] = new(rowSum)
	}
	sums[name].Merge(d)
	sums[name].busy += busy
}

func (sums rowSums) rows(percentiles bool) []Row {
	rows := []Row{}
	for name, sum := range sums {
		row := Row{Name: name, Count: sum.Count, Total: sum.Sum, Mean: sum.Sum / int64(sum.Count), Max: sum.Max, Busy: sum.busy}
		if percentiles {
			row.P50, row.P90, row.P99 = sum.Median(), sum.Quantile(0.9), sum.Quantile(0.99)
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return rows
}
