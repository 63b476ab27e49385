// Package report answers from recordings alone: where the time went, what looks wrong, and what
// changed between two runs. docs/reports.md has the rules. Its memory does not grow with a run's length.
package report

import (
	"math/bits"
	"strings"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/naming"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

const (
	// maxRows bounds each table. From half of it on, new names give way to their patterns.
	maxRows   = 1 << 13
	otherRows = "(other names)"
)

// An Analysis takes traces, and is their correlator's watcher. The zero value is ready to use.
type Analysis struct {
	variants map[variantKey]*variant
	byKernel memo.Cache[*correlate.Kernel, *variant]
	ranges   map[string]*rangeRow
	stalls   [correlate.JIT + 1]distribution
	failures map[string]uint64
	series   map[seriesKey]*series
	patterns naming.Patterns

	processes map[*correlate.Process]*process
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
	label      naming.Label
	pattern    string
	waits      bool // it is there to wait for other processes
	host, busy distribution

	series  *series // of the process that it was last seen in
	process *process
}

// A class is what a GPU does. Where they overlap, the time counts for the first.
type class uint8

const (
	computes class = iota
	communicates
	copies
	classes
)

var (
	collectiveKernel = lazy.Regexp(`(?i)^nccl|nvshmem|cross_device_reduce`)
	waitingRange     = lazy.Regexp(`(?i)barrier|wait|sync|all_?reduce|all_?gather|gloo|mpi_`)
)

func (a *Analysis) variantOf(w *correlate.Work) *variant {
	if w.Kernel == nil {
		return a.findVariant(w)
	}
	return a.byKernel.Get(memo.Address(w.Kernel), w.Kernel, func() *variant { return a.findVariant(w) })
}

func (a *Analysis) findVariant(w *correlate.Work) *variant {
	key, c := variantKey{name: w.Name()}, computes
	switch k := w.Kernel; {
	case k != nil:
		if key.full, key.grid, key.block = k.Full, k.Grid, k.Block; a.variants[key] == nil && collectiveKernel().MatchString(k.Short) {
			c = communicates
		}
	case w.Op != cupti.OpGraph:
		key.size, key.hostMemory, c = bits.Len64(w.Bytes), naming.HostMemory(w.Copy), copies
	}
	v := a.variants[key]
	if v == nil && len(a.variants) >= maxRows {
		if key = (variantKey{name: key.name}); len(a.variants) >= 2*maxRows && a.variants[key] == nil {
			key = variantKey{name: otherRows, size: int(c)}
		}
		v = a.variants[key]
	}
	if v == nil {
		v = &variant{variantKey: key, class: c}
		set(&a.variants, key, v)
	}
	return v
}

func (a *Analysis) rangeRow(label naming.Label) *rangeRow {
	row := a.ranges[label.Name]
	if row == nil && len(a.ranges) >= maxRows/2 {
		if label.Name = a.patterns.Of(label); len(a.ranges) >= maxRows && a.ranges[label.Name] == nil {
			label = naming.Label{Name: otherRows, Source: naming.Library}
		}
		row = a.ranges[label.Name]
	}
	if row == nil {
		label.Name = strings.Clone(label.Name) // it may be part of a long message
		row = &rangeRow{label: label, pattern: a.patterns.Of(label), waits: waitingRange().MatchString(label.Name)}
		set(&a.ranges, label.Name, row)
	}
	return row
}

// usage is what went on in a subtree.
type usage struct {
	waited       int64 // by its threads, for the GPU or for other processes
	communicated int64 // on the GPU
	loaded       bool  // code
}

// Add counts a trace.
func (a *Analysis) Add(t *correlate.Trace) {
	if t.Root.Kind != correlate.ProcessSpan {
		a.addRange(a.process(t.Process), t.Root, nil)
	}
}

func (a *Analysis) addRange(p *process, r, root *correlate.Range) (u usage) {
	named := r.IsRange() && (r.Source != naming.Compiler || naming.IsCompilation(r.Name))
	if named && r.Source == naming.Compiler && !p.compiles {
		p.compiles = true
		a.compilers++
	}
	if named && root == nil {
		root = r
	}
	for _, l := range r.Launches {
		if l.Stall != 0 {
			a.addStall(p, l, root, &u)
		}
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
		u = usage{u.waited + below.waited, u.communicated + below.communicated, u.loaded || below.loaded}
	}
	if named {
		row := a.rangeRow(r.Label)
		if row.host.add(r.End - r.Start); r.Ops > 0 && !r.Untraced {
			row.busy.add(r.Busy)
		}
		if row.waits {
			u.waited = r.End - r.Start
		}
		a.addStep(p, row, r, u)
		a.noteActivity(p, activity{start: p.Date(r.Start), end: p.Date(r.End), name: row.label.Name}, r, root)
	}
	return u
}

func (a *Analysis) addStall(p *process, l *correlate.Launch, root *correlate.Range, u *usage) {
	if a.stalls[l.Stall].add(l.Returned - l.Time); l.Stall.Waits() {
		u.waited += l.Returned - l.Time
	} else {
		u.loaded = true
	}
	a.noteActivity(p, activity{start: p.Date(l.Time), end: p.Date(l.Returned), name: l.Stall.String()}, nil, root)
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
