package stats

import (
	"math"
	"math/bits"
	"slices"
)

// A Tally is the count, the sum and the extremes of some durations. The zero value is empty.
type Tally struct {
	Count         uint64
	Sum, Min, Max int64
}

// Add counts one duration.
func (t *Tally) Add(ns int64) {
	if t.Count == 0 {
		t.Min = ns
	}
	t.Count, t.Sum, t.Min, t.Max = t.Count+1, t.Sum+ns, min(t.Min, ns), max(t.Max, ns)
}

func (t *Tally) merge(other *Tally) {
	if other.Count == 0 {
		return
	}
	if t.Count == 0 {
		t.Min = other.Min
	}
	t.Count, t.Sum, t.Min, t.Max = t.Count+other.Count, t.Sum+other.Sum, min(t.Min, other.Min), max(t.Max, other.Max)
}

// subBuckets for each power of two put a percentile within 0.8% of the true one.
const subBuckets = 64

// A Distribution is a Tally that also gives percentiles, in bounded memory. The zero value is empty.
type Distribution struct {
	Tally
	first   int // the number of the bucket that buckets begins with
	buckets []uint32
}

func bucketOf(ns int64) int {
	shift := max(bits.Len64(uint64(ns))-bits.Len(subBuckets), 0)
	return shift*subBuckets + int(ns>>shift)
}

func middleOf(bucket int) int64 {
	shift := max(bucket/subBuckets-1, 0)
	return int64(bucket-shift*subBuckets)<<shift + (1<<shift)/2
}

// Add counts one duration. A negative one counts as 0.
func (d *Distribution) Add(ns int64) {
	ns = max(ns, 0)
	d.Tally.Add(ns)
	d.addTo(bucketOf(ns), 1)
}

func (d *Distribution) addTo(bucket int, n uint32) {
	switch {
	case d.buckets == nil:
		d.first, d.buckets = bucket, make([]uint32, 1)
	case bucket < d.first:
		d.first, d.buckets = bucket, slices.Insert(d.buckets, 0, make([]uint32, d.first-bucket)...)
	case bucket-d.first >= len(d.buckets):
		d.buckets = append(d.buckets, make([]uint32, bucket-d.first+1-len(d.buckets))...)
	}
	b := &d.buckets[bucket-d.first]
	*b += min(n, math.MaxUint32-*b)
}

// Merge adds all of other's durations to d.
func (d *Distribution) Merge(other *Distribution) {
	d.merge(&other.Tally)
	if len(other.buckets) == 0 {
		return
	}
	// Touching both ends first makes the buckets grow at most twice.
	d.addTo(other.first, 0)
	d.addTo(other.first+len(other.buckets)-1, 0)
	for i, n := range other.buckets {
		d.addTo(other.first+i, n)
	}
}

// Quantile returns the least duration that at least the share q of all durations do not exceed.
func (d *Distribution) Quantile(q float64) int64 {
	rank := uint64(math.Ceil(q * float64(d.Count)))
	switch {
	case rank >= d.Count:
		return d.Max
	case rank <= 1:
		return d.Min
	}
	var seen uint64
	for i, n := range d.buckets {
		seen += uint64(n)
		if seen >= rank {
			return min(max(middleOf(d.first+i), d.Min), d.Max)
		}
	}
	return d.Max
}

// Median returns the quantile 0.5.
func (d *Distribution) Median() int64 { return d.Quantile(0.5) }
