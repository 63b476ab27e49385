package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/playback"
)

// A Report is the result of an [Analysis]. Its JSON is what `gpuspan report --json` prints.
type Report struct {
	Runs     []Run     `json:"runs"`
	Warnings []string  `json:"warnings"`
	Events   Events    `json:"events"`
	GPUTime  int64     `json:"gpu_time_ns"` // the sum of Kernels' totals
	Findings []Finding `json:"findings"`
	Devices  []Device  `json:"devices"`
	Kernels  []Row     `json:"kernels"` // copies and memsets too
	Ranges   []Row     `json:"ranges"`
	Stalls   []Row     `json:"stalls"`
	Gaps     []Gap     `json:"gaps"`
	Failures []Failure `json:"failures"`

	// Start is when the earliest run began, since 1970. Other times are since then.
	Start int64 `json:"-"`
}

// Events counts what happened.
type Events struct {
	Ranges uint64 `json:"ranges"`
	Marks  uint64 `json:"marks"`
	GPUOps uint64 `json:"gpu_ops"`
	Calls  uint64 `json:"calls"`
	Lost   uint64 `json:"lost"` // among those
}

// A Device is how a GPU's time divides, from its first work to its last.
type Device struct {
	Name          string `json:"name"`
	UUID          string `json:"uuid"`
	Model         string `json:"model"`
	Host          string `json:"host"`
	Span          int64  `json:"span_ns"`
	Compute       int64  `json:"compute_ns"`
	Communication int64  `json:"communication_ns"`
	Copy          int64  `json:"copy_ns"`
	Idle          int64  `json:"idle_ns"`
}

// A Row is the durations of all that has one name.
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

// A Gap is a time in which a GPU was idle.
type Gap struct {
	Device   string `json:"device"`
	Start    int64  `json:"start_ns"`
	Duration int64  `json:"duration_ns"`
	Process  string `json:"process"` // that ended it
	During   string `json:"during"`  // what that was doing for most of it, if any one thing
	Next     string `json:"next"`    // the work that ended it
}

// A Failure is the CUDA calls that failed in one way.
type Failure struct {
	Error string `json:"error"`
	Count uint64 `json:"count"`
}

// Report finishes the analysis of the recordings that were played into a.
func (a *Analysis) Report(played *playback.Result) *Report {
	a.sweepTo(math.MaxInt64)
	a.nameDevices()
	l := &played.Ledger
	r := &Report{Warnings: append([]string{}, played.Warnings...), Events: Events{l.Ranges, l.Marks, l.Work, l.Calls, l.TotalLost()}}
	r.addRuns(played.Runs)
	r.Findings = append([]Finding{}, a.findings(r.Start)...)
	r.Devices, r.Gaps, r.Failures = []Device{}, []Gap{}, []Failure{}
	for _, d := range a.sortedDevices() {
		span, c := d.until[copies]-d.first-d.untraced, &d.covered
		r.Devices = append(r.Devices, Device{d.name, d.UUID, d.Model, d.host, span, c[computes], c[communicates] - c[computes], c[copies] - c[communicates], span - c[copies]})
	}
	for _, g := range a.longest {
		during := g.during.name
		if g.during.root != "" {
			during = g.during.root + " > " + during
		}
		r.Gaps = append(r.Gaps, Gap{g.device.name, g.start - r.Start, g.end - g.start, g.next.process.String(), during, g.next.variant.name})
	}
	for _, text := range slices.Sorted(maps.Keys(a.failures)) {
		r.Failures = append(r.Failures, Failure{text, a.failures[text]})
	}
	r.addTables(a)
	return r
}

func (r *Report) addTables(a *Analysis) {
	kernels, ranges, stalls := table{}, table{}, table{}
	for _, v := range a.variants {
		kernels.add(v.name, &v.distribution, 0)
		r.GPUTime += v.sum
	}
	names := map[string]int{}
	for _, row := range a.ranges {
		names[row.pattern]++
	}
	for name, row := range a.ranges {
		if names[row.pattern] >= naming.MinSeries {
			name = row.pattern
		}
		all := row.all()
		ranges.add(name, &all.host, all.busy.sum)
	}
	for s := range a.stalls {
		stalls.add(model.StallKind(s).String(), &a.stalls[s], 0)
	}
	r.Kernels, r.Ranges, r.Stalls = kernels.rows(), ranges.rows(), stalls.rows()
}

type table map[string]*tableRow

type tableRow struct {
	distribution
	busy int64
}

func (t table) add(name string, d *distribution, busy int64) {
	if d.count == 0 {
		return
	}
	if t[name] == nil {
		t[name] = new(tableRow)
	}
	t[name].merge(d)
	t[name].busy += busy
}

// rows puts the most time first.
func (t table) rows() []Row {
	rows := []Row{}
	for name, d := range t {
		rows = append(rows, Row{name, d.count, d.sum, d.sum / int64(d.count), d.median(), d.quantile(0.9), d.quantile(0.99), d.max, d.busy})
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return rows
}

func (s *sweep) sortedDevices() []*device {
	return slices.SortedFunc(maps.Values(s.devices), func(a, b *device) int {
		return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID))
	})
}

// nameDevices tells apart the GPUs that their processes gave one number.
func (s *sweep) nameDevices() {
	shared := map[uint32]int{}
	for _, d := range s.devices {
		shared[d.Index]++
	}
	for _, d := range s.devices {
		if d.name = fmt.Sprint("GPU ", d.Index); shared[d.Index] > 1 {
			d.name = fmt.Sprintf("%.12s on %s", cmp.Or(d.UUID, d.name), d.host)
		}
	}
}

func (d *device) String() string { return d.name }
