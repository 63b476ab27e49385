package steps

import (
	"cmp"
	"math"
	"slices"
)

// This file finds the cycles in a history. It knows nothing of which of them is a step.

const (
	// A turn of fewer entries than this is simple. It needs more repeats to be believed, since it may recur by chance.
	simpleTurn = 8
	// These are the least numbers of turns for a loop.
	minTurns, minSimpleTurns = 3, 8

	maxCandidates = 24 // for each context
	maxCompared   = 48 // of a cycle's segments
)

// A cycle is a feature that recurs with much the same entries in between.
type cycle struct {
	marks   []int  // the indexes at which the feature occurs
	usual   span   // a segment from one mark to the next, of the median length
	samples []span // segments that are like the usual one
	covered int    // about how many entries are in such segments
}

func (c *cycle) length() int { return c.usual.length() }

// An occurrence sums up where one feature has been seen.
type occurrence struct {
	count, first, last int
	distance           int // between the latest two
	regular            int // the sum of the distances that were close to the one before
}

// findCycles returns the cycles whose features have the given context.
func findCycles(h *history, in span, c context) (cycles []*cycle) {
	numbers, previous := map[uint64]int{}, make([]int32, in.length())
	var all []occurrence
	for i := in.from; i < in.to; i++ {
		feature := h.feature(i, c)
		if feature == 0 {
			continue
		}
		n, known := numbers[feature]
		if !known {
			numbers[feature], all = len(all), append(all, occurrence{count: 1, first: i, last: i})
			continue
		}
		o := &all[n]
		distance := i - o.last
		if near(distance, o.distance, 4) {
			o.regular += distance
		}
		previous[i-in.from] = int32(o.last - in.from)
		o.count, o.last, o.distance = o.count+1, i, distance
	}
	for _, o := range promising(all) {
		marks := make([]int, o.count)
		for n, i := o.count-1, o.last; n >= 0; n, i = n-1, in.from+int(previous[i-in.from]) {
			marks[n] = i
		}
		found := verify(h, marks)
		if found != nil {
			cycles = append(cycles, found)
		}
	}
	return cycles
}

// near reports whether a differs from b by at most one part in so many.
func near(a, b, parts int) bool { return max(a-b, b-a)*parts <= b }

// promising returns the most regular features. Features that occur equally often nearly always mark the same
// cycle, so it takes at most two of them.
func promising(all []occurrence) (chosen []occurrence) {
	all = slices.DeleteFunc(all, func(o occurrence) bool { return o.regular == 0 })
	slices.SortFunc(all, func(a, b occurrence) int { return cmp.Or(b.regular-a.regular, a.first-b.first) })
	taken := map[int]int{}
	for _, o := range all {
		if len(chosen) < maxCandidates && taken[o.count] < 2 {
			taken[o.count]++
			chosen = append(chosen, o)
		}
	}
	return chosen
}

// verify returns the cycle that some marks make, or nil if what lies between them is not alike.
func verify(h *history, marks []int) *cycle {
	// The segments are taken evenly, but in pairs, so that a cycle of two different segments shows both.
	var segments []span
	stride := max(2*(len(marks)-1)/maxCompared, 2)
	for n := 0; n+1 < len(marks); n++ {
		s := span{marks[n], marks[n+1]}
		if n%stride < 2 && !h.has(s, isHole) {
			segments = append(segments, s)
		}
	}
	if len(segments) < minTurns-1 {
		return nil
	}
	byLength := slices.Clone(segments)
	slices.SortStableFunc(byLength, func(a, b span) int { return a.length() - b.length() })
	c := &cycle{marks: marks, usual: byLength[(len(byLength)-1)/2]}
	if c.length() < simpleTurn && len(marks) < minSimpleTurns || !slices.ContainsFunc(h.slice(c.usual.from, c.usual.to), func(e entry) bool { return e.computes() }) {
		return nil
	}
	model, unlike := newLikeness(h, c.usual), 0
	for _, s := range segments {
		if model.matches(s) {
			c.samples = append(c.samples, s)
			continue
		}
		unlike++
		if 10*unlike > 3*len(segments) {
			return nil
		}
	}
	for n := range marks[1:] {
		c.covered += min(marks[n+1]-marks[n], c.length()+c.length()/4)
	}
	c.covered += c.length()
	return c
}

// A likeness compares segments with one segment, by the sets of their short runs of symbols. Sets do not
// mind how often an inner loop has turned, and a kernel more or less changes only the few runs around it.
type likeness struct {
	h      *history
	length int
	width  int // of a run; so long that two random segments share few
	runs   map[uint64]bool
	other  map[uint64]bool
}

func newLikeness(h *history, s span) *likeness {
	counts := map[uint32]int{}
	for _, e := range h.slice(s.from, s.to) {
		counts[e.family]++
	}
	pairs := 0
	for _, n := range counts {
		pairs += n * n
	}
	const widest, sharedByChance = 12, 0.25
	l := &likeness{h: h, length: s.length(), width: 1, runs: map[uint64]bool{}, other: map[uint64]bool{}}
	equalByChance := float64(pairs) / float64(s.length()*s.length())
	for l.width < widest && math.Pow(equalByChance, float64(l.width))*float64(s.length()) > sharedByChance {
		l.width++
	}
	l.collect(s, l.runs)
	return l
}

func (l *likeness) collect(s span, runs map[uint64]bool) {
	entries := l.h.slice(s.from, s.to)
	for i := range entries {
		var hash uint64
		for j := max(i+1-l.width, 0); j <= i; j++ {
			hash = mix(hash, entries[j].family)
		}
		runs[hash] = true
	}
}

func (l *likeness) matches(s span) bool {
	if s.length() > 4*l.length {
		return false
	}
	clear(l.other)
	l.collect(s, l.other)
	shared, most := 0, max(len(l.runs), len(l.other))
	for run := range l.other {
		if l.runs[run] {
			shared++
		}
	}
	if l.length < 2*simpleTurn {
		return 5*shared >= 3*most
	}
	return 2*shared >= most
}
