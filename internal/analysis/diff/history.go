package diff

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file tells a real change in a series of durations from noise. Noise comes in bursts, and a step's
// time often depends on the step before it, so the order of the durations matters.

const (
	maxBatches = 16
	maxHiccups = 2
	// The means of two runs of the same code may differ by this share, however steady each is in itself.
	meanNoise = 0.02
	// Their tails may differ by this share.
	tailNoise = 0.25
	// Something must happen this often to be more than a hiccup.
	minRecurrences = 3
)

// A history holds durations in at most maxBatches consecutive batches of one size, apart from the last.
// The zero value is empty.
type history struct {
	batches []stats.Distribution
	size    uint64
}

func (h *history) add(ns int64) {
	h.size = max(h.size, 1)
	if len(h.batches) == 0 || h.batches[len(h.batches)-1].Count == h.size {
		if len(h.batches) == maxBatches {
			h.halve()
		}
		h.batches = append(h.batches, stats.Distribution{})
	}
	h.batches[len(h.batches)-1].Add(ns)
}

func (h *history) halve() {
	for i := range maxBatches / 2 {
		h.batches[2*i].Merge(&h.batches[2*i+1])
		h.batches[i] = h.batches[2*i]
	}
	h.batches, h.size = h.batches[:maxBatches/2], 2*h.size
}

func (h *history) count() (n uint64) {
	for i := range h.batches {
		n += h.batches[i].Count
	}
	return n
}

// A sample is a finished history, with its hiccups set aside.
type sample struct {
	all, kept stats.Distribution
	batches   []*stats.Distribution // those that were kept, in order
	hiccups   tally                 // the other batches, and how much longer than usual they took
}

// sample sets aside up to maxHiccups batches that are far slower than all the others. h must not be empty.
func (h *history) sample() *sample {
	s := new(sample)
	for i := range h.batches {
		batch := &h.batches[i]
		s.all.Merge(batch)
		if i == 0 || batch.Count == h.size {
			s.batches = append(s.batches, new(stats.Distribution))
		}
		s.batches[len(s.batches)-1].Merge(batch) // a last batch that is not full joins the one before it
	}
	slowest := slices.SortedFunc(slices.Values(s.batches), func(a, b *stats.Distribution) int { return cmp.Compare(mean(b), mean(a)) })
	most, usual := min(maxHiccups, (len(slowest)-1)/3), mean(slowest[len(slowest)/2])
	for _, batch := range slowest[:most] {
		excess := mean(batch) - usual
		cost := excess * float64(batch.Count)
		if excess > 4*(mean(slowest[most])-usual) && cost > meanNoise*usual*float64(s.all.Count) {
			s.hiccups.add(tally{1, int64(cost)})
			s.batches = slices.DeleteFunc(s.batches, func(other *stats.Distribution) bool { return other == batch })
		}
	}
	for _, batch := range s.batches {
		s.kept.Merge(batch)
	}
	return s
}

func mean(d *stats.Distribution) float64 { return float64(d.Sum) / float64(max(d.Count, 1)) }

// squaredError returns the square of the standard error of the sample's mean. If the other sample is longer, it
// may hold rare slow durations that this one is too short to have met, and the error allows for that.
func (s *sample) squaredError(other *sample) float64 {
	var squares float64
	for _, batch := range s.batches {
		squares += float64(batch.Count) * math.Pow(mean(batch)-mean(&s.kept), 2)
	}
	n := float64(s.kept.Count)
	own := squares / float64(max(len(s.batches)-1, 1))
	return max(own, other.kept.Variance()*(1-float64(s.all.Count)/float64(other.all.Count))) / n
}

