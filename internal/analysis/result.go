package analysis

import (
	"cmp"
	"fmt"
	"math"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Result holds the figures of a report, under the keys that `gpuspan report --json` prints.
type Result struct {
	Scope *Scope `json:"scope,omitempty"`
	Answer
	Events   Events          `json:"events"`
	GPUTime  int64           `json:"gpu_time_ns"` // the sum of the totals in Kernels
	Findings []Finding       `json:"findings"`
	Bound    string          `json:"bound,omitempty"` // what limits the run, if there is no finding
	Devices  []Device        `json:"devices"`
	Kernels  []stats.Row     `json:"kernels"` // copies and memsets too
	Kinds    []stats.KindRow `json:"kinds"`
	Ranges   []stats.Row     `json:"ranges"`
	Stalls   []stats.Row     `json:"stalls"`
	Gaps     []Gap           `json:"gaps"`
	Failures []stats.Failure `json:"failures"`
	Silences []Silence       `json:"silences,omitempty"`
	Counters *Counters       `json:"counters,omitempty"`
	Code
	Memory

	Ranks       []Rank       `json:"ranks"`
	Collectives []Collective `json:"collectives"`

	// Start is when the earliest run began, since 1970. Other times are counted from then.
	Start int64 `json:"-"`
}

// Events counts what happened.
type Events struct {
	Ranges uint64 `json:"ranges"`
	Marks  uint64 `json:"marks"`
	GPUOps uint64 `json:"gpu_ops"`
	Calls  uint64 `json:"calls"`
	Lost   uint64 `json:"lost"` // these are among the other counts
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

// A Gap is a time in which a GPU was idle.
type Gap struct {
	Device   string `json:"device"`
	Start    int64  `json:"start_ns"`
	Duration int64  `json:"duration_ns"`
	Process  string `json:"process"` // whose work ended the gap
	During   string `json:"during"`  // what that process was doing for most of the gap, if any one thing
	Next     string `json:"next"`    // the work that ended the gap

	Cause string  `json:"cause,omitempty"` // as in [model.Cause], if it is known
	Step  *uint64 `json:"step,omitempty"`  // of a gap in a steady step

	// These say which code has the largest share of the gap, as in a [Culprit].
	Site  string     `json:"site,omitempty"`
	After bool       `json:"after_site,omitempty"`
	State string     `json:"state,omitempty"`
	Of    model.Site `json:"-"`
}

func (g *Gap) place(own *model.Gap) {
	g.Of, g.After = model.SiteOf(own.Stack), own.Stale
	g.Site = g.Of.String()
	if own.State != 0 {
		g.State = own.State.String()
	}
}

// Result finishes the analysis of the recordings that were replayed into a.
func (a *Analysis) Result(recordings *stats.Recordings) Result {
	a.sweepTo(math.MaxInt64)
	devices, l := a.namedDevices(), &recordings.Ledger
	answer := AnswerOf(&a.tables, recordings.Start()) // this ends the tables
	r := Result{
		Answer:  answer,
		Start:   recordings.Start(),
		Events:  Events{Ranges: l.Ranges, Marks: l.Marks, GPUOps: l.Work, Calls: l.Calls, Lost: l.TotalLost()},
		Kernels: a.tables.Kernels(), Ranges: a.tables.Ranges(), Stalls: a.tables.Stalls(), Failures: a.tables.Failures(),
		Devices: []Device{}, Gaps: []Gap{}, Code: codeOf(&a.tables, 0),
	}
	r.Ranks, r.Collectives = []Rank{}, []Collective{}
	if a.scope == nil || a.scope.Range == "" { // a part of a step says nothing of who waits for whom
		r.Ranks, r.Collectives = a.watch.ranks(), a.watch.comparison.collectives()
	}
	r.Memory = MemoryOf(recordings.Runs, r.Start)
	r.Kinds = stats.Kinds(r.Kernels, 0)
	r.Counters = a.counters(r.Kernels)
	r.Silences = a.watch.silences.result(r.Start)
	r.Findings = append([]Finding{}, a.watch.Findings()...)
	if len(r.Findings) == 0 {
		r.Bound = a.watch.Bound()
	}
	for _, row := range r.Kernels {
		r.GPUTime += row.Total
	}
	for _, d := range devices {
		r.Devices = append(r.Devices, d.result())
	}
	for _, g := range a.longest {
		r.Gaps = append(r.Gaps, g.result(r.Start, &a.tables.Loops))
	}
	if a.scope != nil {
		a.narrow(&r)
	}
	return r
}

// result takes the span and the busy time from package stats, as the summary and the metrics do.
// The sweep only says how much of the busy time was communication or copying, and nothing else.
func (d *device) result() Device {
	span, busy := d.Span(), d.Busy()
	communication := d.covered[stats.Communication] - d.covered[stats.Compute]
	copying := d.covered[stats.Copy] - d.covered[stats.Communication]
	return Device{
		Name: d.name, UUID: d.UUID, Model: d.Model, Host: d.Host,
		Span: span, Compute: max(busy-communication-copying, 0), Communication: communication, Copy: copying, Idle: span - busy,
	}
}

func (g *gap) result(origin int64, loops *stats.Loops) Gap {
	during := g.during.name
	if g.during.root != "" {
		during = g.during.root + " > " + during
	}
	result := Gap{
		Device: g.device.name, Start: g.start - origin, Duration: g.end - g.start,
		Process: g.next.process.String(), During: during, Next: g.next.variant.Name,
	}
	own := g.own(loops)
	if own != nil {
		result.Cause = own.Cause.String()
		result.place(own)
	}
	return result
}

// own returns the gap in its process's work that covers most of g, or nil if there is none.
func (g *gap) own(loops *stats.Loops) *model.Gap {
	p := g.next.process.Process
	for _, t := range loops.Timelines() {
		for _, own := range t.Gaps {
			if t.Process == p && 2*(min(p.Date(own.End), g.end)-max(p.Date(own.Start), g.start)) > g.end-g.start {
				return &own.Gap
			}
		}
	}
	return nil
}

// namedDevices returns the devices in order, with names that tell apart those that share a number.
func (a *Analysis) namedDevices() (devices []*device) {
	sharing := map[uint32]int{}
	for _, totals := range a.totals.Sorted() {
		devices = append(devices, a.devices[totals])
		sharing[totals.Index]++
	}
	for _, d := range devices {
		d.name = fmt.Sprint("GPU ", d.Index)
		if sharing[d.Index] > 1 {
			d.name = fmt.Sprintf("%.12s on %s", cmp.Or(d.UUID, d.name), d.Host)
		}
	}
	return devices
}
