package stats

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file keeps the tables of steady steps. placing.go decides which events belong in them.

// maxKinds bounds how many unlike main loops of ended processes keep their tables.
const maxKinds = 16

// Steady holds what happened in the steady steps of a run's main loop. For a job, it adds up all ranks'
// steps, so a sum that is divided by Steps is that of one step of one rank.
type Steady struct {
	// Tables has the same keys as the whole run's tables, but only the rows that occurred in those steps.
	// It has no failures and no loops.
	Tables
	// Steps is how many steps the tables cover. That is all the steady steps, unless so many events came
	// before their steps were known that some steps had to be left out.
	Steps uint64
}

// Steady returns the tables of the steady steps of [Loops.Main], or nil if there are none.
// It must not be called before the run has ended.
func (t *Tables) Steady() *Steady {
	for len(t.running) > 0 {
		t.end(t.running[0].process)
	}
	main := t.Loops.Main()
	if len(main) == 0 {
		return nil
	}
	i := slices.IndexFunc(t.ended, func(s *loopSums) bool { return s.loop.isLike(main[0]) })
	if i < 0 || t.ended[i].steps == 0 {
		return nil
	}
	sums := t.ended[i]
	s := &Steady{Tables: Tables{Detailed: t.Detailed, stalls: sums.stalls, uses: uses{all: t.uses.all, anyStack: t.uses.anyStack}, code: sums.code}, Steps: sums.steps}
	for key, v := range t.variants.rows {
		if v.index < len(sums.variants) && sums.variants[v.index] != nil {
			s.variants.insert(key, &Variant{VariantKey: key, Class: v.Class, Distribution: *sums.variants[v.index], index: v.index, kind: v.kind, bytes: sums.bytes[v.index], usual: v.usual}, 0)
		}
	}
	for name, row := range t.ranges.rows {
		if row.Index < len(sums.ranges) && sums.ranges[row.Index] != nil {
			times := sums.ranges[row.Index]
			s.ranges.insert(name, &RangeRow{Label: row.Label, Pattern: row.Pattern, Index: row.Index, Whole: times.Whole, Partial: times.Partial}, 0)
		}
	}
	s.series = t.longSeries()
	s.addNumberedSteps()
	return s
}

// addNumberedSteps lets names share a row if they change from step to step, however few they are.
func (s *Steady) addNumberedSteps() {
	names, most := map[string]int{}, map[string]uint64{}
	for _, row := range s.ranges.rows {
		names[row.Pattern]++
		most[row.Pattern] = max(most[row.Pattern], row.Whole.Host.Count+row.Partial.Host.Count)
	}
	for pattern, n := range names {
		if n > 1 && 2*most[pattern] <= s.Steps {
			s.series[pattern] = true
		}
	}
}

// Outside returns the tables of all that is not in steady, which must be t's. They have only counts and sums.
func (t *Tables) Outside(steady *Steady) *Tables {
	rest := func(whole, part *Distribution) Distribution {
		return Distribution{Tally: Tally{Count: whole.Count - part.Count, Sum: whole.Sum - part.Sum}}
	}
	o := &Tables{series: steady.series, hasWarmUp: t.hasWarmUp, stallsAfterWarmUp: t.stallsAfterWarmUp}
	for key, v := range t.variants.rows {
		part := cmp.Or(steady.variants.rows[key], new(Variant))
		o.variants.insert(key, &Variant{VariantKey: key, Distribution: rest(&v.Distribution, &part.Distribution), afterWarmUp: v.afterWarmUp}, 0)
	}
	for name, row := range t.ranges.rows {
		part := cmp.Or(steady.ranges.rows[name], new(RangeRow))
		times := RangeTimes{Host: rest(&row.All().Host, &part.All().Host)}
		o.ranges.insert(name, &RangeRow{Pattern: row.Pattern, Whole: times, afterWarmUp: row.afterWarmUp}, 0)
	}
	for kind := range t.stalls {
		o.stalls[kind] = rest(&t.stalls[kind], &steady.stalls[kind])
	}
	return o
}

