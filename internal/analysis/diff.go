package analysis

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/stats"
)

// Two runs of the same code may differ by this much, however steady each is in itself.
const (
	gpuNoise, gpuShare   = float64(500 * time.Nanosecond), 0.02
	hostNoise, hostShare = float64(20 * time.Microsecond), 0.05
	// A host range needs this many calls for its spread to be known. GPU work with fewer is given loneShare.
	minCalls  = 5
	loneShare = 0.05
	// A change that is less than this share of the run fails no check.
	minImpact = 0.01
)

// The verdicts of a [Change].
const (
	Slower      = "slower"
	Faster      = "faster"
	Same        = "same"
	Added       = "added"
	Removed     = "removed"
	TooFewCalls = "too few calls"
	Incomplete  = "incomplete"
)

// A Diff is what changed between two runs. Its JSON is what `gpuspan diff --json` prints.
type Diff struct {
	Changes  []Change `json:"changes"` // the most at stake first
	Warnings []string `json:"warnings"`
}

// A Change is about one kernel, one range's time on the host or on the GPU, or the total.
type Change struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Verdict string  `json:"verdict"`
	CountA  uint64  `json:"count_a"`
	CountB  uint64  `json:"count_b"`
	A       int64   `json:"a_ns"` // a usual call's time
	B       int64   `json:"b_ns"`
	Percent float64 `json:"percent"`
	Spread  float64 `json:"spread_percent"` // within which it is the same
	Stake   int64   `json:"stake_ns"`       // what the change of time, and of calls, adds to B
	Fails   bool    `json:"fails"`

	paired uint64 // calls that were compared
	whole  int64  // the time that it is part of
}

// A comparison gathers pairs of like calls.
type comparison struct {
	countA, countB, paired uint64
	usualA, usualB         float64  // each side's calls at their medians
	a, b, noise            float64  // B's paired calls, at either side's medians
	lone                   [2]tally // calls whose shape only one side has
	spreadKnown            bool
}

func (c *comparison) add(a, b *stats.Distribution, floor, share float64) {
	medianA, medianB, n := float64(a.Median()), float64(b.Median()), float64(b.Count)
	c.countA, c.countB = c.countA+a.Count, c.countB+b.Count
	c.usualA, c.usualB = c.usualA+medianA*float64(a.Count), c.usualB+medianB*n
	if a.Count == 0 || b.Count == 0 {
		c.lone[0].add(tally{count: a.Count, time: int64(medianA) * int64(a.Count)})
		c.lone[1].add(tally{count: b.Count, time: int64(medianB) * int64(b.Count)})
		return
	}
	if min(a.Count, b.Count) >= minCalls {
		c.spreadKnown = true
	} else {
		share = max(share, loneShare)
	}
	c.paired, c.a, c.b = c.paired+b.Count, c.a+medianA*n, c.b+medianB*n
	c.noise += n * max(floor, share*medianA, spread(a)+spread(b))
}

// spread is half the distance between the quartiles, and twice the median's standard error.
func spread(d *stats.Distribution) float64 {
	return float64(d.Quantile(0.75)-d.Quantile(0.25)) * (0.5 + 2/math.Sqrt(float64(d.Count)))
}

func (c *comparison) change(kind, name string, whole int64, needsSpread bool) Change {
	a, b := c.lone[0], c.lone[1]
	if a.count > 0 && b.count > 0 { // its shape has changed
		before := float64(a.time) / float64(a.count) * float64(b.count)
		c.paired, c.a, c.b = c.paired+b.count, c.a+before, c.b+float64(b.time)
		c.noise += max(gpuNoise*float64(b.count), loneShare*before)
	}
	ch := Change{Kind: kind, Name: name, CountA: c.countA, CountB: c.countB, Stake: int64(c.usualB - c.usualA), paired: c.paired, whole: whole}
	switch {
	case c.countA == 0:
		ch.Verdict, ch.B = Added, int64(c.usualB)/int64(c.countB)
		return ch
	case c.countB == 0:
		ch.Verdict, ch.A = Removed, int64(c.usualA)/int64(c.countA)
		return ch
	case needsSpread && !c.spreadKnown:
		ch.Verdict = TooFewCalls
	case c.b-c.a > c.noise:
		ch.Verdict = Slower
	case c.a-c.b > c.noise:
		ch.Verdict = Faster
	default:
		ch.Verdict = Same
	}
	percent := func(ns float64) float64 { return math.Round(1000*ns/max(c.a, 1)) / 10 }
	ch.A, ch.B, ch.Percent, ch.Spread = int64(c.a)/int64(c.paired), int64(c.b)/int64(c.paired), percent(c.b-c.a), percent(c.noise)
	return ch
}

