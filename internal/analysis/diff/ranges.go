package diff

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A rangePair holds the ranges of one name, or of one series, in two runs.
type rangePair [2]struct{ whole, partial stats.RangeTimes }

// pairRanges makes a pair for each name that has its own row in a report. The exception is numbered names that
// each ran too seldom to be judged, such as "step 1" to "step 12": those are compared as a series.
func pairRanges(runs [2]*stats.Tables) map[string]*rangePair {
	calls := map[string]uint64{} // the most in either run
	var names [2]map[string]int  // of each pattern
	patternOf := map[string]string{}
	for side, from := range runs {
		names[side] = map[string]int{}
		for name, row := range from.RangesByName() {
			calls[name], patternOf[name] = max(calls[name], row.Whole.Host.Count+row.Partial.Host.Count), row.Pattern
			names[side][row.Pattern]++
		}
	}
	seldom := map[string]int{} // names of each pattern
	for name, n := range calls {
		if n < minCalls {
			seldom[patternOf[name]]++
		}
	}
	pairs := map[string]*rangePair{}
	for side, from := range runs {
		for name, row := range from.RangesByName() {
			long := max(names[0][row.Pattern], names[1][row.Pattern]) >= naming.MinSeries
			if long || calls[name] < minCalls && seldom[row.Pattern] > 1 {
				name = row.Pattern
			}
			if pairs[name] == nil {
				pairs[name] = new(rangePair)
			}
			pairs[name][side].whole.Merge(&row.Whole)
			pairs[name][side].partial.Merge(&row.Partial)
		}
	}
	return pairs
}

// compareRanges compares medians. It returns the length of A's work, against which a change is large or small.
func (d *Result) compareRanges(a, b *Side, gpuTime int64) (whole int64) {
	pairs, whole := pairRanges([2]*stats.Tables{&a.tables, &b.tables}), gpuTime
	for _, pair := range pairs {
		host := &pair[0].whole.Host
		if host.Count >= minCalls {
			whole = max(whole, host.Median()*int64(host.Count))
		}
	}
	var flagged []string
	var skipped uint64
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		inA, inB := &pairs[name][0], &pairs[name][1]
		var host, busy comparison
		host.add(&inA.whole.Host, &inB.whole.Host, hostNoise, hostShare)
		busy.add(&inA.whole.Busy, &inB.whole.Busy, gpuNoise, gpuShare)
		hostSkipped := [2]uint64{inA.partial.Host.Count, inB.partial.Host.Count}
		busySkipped := [2]uint64{inA.partial.Busy.Count, inB.partial.Busy.Count}
		d.Changes = append(d.Changes, host.rangeChange(Range, name, whole, hostSkipped))
		if busy.countA+busy.countB+busySkipped[0]+busySkipped[1] > 0 {
			// An incomplete range with no work may have lost all of it.
			for side := range busySkipped {
				busySkipped[side] = max(busySkipped[side], hostSkipped[side])
			}
			d.Changes = append(d.Changes, busy.rangeChange(RangeOnGPU, name, gpuTime, busySkipped))
		}
		n := max(hostSkipped[0], busySkipped[0]) + max(hostSkipped[1], busySkipped[1])
		if n > 0 {
			flagged, skipped = append(flagged, quoted(name)), skipped+n
		}
	}
	if skipped > 0 {
		const listed = 5
		if len(flagged) > listed {
			flagged = append(flagged[:listed], "...")
		}
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s %s not compared in full, being incomplete or unfinished: %s",
			display.Counted(skipped, "range"), display.Agreeing(skipped, "was", "were"), strings.Join(flagged, ", ")))
	}
	return whole
}

// compareRangeTails adds a change for each range whose slow calls have become slower or more frequent, or the
// reverse. A tail that has only moved along with its median gets none.
func (d *Result) compareRangeTails(a, b *Side, whole int64) {
	type move struct{ kind, pattern, verdict string }
	moved := map[move]float64{} // the largest percentage of each way in which medians have moved
	for _, c := range d.Changes {
		m := move{c.Kind, c.Name, c.Verdict}
		if row, ok := a.tables.RangesByName()[c.Name]; ok {
			m.pattern = row.Pattern
		}
		moved[m] = max(moved[m], math.Abs(c.Percent))
	}
	for pattern, inA := range a.ranges {
		inB := b.ranges[pattern]
		if inB == nil {
			continue
		}
		name := pattern
		if inA.onlyName != "" && inA.onlyName == inB.onlyName {
			name = inA.onlyName
		}
		compare := func(kind, medianKind string, a, b *history, floor float64) {
			if min(a.count(), b.count()) < minCalls {
				return
			}
			c := compareTails(a.sample(), b.sample(), floor)
			if c.Verdict == Same || math.Abs(c.Percent) < (1+tailNoise)*moved[move{medianKind, pattern, c.Verdict}] {
				return
			}
			c.Kind, c.Name = kind, name
			c.Decides = math.Abs(float64(c.Stake))*float64(c.CountA)/float64(c.CountB) >= minImpact*float64(whole)
			d.Changes = append(d.Changes, c)
		}
		compare(RangeTail, Range, &inA.host, &inB.host, hostNoise)
		compare(RangeTailOnGPU, RangeOnGPU, &inA.busy, &inB.busy, gpuNoise)
	}
}

func quoted(name string) string { return `"` + display.Label(name) + `"` }

// rangeChange is for a comparison that leaves out, in each run, that many partial ranges.
func (c *comparison) rangeChange(kind, name string, whole int64, skipped [2]uint64) Change {
	countA, countB := c.countA+skipped[0], c.countB+skipped[1]
	if c.countA == 0 && countA > 0 || c.countB == 0 && countB > 0 {
		return Change{Kind: kind, Name: name, Verdict: Incomplete, CountA: countA, CountB: countB}
	}
	// Those that were left out are taken to be like the rest, so that they put nothing at stake.
	c.usualA *= float64(countA) / float64(cmp.Or(c.countA, 1))
	c.usualB *= float64(countB) / float64(cmp.Or(c.countB, 1))
	c.countA, c.countB = countA, countB
	return c.change(kind, name, whole, true)
}
