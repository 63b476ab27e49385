package stats

import (
	"math/bits"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// MaxRows bounds the [naming.Weight] of each table, for programs in which no name is like another.
const MaxRows = 1 << 13

// otherNames is the row that takes whatever does not fit its table, so that the totals stay right.
const otherNames = "(other names)"

// Tables holds the durations of GPU work, ranges and stalls by name, and counts failed calls.
// The zero value is ready to use.
type Tables struct {
	// Detailed also keeps percentiles, each kernel's launch shapes apart, and a compiler's compilations.
	// A report needs those, and a live run does not pay for them. Set it before the first use.
	Detailed bool

	variants table[VariantKey, Variant]
	ranges   table[string, RangeRow]
	failures table[string, Failure]
	stalls   [model.JIT + 1]Distribution
	patterns naming.Patterns

	variantsByName   memo.Cache[string, *Variant]
	variantsByKernel memo.Cache[*model.Kernel, *Variant]
	rangesByName     memo.Cache[string, *RangeRow]
}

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

// Add counts everything in a trace. A caller that walks the trace anyway may call the methods for
// its parts instead, and can then tell [Tables.AddRange] which ranges lack work.
func (t *Tables) Add(trace *model.Trace) {
	trace.Walk(&model.Visitor{
		Enter: func(r *model.Range) { t.AddRange(r, false) },
		Mark:  func(_ *model.Range, m *model.Mark) { t.AddMark(m) },
		Stall: func(_ *model.Range, s *model.Stall) { t.AddStall(s) },
		Launch: func(_ *model.Range, l *model.Launch) {
			for i := range l.Work {
				t.AddWork(&l.Work[i])
			}
		},
	})
}

// AddStall counts a wait or a load.
func (t *Tables) AddStall(s *model.Stall) { t.record(&t.stalls[s.Kind], s.Duration()) }

// A Failure counts the CUDA calls that failed in one way.
type Failure struct {
	Error string `json:"error"`
	Count uint64 `json:"count"`
}

// AddMark counts m if it stands for a failed call.
func (t *Tables) AddMark(m *model.Mark) {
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
}

// A VariantKey identifies a Variant, also across runs. Only Name is set unless the tables are detailed.
type VariantKey struct {
	Name, Full  string
	HostMemory  string // of a copy; see [model.Work.HostMemory]
	grid, block [3]uint32
	size        int // of a transfer, as a power of two
}

var collectiveKernel = lazy.Regexp(`(?i)^nccl|nvshmem|cross_device_reduce`)

// AddWork counts a piece of GPU work, and returns its variant.
func (t *Tables) AddWork(w *model.Work) *Variant {
	v := t.VariantOf(w)
	t.record(&v.Distribution, w.End-w.Start)
	return v
}

// VariantOf returns the variant of w without counting w.
func (t *Tables) VariantOf(w *model.Work) *Variant {
	find := func() *Variant { return t.findVariant(w) }
	switch {
	case !t.Detailed:
		name := w.Name()
		return t.variantsByName.Get(memo.Text(name), name, find)
	case w.Kernel != nil:
		return t.variantsByKernel.Get(memo.Address(w.Kernel), w.Kernel, find)
	}
	return find()
}

// findVariant makes a variant if need be. Once the table is full, new shapes of a kernel share one
// variant, and a detailed table has as much room again for those.
func (t *Tables) findVariant(w *model.Work) *Variant {
	key, nameLimit := VariantKey{Name: w.Name()}, MaxRows
	if t.Detailed {
		key, nameLimit = detailedKey(w), 2*MaxRows
	}
	if !t.variants.fits(key, MaxRows) {
		key = VariantKey{Name: key.Name}
	}
	if !t.variants.fits(key, nameLimit) {
		key = VariantKey{Name: otherNames, size: int(classOf(w))}
	}
	v := t.variants.rows[key]
	if v == nil {
		v = t.variants.insert(key, &Variant{VariantKey: key, Class: classOf(w)}, max(naming.Weight(key.Name), naming.Weight(key.Full)))
	}
	return v
}

func detailedKey(w *model.Work) VariantKey {
	key := VariantKey{Name: w.Name()}
	switch {
	case w.Kernel != nil:
		key.Full, key.grid, key.block = w.Kernel.Full, w.Kernel.Grid, w.Kernel.Block
	case w.Op != event.OpGraph:
		key.size, key.HostMemory = bits.Len64(w.Bytes), w.HostMemory()
	}
	return key
}

func classOf(w *model.Work) Class {
	switch {
	case w.Kernel != nil && collectiveKernel().MatchString(w.Kernel.Short):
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

// AddRange counts r without its contents, and returns its row, or nil if it gets none.
// Its busy time counts as partial also if a range below it is incomplete.
func (t *Tables) AddRange(r *model.Range, incompleteBelow bool) *RangeRow {
	if !t.Counts(r) {
		return nil
	}
	row := t.rangesByName.Get(memo.Text(r.Name), r.Name, func() *RangeRow { return t.findRange(r.Label) })
	host, busy := &row.Whole.Host, &row.Whole.Busy
	switch {
	case r.Incomplete || r.Unfinished:
		host, busy = &row.Partial.Host, &row.Partial.Busy
	case incompleteBelow:
		busy = &row.Partial.Busy
	}
	t.record(host, r.End-r.Start)
	if ns, known := Busy(r); known {
		t.record(busy, ns)
	}
	return row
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
