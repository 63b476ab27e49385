// Package report answers from recordings alone: where the time went, what looks wrong, and what
// changed between two runs. docs/reports.md has the rules. Its memory does not grow with a run's length.
package report

import (
	"math/bits"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/playback"
)

const (
	// maxRows bounds the [naming.Weight] of each table. From half of it on, new names give way to their patterns.
	maxRows   = 1 << 13
	otherRows = "(other names)"
)

// An Analysis takes traces, and is their correlator's watcher. The zero value is ready to use.
type Analysis struct {
	variants map[variantKey]*variant
	byKernel memo.Cache[*model.Kernel, *variant]
	ranges   map[string]*rangeRow
	stalls   [model.JIT + 1]distribution
	failures map[string]uint64
	series   map[seriesKey]*series
	patterns naming.Patterns

	variantWeight, rangeWeight int
	latestBrief                string

	processes map[*model.Process]*process
	latest    *process
	compilers int // processes that have compiled with XLA
	sweep
}

// A variant is GPU work that should take the same time whenever it runs.
type variant struct {
	variantKey
	class class
	distribution
}

type variantKey struct {
	name, full  string
	grid, block [3]uint32
	size        int // a transfer's, as a power of two
	hostMemory  string
}

type rangeRow struct {
	label   naming.Label
	pattern string
	waits   bool // it is there to wait for other processes
	// Each time is in one of these. It is partial if its range is incomplete or unfinished.
	whole, partial rangeTimes

	series  *series // of the process that it was last seen in
	process *process
}

// rangeTimes holds ranges' times on the host and on the GPU.
type rangeTimes struct{ host, busy distribution }

func (t *rangeTimes) merge(other *rangeTimes) {
	t.host.merge(&other.host)
	t.busy.merge(&other.busy)
}

// all returns the times of all the row's ranges.
func (row *rangeRow) all() *rangeTimes {
	all := new(rangeTimes)
	all.merge(&row.whole)
	all.merge(&row.partial)
	return all
}

// add counts r. Its busy time is partial also if a range below it is incomplete.
func (row *rangeRow) add(r *model.Range, incompleteBelow bool) {
	host, busy := &row.whole.host, &row.whole.busy
	switch {
	case r.Incomplete || r.Unfinished:
		host, busy = &row.partial.host, &row.partial.busy
	case incompleteBelow:
		busy = &row.partial.busy
	}
	host.add(r.End - r.Start)
	if r.Ops > 0 && !r.Untraced {
		busy.add(r.Busy)
	}
}

// A class is what a GPU does. Where they overlap, the time counts for the first.
type class uint8

const (
	computes class = iota
	communicates
	copies
	classes
)

var collectiveKernel = lazy.Regexp(`(?i)^nccl|nvshmem|cross_device_reduce`)

func (a *Analysis) variantOf(w *model.Work) *variant {
	if w.Kernel == nil {
		return a.findVariant(w)
	}
	return a.byKernel.Get(memo.Address(w.Kernel), w.Kernel, func() *variant { return a.findVariant(w) })
}

func (a *Analysis) findVariant(w *model.Work) *variant {
	key, c := variantKey{name: w.Name()}, computes
	switch k := w.Kernel; {
	case k != nil:
		if key.full, key.grid, key.block = k.Full, k.Grid, k.Block; a.variants[key] == nil && collectiveKernel().MatchString(k.Short) {
			c = communicates
		}
	case w.Op != event.OpGraph:
		key.size, key.hostMemory, c = bits.Len64(w.Bytes), playback.HostMemory(w), copies
	}
	v := a.variants[key]
	if v == nil && a.variantWeight >= maxRows {
		if key = (variantKey{name: key.name}); a.variantWeight >= 2*maxRows && a.variants[key] == nil {
			key = variantKey{name: otherRows, size: int(c)}
		}
		v = a.variants[key]
	}
	if v == nil {
		v = &variant{variantKey: key, class: c}
		set(&a.variants, key, v)
		a.variantWeight += max(naming.Weight(key.name), naming.Weight(key.full))
	}
	return v
}

func (a *Analysis) rangeRow(label naming.Label) *rangeRow {
	row := a.ranges[label.Name]
	if row == nil && a.rangeWeight >= maxRows/2 {
		if label.Name = a.patterns.Of(label); a.rangeWeight >= maxRows && a.ranges[label.Name] == nil {
			label = naming.Label{Name: otherRows, Source: naming.Library}
		}
		row = a.ranges[label.Name]
	}
	if row == nil {
		label.Name = strings.Clone(label.Name) // it may be part of a long message
		row = &rangeRow{label: label, pattern: a.patterns.Of(label), waits: naming.IsWait(label.Name)}
		set(&a.ranges, label.Name, row)
		a.rangeWeight += naming.Weight(label.Name)
	}
	return row
}

// brief returns as much of a name as a sentence shows, in a string that keeps no long message alive.
func (a *Analysis) brief(name string) string {
	name = display.Prefix(name, 256)
	if name != a.latestBrief {
		a.latestBrief = strings.Clone(name)
	}
	return a.latestBrief
}

// usage is what went on in a subtree.
type usage struct {
	waited       int64 // by its threads, for the GPU or for other processes
	communicated int64 // on the GPU
	loaded       bool  // code
	incomplete   bool
}

// Add counts a trace.
func (a *Analysis) Add(t *model.Trace) {
	if t.Root.Kind != model.ProcessSpan {
		a.addRange(a.process(t.Process), t.Root, nil)
	}
}

func (a *Analysis) addRange(p *process, r, root *model.Range) (u usage) {
	named := r.IsRange() && (r.Source != naming.Compiler || naming.IsCompilation(r.Name))
	if named && r.Source == naming.Compiler && !p.compiles {
		p.compiles = true
		a.compilers++
	}
	if named && root == nil {
		root = r
	}
	for _, s := range r.Stalls {
		a.addStall(p, s, root, &u)
	}
	for _, l := range r.Launches {
		for i := range l.Work {
			w := &l.Work[i]
			v := a.variantOf(w)
			if v.add(w.End - w.Start); v.class == communicates {
				u.communicated += w.End - w.Start
			}
		}
	}
	for i := range r.Marks {
		if f := r.Marks[i].Failure; f != nil && len(a.failures) < maxRows {
			set(&a.failures, f.String(), a.failures[f.String()]+1)
		}
	}
	for _, child := range r.Ranges {
		below := a.addRange(p, child, root)
		u = usage{u.waited + below.waited, u.communicated + below.communicated, u.loaded || below.loaded, u.incomplete || below.incomplete}
	}
	u.incomplete = u.incomplete || r.Incomplete
	if named {
		row := a.rangeRow(r.Label)
		row.add(r, u.incomplete)
		if row.waits {
			u.waited = r.End - r.Start
		}
		a.addStep(p, row, r, u)
		a.noteActivity(p, activity{start: p.Date(r.Start), end: p.Date(r.End), name: row.label.Name}, r, root)
	}
	return u
}

func (a *Analysis) addStall(p *process, l *model.Stall, root *model.Range, u *usage) {
	if a.stalls[l.Kind].add(l.Returned - l.Time); l.Kind.Waits() {
		u.waited += l.Returned - l.Time
	} else {
		u.loaded = true
	}
	a.noteActivity(p, activity{start: p.Date(l.Time), end: p.Date(l.Returned), name: l.Kind.String()}, nil, root)
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