// compareMeans compares two samples of at least two batches each.
func compareMeans(a, b *sample) Change {
	before, after := mean(&a.kept), mean(&b.kept)
	errors := max(3, 2.6+8/float64(len(a.batches)+len(b.batches)-2)) // close to Student's t for one chance in 200
	spread := max(meanNoise*before, errors*math.Sqrt(a.squaredError(b)+b.squaredError(a)))
	c := Change{
		Verdict: Same, CountA: a.all.Count, CountB: b.all.Count, A: int64(before), B: int64(after),
		Percent: percent(after-before, before), Spread: percent(spread, before), Stake: int64((after - before) * float64(b.all.Count)),
	}
	switch {
	case after-before > spread:
		c.Verdict = Slower
	case before-after > spread:
		c.Verdict = Faster
	}
	return c
}

// compareTails compares three high percentiles, and returns one that has grown, or else one that has shrunk,
// or else the lowest. A difference of less than floor nanoseconds is none.
func compareTails(a, b *sample, floor float64) (result Change) {
	for _, percentile := range []float64{90, 99, 99.9} {
		before, after := a.kept.Quantile(percentile/100), b.kept.Quantile(percentile/100)
		c := Change{
			Verdict: Same, Percentile: percentile, CountA: a.all.Count, CountB: b.all.Count, A: before, B: after,
			Percent: percent(float64(after-before), float64(before)), Spread: 100 * tailNoise,
		}
		grew, shrank := addedByTail(a, b, before, after, floor), addedByTail(b, a, after, before, floor)
		switch {
		case grew > 0:
			c.Verdict, c.Stake = Slower, int64(grew*float64(b.all.Count))
		case shrank > 0:
			c.Verdict, c.Stake = Faster, -int64(shrank*float64(b.all.Count))
		}
		// A higher percentile is noisier, so it must show much more than a lower one to replace it.
		if result.Verdict == "" || c.Verdict != Same && (result.Verdict == Same || c.Verdict == Slower && c.Percent > 2*result.Percent) {
			result = c
		}
	}
	return result
}

// addedByTail returns the time that b's slow durations add to its mean, if a percentile's growth from before
// to after is real. For that, slow durations must recur throughout b, and be more frequent than in a by more
// than chance. Otherwise it returns 0.
func addedByTail(a, b *sample, before, after int64, floor float64) float64 {
	least := float64(before) + max(floor, tailNoise*float64(before))
	if float64(after) <= least {
		return 0
	}
	slow := int64(max(least, math.Sqrt(float64(before)*float64(after))))
	var holders []int
	for i, batch := range b.batches {
		if batch.Max > slow {
			holders = append(holders, i)
		}
	}
	if len(holders) < minRecurrences || 2*(holders[len(holders)-1]-holders[0]+1) < len(b.batches) {
		return 0
	}
	countA, timeA := a.kept.Above(slow)
	countB, timeB := b.kept.Above(slow)
	excess := func(count uint64, time int64, of *sample) float64 {
		return float64(time-int64(count)*before) / float64(of.kept.Count)
	}
	added := excess(countB, timeB, b) - excess(countA, timeA, a)
	// A short run cannot give strong evidence, so less is asked of a tail that costs a great deal.
	doubt := 0.035
	if added > mean(&a.kept)/2 {
		doubt = 0.15
	}
	if added < 2*minImpact*mean(&a.kept) || chance(countA+a.hiccups.count, a.kept.Count+a.hiccups.count, countB, b.kept.Count) > doubt {
		return 0
	}
	return added
}

// chance returns the probability that B gets at least slowB of the slow durations if they are dealt out at
// random. This is Fisher's exact test.
func chance(slowA, allA, slowB, allB uint64) (p float64) {
	logChoose := func(n, k uint64) float64 {
		all, _ := math.Lgamma(float64(n + 1))
		chosen, _ := math.Lgamma(float64(k + 1))
		rest, _ := math.Lgamma(float64(n - k + 1))
		return all - chosen - rest
	}
	slow := slowA + slowB
	ways := logChoose(allA+allB, slow)
	for inB := slowB; inB <= min(slow, allB); inB++ {
		p += math.Exp(logChoose(allB, inB) + logChoose(allA, slow-inB) - ways)
	}
	return p
}