// PerStep divides a sum from the tables by the number of steps.
func (s *Steady) PerStep(sum int64) int64 { return sum / int64(s.Steps) }

// loopSums holds the times in the steady steps of one loop, or of several that are alike.
// Its lists go by the index of a variant or a range's row, and are nil for one that did not occur.
type loopSums struct {
	loop     *Loop
	steps    uint64
	time     int64 // of those steps
	from     int64 // when the first steady step began on the host
	variants []*Distribution
	bytes    map[int]uint64 // that each variant copied
	ranges   []*RangeRow    // only the times are set
	stalls   stallTable
	code     codeSums
}

// cell returns the value at an index of a list, and makes it if need be.
func cell[T any](list *[]*T, index int) *T {
	if index >= len(*list) {
		*list = append(*list, make([]*T, index+1-len(*list))...)
	}
	if (*list)[index] == nil {
		(*list)[index] = new(T)
	}
	return (*list)[index]
}

func (s *loopSums) addBytes(variant int, bytes uint64) {
	if bytes == 0 {
		return
	}
	if s.bytes == nil {
		s.bytes = map[int]uint64{}
	}
	s.bytes[variant] += bytes
}

func (s *loopSums) merge(other *loopSums) {
	s.steps, s.time = s.steps+other.steps, s.time+other.time
	s.code.merge(&other.code)
	for i, d := range other.variants {
		if d != nil {
			cell(&s.variants, i).Merge(d)
		}
	}
	for i, bytes := range other.bytes {
		s.addBytes(i, bytes)
	}
	for i, row := range other.ranges {
		if row != nil {
			sum := cell(&s.ranges, i)
			sum.Whole.Merge(&row.Whole)
			sum.Partial.Merge(&row.Partial)
		}
	}
	for kind := range s.stalls {
		s.stalls[kind].Merge(&other.stalls[kind])
	}
}

// end keeps the sums of a process's main loop, which is known only now, and forgets the process.
func (t *Tables) end(from *model.Process) {
	i := slices.IndexFunc(t.running, func(p *placer) bool { return p.process == from })
	if i < 0 {
		return
	}
	p := t.running[i]
	t.running, t.latest = slices.Delete(t.running, i, i+1), nil
	t.placeDeferred(p, true)
	var main *loopSums
	if p.timeline != nil && p.timeline.Main() != nil {
		main = p.loops[p.timeline.Main().Number]
		t.keep(main)
		t.hasWarmUp = t.hasWarmUp || !t.Loops.Narrowed || main.loop.WarmUpSteps > 0
	}
	afterWarmUp := func(latest []int64, index int) bool {
		return index < len(latest) && latest[index] != 0 && (main == nil || latest[index] > main.from)
	}
	for _, v := range t.variants.rows {
		v.afterWarmUp = v.afterWarmUp || afterWarmUp(p.latestWork, v.index)
	}
	for _, row := range t.ranges.rows {
		row.afterWarmUp = row.afterWarmUp || afterWarmUp(p.latestRange, row.Index)
	}
	for kind := range t.stalls {
		t.stallsAfterWarmUp[kind] = t.stallsAfterWarmUp[kind] || afterWarmUp(p.latestStall, kind)
	}
}

// keep adds main to the sums of the loops that are like it. Of too many kinds, the one with the least time goes.
func (t *Tables) keep(main *loopSums) {
	i := slices.IndexFunc(t.ended, func(s *loopSums) bool { return s.loop.isLike(main.loop) })
	if i >= 0 {
		t.ended[i].merge(main)
		return
	}
	t.ended = append(t.ended, main)
	slices.SortStableFunc(t.ended, func(a, b *loopSums) int { return cmp.Compare(b.time, a.time) })
	t.ended = slices.Delete(t.ended, min(len(t.ended), maxKinds), len(t.ended))
}
