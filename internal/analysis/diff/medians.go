package diff

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file compares the median times of kernels and copies over whole runs.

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

type tally struct {
	count uint64
	time  int64
}

func (t *tally) add(other tally) { t.count, t.time = t.count+other.count, t.time+other.time }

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
	ch := Change{Kind: kind, Name: name, CountA: c.countA, CountB: c.countB, Stake: int64(c.usualB - c.usualA), paired: c.paired}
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
	ch.A, ch.B, ch.Percent, ch.Spread = int64(c.a)/int64(c.paired), int64(c.b)/int64(c.paired), percent(c.b-c.a, c.a), percent(c.noise, c.a)
	ch.Decides = math.Abs(c.b-c.a) >= minImpact*float64(whole)
	return ch
}

func (d *Result) compareKernels(a, b *Side) (gpuTime int64) {
	byName, none := map[string]*comparison{}, new(stats.Variant)
	var total comparison
	for side, from := range [2]*Side{a, b} {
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
		d.Changes = append(d.Changes, c.change(Kernel, name, gpuTime, isTransfer(name)))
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
		c := sum.change(Total, "all kernels", gpuTime, false)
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
func (d *Result) explains(total Change) bool {
	rest := total.Stake
	for _, c := range d.Changes {
		if c.CountA == c.CountB && !isTransfer(c.Name) {
			rest -= (c.B - c.A) * int64(c.paired)
		}
	}
	return float64(max(rest, -rest)) <= minImpact*float64(total.A)
}
