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
	Name   string `json:"name"`
	Kernel string `json:"kernel,omitempty"` // the plain name, if the row is of one template instance
	Count  uint64 `json:"count"`
	Total  int64  `json:"total_ns"`
	Mean   int64  `json:"mean_ns"`
	P50    int64  `json:"p50_ns"`
	P90    int64  `json:"p90_ns"`
	P99    int64  `json:"p99_ns"`
	Max    int64  `json:"max_ns"`
	Busy   int64  `json:"gpu_busy_ns,omitempty"` // of ranges

	// These are set only for GPU work. All but Kind need detailed tables.
	Kind           string  `json:"kind,omitempty"`  // as in [naming.Kind]
	Bytes          uint64  `json:"bytes,omitempty"` // of copies
	BytesPerSecond uint64  `json:"bytes_per_second,omitempty"`
	Launch         *Launch `json:"launch,omitempty"` // of a kernel: the shape that has the most time

	// WarmUpOnly says that all of them came before the first steady step of their process's main loop.
	// It is valid once the run has ended.
	WarmUpOnly bool `json:"warmup_only,omitempty"`

	Arguments string `json:"-"` // the template arguments, if the row is of one instance
}

// Kernels returns a row for each name of a kernel, copy or memset, with the most time first.
// Template instances of a kernel that take different times get a row each.
func (t *Tables) Kernels() []Row {
	sums, instances := rowSums{}, t.instanceNames()
	for _, v := range t.variants.rows {
		if v.Count == 0 {
			continue
		}
		arguments := naming.TemplateArguments(v.Name, v.Full)
		name, apart := instances[instance{v.Name, arguments}]
		name = cmp.Or(name, v.Name)
		sums.add(name, &v.Distribution, 0, v.afterWarmUp)
		sum := sums[name]
		if apart {
			sum.kernel, sum.arguments = v.Name, arguments
		}
		sum.bytes += v.bytes
		if sum.largest == nil || compareVariants(v, sum.largest) > 0 {
			sum.largest = v
		}
	}
	return t.rows(sums)
}

// Ranges returns a row for each name of a range, with the most time first. A long series of names
// that differ only in their numbers shares one row.
func (t *Tables) Ranges() []Row {
	sums, series := rowSums{}, t.series
	if series == nil {
		series = t.longSeries()
	}
	for name, row := range t.ranges.rows {
		if series[row.Pattern] {
			name = row.Pattern
		}
		all := row.All()
		sums.add(name, &all.Host, all.Busy.Sum, row.afterWarmUp)
	}
	return t.rows(sums)
}

// longSeries returns the patterns that many names of ranges have.
func (t *Tables) longSeries() map[string]bool {
	names, long := map[string]int{}, map[string]bool{}
	for _, row := range t.ranges.rows {
		names[row.Pattern]++
		if names[row.Pattern] == naming.MinSeries {
			long[row.Pattern] = true
		}
	}
	return long
}

// Stalls returns a row for each kind of stall that occurred, with the most time first.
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
	kernel      string
	arguments   string
	bytes       uint64
	largest     *Variant // nil unless the row is of GPU work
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
		row := Row{Name: name, Kernel: sum.kernel, Arguments: sum.arguments, Count: sum.Count, Total: sum.Sum, Mean: sum.Sum / int64(sum.Count), Max: sum.Max, Busy: sum.busy}
		row.WarmUpOnly = t.hasWarmUp && !sum.afterWarmUp
		if sum.largest != nil {
			row.describeWork(sum.largest, sum.bytes)
		}
		if t.Detailed {
			row.P50, row.P90, row.P99 = sum.Median(), sum.Quantile(0.9), sum.Quantile(0.99)
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return rows
}