// Compare says what changed from a to b. A change fails if it is slower by more than failAbove percent.
func Compare(a, b *Analysis, failAbove float64) *Diff {
	d := &Diff{Changes: []Change{}, Warnings: []string{}}
	gpuTime := d.compareKernels(a, b)
	d.compareRanges(a, b, gpuTime)
	for i := range d.Changes {
		c := &d.Changes[i]
		c.Fails = c.Verdict == Slower && c.Percent > failAbove && float64(c.B-c.A)*float64(c.paired) >= minImpact*float64(c.whole)
	}
	slices.SortFunc(d.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(max(b.Stake, -b.Stake), max(a.Stake, -a.Stake)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return d
}

func (d *Diff) compareKernels(a, b *Analysis) (gpuTime int64) {
	byName, none := map[string]*comparison{}, new(stats.Variant)
	var total comparison
	for side, from := range [2]*Analysis{a, b} {
		for key, v := range from.tables.Variants() {
			if side == 1 && a.tables.Variants()[key] != nil {
				continue
			}
			if byName[key.Name] == nil {
				byName[key.Name] = new(comparison)
			}
			inA, inB := cmp.Or(a.tables.Variants()[key], none), cmp.Or(b.tables.Variants()[key], none)
			// The host has a hand in a copy's time, and other ranks in a collective's.
			share := gpuShare
			if v.Class != stats.Compute {
				share = 2 * hostShare
			}
			byName[key.Name].add(&inA.Distribution, &inB.Distribution, gpuNoise, share)
			if v.Class == stats.Compute {
				total.add(&inA.Distribution, &inB.Distribution, gpuNoise, share)
			}
			gpuTime += inA.Sum
		}
	}
	balance := 0 // how many more kernels ran equally often in both runs than did not
	for name, c := range byName {
		d.Changes = append(d.Changes, c.change("kernel", name, gpuTime, isTransfer(name)))
		if c.countA == c.countB {
			balance++
		} else if c.countA > 0 && c.countB > 0 {
			balance--
		}
	}
	// The total shows a kernel that was replaced by a slower one, if the runs are of one length.
	if balance >= 0 && total.countA > 0 && total.countB > 0 && len(byName) > 1 {
		sum := comparison{
			countA: 1, countB: 1, paired: 1, usualA: total.usualA, usualB: total.usualB, a: total.usualA, b: total.usualB,
			noise: max(total.noise, gpuShare*total.usualA), spreadKnown: true,
		}
		c := sum.change("total", "all kernels", gpuTime, false)
		if !d.explains(c) {
			d.Changes = append(d.Changes, c)
		}
	}
	return gpuTime
}

func isTransfer(name string) bool {
	return strings.HasPrefix(name, "memcpy ") || strings.HasPrefix(name, "migration ")
}

// explains reports whether the changes of the kernels that both runs have account for that of the total.
func (d *Diff) explains(total Change) bool {
	rest := total.Stake
	for _, c := range d.Changes {
		if c.CountA == c.CountB && !isTransfer(c.Name) {
			rest -= (c.B - c.A) * int64(c.paired)
		}
	}
	return float64(max(rest, -rest)) <= minImpact*float64(total.A)
}

// Failed returns the changes that fail.
func (d *Diff) Failed() []Change {
	return slices.DeleteFunc(slices.Clone(d.Changes), func(c Change) bool { return !c.Fails })
}
