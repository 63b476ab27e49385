package stats

import (
	"math"
	"math/bits"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// MaxRows bounds the [naming.Weight] of each table, for programs in which no name is like another.
const MaxRows = 1 << 13

// otherNames is the row that takes whatever does not fit its table, so that the totals stay right.
const otherNames = "(other names)"

// Tables holds the durations of GPU work, ranges and stalls by name, and counts failed calls. It is a
// [model.StepObserver], and keeps the durations within steady steps too. The zero value is ready to use.
type Tables struct {
	// Detailed also keeps percentiles, each kernel's launch shapes apart, a compiler's compilations, and the time of each stack.
	// A report needs those, and a live run does not pay for them. Set it before the first use.
	Detailed bool
	Loops    Loops

	variants  table[VariantKey, Variant]
	ranges    table[string, RangeRow]
	failures  table[string, Failure]
	stalls    stallTable
	patterns  naming.Patterns
	series    map[string]bool // the patterns whose names share a row; nil if the rows here decide that
	hasWarmUp bool            // a process that has ended had a loop, whose warm-up is in these tables

	stacks stackSet
	uses   uses
	code   codeSums

	running           []*placer
	latest            *placer
	ended             []*loopSums
	stallsAfterWarmUp [len(stallTable{})]bool

	variantsByNames  memo.Cache[*model.KernelNames, *Variant]
	variantsByName   memo.Cache[string, *Variant]
	variantsByKernel memo.Cache[*model.Kernel, *Variant]
	rangesByName     memo.Cache[string, *RangeRow]
}

type stallTable [model.JIT + 1]Distribution

// A table is a map that knows the weight of the names in it.
type table[K comparable, V any] struct {
	rows   map[K]*V
	weight int
}

// fits reports whether key has a row already, or may get one without the table outgrowing limit.
func (t *table[K, V]) fits(key K, limit int) bool { return t.weight < limit || t.rows[key] != nil }

func (t *table[K, V]) insert(key K, row *V, weight int) *V {
	if t.rows == nil {
		t.rows = map[K]*V{}
	}
	t.rows[key] = row
	t.weight += weight
	return row
}

func (t *Tables) record(d *Distribution, ns int64) {
	if t.Detailed {
		d.Add(ns)
	} else {
		d.Tally.Add(ns)
	}
}

// Add counts everything in a trace.
func (t *Tables) Add(trace *model.Trace) {
	if trace.Root.Kind == model.ProcessSpan {
		t.end(trace.Process)
		return
	}
	t.addTree(t.placer(trace.Process), trace.Root)
}

// contents is what a range needs to know of its subtree.
type contents struct {
	first, last int64 // the times of its launches; first is greater if there are none
	incomplete  bool
}

func (t *Tables) addTree(p *placer, r *model.Range) contents {
	c := contents{first: math.MaxInt64, last: math.MinInt64, incomplete: r.Incomplete}
	for i := range r.Marks {
		t.addMark(&r.Marks[i])
	}
	for _, s := range r.Stalls {
		t.record(&t.stalls[s.Kind], s.Duration())
		e := timing{of: ofStall, index: int32(s.Kind), first: s.Time, last: s.Time, ns: s.Duration()}
		if t.Detailed {
			e.use = t.addStallByCode(s)
		}
		t.place(p, &e)
	}
	for _, l := range r.Launches {
		c.first, c.last = min(c.first, l.Time), max(c.last, l.Time)
		for i := range l.Work {
			w := &l.Work[i]
			v := t.VariantOf(w)
			t.record(&v.Distribution, w.End-w.Start)
			e := timing{of: ofWork, index: int32(v.index), first: l.Time, last: l.Time, ns: w.End - w.Start}
			if t.Detailed {
				e.use, e.bytes = t.addWorkByCode(l, w, v), bytesCopied(w)
				v.bytes += e.bytes
				v.usual.add(w.Kernel, e.ns)
			}
			t.place(p, &e)
		}
	}
	for _, child := range r.Ranges {
		below := t.addTree(p, child)
		c = contents{min(c.first, below.first), max(c.last, below.last), c.incomplete || below.incomplete}
	}
	t.addRange(p, r, c)
	return c
}

// A Failure counts the CUDA calls that failed in one way.
type Failure struct {
	Error string `json:"error"`
	Count uint64 `json:"count"`
	Site  string `json:"site,omitempty"` // of the latest that had a stack, as FILE:LINE

	Stack *event.Stack `json:"-"` // that Site is of
}

// addMark counts m if it stands for a failed call.
func (t *Tables) addMark(m *model.Mark) {
	if m.Failure == nil {
		return
	}
	name := m.Failure.String()
	if !t.failures.fits(name, MaxRows) {
		name = otherNames
	}
	row := t.failures.rows[name]
	if row == nil {
		row = t.failures.insert(name, &Failure{Error: name}, naming.Weight(name))
	}
	row.Count++
	if m.Stack != nil && m.Stack != row.Stack && name != otherNames {
		row.Stack, row.Site = m.Stack, model.SiteOf(m.Stack).String()
	}
}

// A Class is a kind of GPU work. Time in which several classes overlap counts for the lowest.
type Class uint8

// The classes.
const (
	Compute Class = iota
	Communication
	Copy
	Classes // how many there are
)

// A Variant is GPU work that should take the same time whenever it runs.
type Variant struct {
	VariantKey
	Class Class
	Distribution

	kind  naming.Kind
	bytes uint64      // that were copied; only in detailed tables
	usual usualLaunch // only in detailed tables

	index       int           // how many variants were made before this one
	afterWarmUp bool          // it ran other than before its process's first steady step
	stackless   [routes]int32 // the numbers of its uses without a stack; 0 for none
}

// A VariantKey identifies a Variant, also across runs. Only the names are set unless the tables are detailed.
type VariantKey struct {
	Name, Full  string
	HostMemory  string // of a copy; see [model.Work.HostMemory]
	grid, block [3]uint32
	size        int // of a transfer, as a power of two
}

// VariantOf returns the variant of w without counting w.
func (t *Tables) VariantOf(w *model.Work) *Variant {
	find := func() *Variant { return t.findVariant(w) }
	switch {
	case !t.Detailed && w.Kernel != nil:
		return t.variantsByNames.Get(memo.Address(w.Kernel.KernelNames), w.Kernel.KernelNames, find)
	case !t.Detailed:
		name := w.Name()
		return t.variantsByName.Get(memo.Text(name), name, find)
	case w.Kernel != nil:
		return t.variantsByKernel.Get(memo.Address(w.Kernel), w.Kernel, find)
	}
	return find()
}

// findVariant makes a variant if need be. Once the table is full, new shapes and instances of a kernel
// share one variant, and the table has as much room again for those.
func (t *Tables) findVariant(w *model.Work) *Variant {
	key := t.keyOf(w)
	if !t.variants.fits(key, MaxRows) {
		key = VariantKey{Name: key.Name}
	}
	if !t.variants.fits(key, 2*MaxRows) {
		key = VariantKey{Name: otherNames, size: int(ClassOf(w))}
	}
	v := t.variants.rows[key]
	if v == nil {
		v = t.variants.insert(key, &Variant{VariantKey: key, Class: ClassOf(w), index: len(t.variants.rows)}, max(naming.Weight(key.Name), naming.Weight(key.Full)))
		if key.Name != otherNames || v.Class != Compute {
			v.kind = w.Kind()
		}
	}
	return v
}

func (t *Tables) keyOf(w *model.Work) VariantKey {
	key := VariantKey{Name: w.Name()}
	if w.Kernel != nil {
		key.Full = w.Kernel.Full
	}
	switch {
	case !t.Detailed:
	case w.Kernel != nil:
		key.grid, key.block = w.Kernel.Grid, w.Kernel.Block
	case w.Op != event.OpGraph:
		key.size, key.HostMemory = bits.Len64(w.Bytes), w.HostMemory()
	}
	return key
}

// ClassOf returns the class of some work.
func ClassOf(w *model.Work) Class {
	switch {
	case w.IsCollective():
		return Communication
	case w.Kernel == nil && w.Op != event.OpGraph:
		return Copy
	}
	return Compute
}

// A RangeRow holds the times of the ranges with one name.
type RangeRow struct {
	naming.Label
	Pattern string // what the name has in common with the others of its series
	Index   int    // how many rows were made before this one
	// Each time is in one of these two. It is partial if its range is incomplete or unfinished.
	Whole, Partial RangeTimes

	afterWarmUp bool // as in [Variant]
}

// RangeTimes holds ranges' times on the host, and the times for which their work kept a GPU busy.
type RangeTimes struct{ Host, Busy Distribution }

// Merge adds all of other's times to t.
func (t *RangeTimes) Merge(other *RangeTimes) {
	t.Host.Merge(&other.Host)
	t.Busy.Merge(&other.Busy)
}

// All returns the times of all the row's ranges.
func (row *RangeRow) All() *RangeTimes {
	all := new(RangeTimes)
	all.Merge(&row.Whole)
	all.Merge(&row.Partial)
	return all
}

// Busy returns the busy time that every output shows for a range, and whether there is one. There is
// none if some of the range's GPU work was not captured, since a part would be taken for the whole.
func Busy(r *model.Range) (ns int64, known bool) {
	if r.Ops == 0 || r.Untraced {
		return 0, false
	}
	return r.Busy, true
}

// Counts reports whether r gets a row. A compiler's nested passes get none, since they would fill the table.
func (t *Tables) Counts(r *model.Range) bool {
	return r.IsRange() && (r.Source != naming.Compiler || t.Detailed && naming.IsCompilation(r.Name))
}

// RowOf returns the row of r without counting r, or nil if it gets none.
func (t *Tables) RowOf(r *model.Range) *RangeRow {
	if !t.Counts(r) {
		return nil
	}
	return t.rangesByName.Get(memo.Text(r.Name), r.Name, func() *RangeRow { return t.findRange(r.Label) })
}

// addRange counts r without its contents. Its busy time is partial also if a range below it is incomplete.
func (t *Tables) addRange(p *placer, r *model.Range, c contents) {
	row := t.RowOf(r)
	if row == nil {
		return
	}
	e := timing{of: ofRange, index: int32(row.Index), first: c.first, last: c.last, ns: r.End - r.Start, busy: unknownBusy}
	if c.first > c.last {
		e.first, e.last = r.Start, r.End
	}
	e.partialHost, e.partialBusy = r.Incomplete || r.Unfinished, c.incomplete || r.Unfinished
	if ns, known := Busy(r); known {
		e.busy = ns
	}
	t.recordRange(row, &e)
	t.place(p, &e)
}

func (t *Tables) recordRange(row *RangeRow, e *timing) {
	host, busy := &row.Whole.Host, &row.Whole.Busy
	if e.partialHost {
		host = &row.Partial.Host
	}
	if e.partialBusy {
		busy = &row.Partial.Busy
	}
	t.record(host, e.ns)
	if e.busy != unknownBusy {
		t.record(busy, e.busy)
	}
}

// findRange makes a row if need be. Once the table is half full, new names give way to their patterns.
func (t *Tables) findRange(label naming.Label) *RangeRow {
	if !t.ranges.fits(label.Name, MaxRows/2) {
		label.Name = t.patterns.Of(label)
	}
	if !t.ranges.fits(label.Name, MaxRows) {
		label = naming.Label{Name: otherNames, Source: naming.Library}
	}
	row := t.ranges.rows[label.Name]
	if row == nil {
		label.Name = strings.Clone(label.Name) // it may be part of a long message
		row = &RangeRow{Label: label, Pattern: t.patterns.Of(label), Index: len(t.ranges.rows)}
		t.ranges.insert(label.Name, row, naming.Weight(label.Name))
	}
	return row
}

// Variants returns every variant. The caller must not change the map.
func (t *Tables) Variants() map[VariantKey]*Variant { return t.variants.rows }

// RangesByName returns every row of ranges, before series are merged. The caller must not change the map.
func (t *Tables) RangesByName() map[string]*RangeRow { return t.ranges.rows }
