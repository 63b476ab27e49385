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
)

// A cycle is a feature that recurs with much the same entries in between.
type cycle struct {
	marks   []int   // the indexes at which the feature occurs
	usual   span    // a segment from one mark to the next, of the median length
	samples []span  // segments that are like the usual one
	even    float64 // the share of all segments that have the usual length
	covered int     // about how many entries are in such segments
}

func (c *cycle) length() int { return c.usual.length() }

// isSimpleWithGraph reports whether a usual turn is simple and replays a graph.
func (c *cycle) isSimpleWithGraph(h *history) bool {
	return c.length() < simpleTurn && h.has(c.usual, isGraph)
}

// pace returns the usual time of a turn, on the host or on the GPU, whichever is longer.
func (c *cycle) pace(h *history) int64 {
	var times []int64
	for _, s := range c.fewSamples() {
		times = append(times, max(h.at(s.to).time-h.at(s.from).time, h.gpuEnd(s)-h.gpuStart(s)))
	}
	return median(times)
}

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

// promising returns the most regular features. Features that occur about equally often nearly always mark the
// same cycle, so it takes only a few of them.
func promising(all []occurrence) (chosen []occurrence) {
	all = slices.DeleteFunc(all, func(o occurrence) bool { return o.regular == 0 })
	slices.SortFunc(all, func(a, b occurrence) int { return cmp.Or(b.regular-a.regular, a.first-b.first) })
	taken := map[int]int{}
	for _, o := range all {
		frequency := int(4 * math.Log2(float64(o.count)))
		if 8*o.regular >= all[0].regular && taken[frequency] < 2 {
			taken[frequency]++
			chosen = append(chosen, o)
		}
	}
	return chosen
}

// verify returns the cycle that some marks make, or nil if what lies between them is not alike.
func verify(h *history, marks []int) *cycle {
	// The segments are taken in blocks, because every n'th one might be just those that log.
	const blocks, inBlock = 3, 20
	var segments []span
	stride := max((len(marks)-1)/blocks, inBlock)
	for n := 0; n+1 < len(marks); n++ {
		s := span{marks[n], marks[n+1]}
		if n%stride < inBlock && !h.has(s, isHole) {
			segments = append(segments, s)
		}
	}
	if len(segments) < minTurns-1 {
		return nil
	}
	byLength := slices.Clone(segments)
	slices.SortStableFunc(byLength, func(a, b span) int { return a.length() - b.length() })
	c := &cycle{marks: marks, usual: byLength[(len(byLength)-1)/2]}
	if c.length() < simpleTurn && len(marks) < minSimpleTurns || !slices.ContainsFunc(h.slice(c.usual.from, c.usual.to), func(e entry) bool { return e.computes() && !e.is(ignored) }) {
		return nil
	}
	mostUnlike := 3 * len(segments) / 10
	if c.length() < simpleTurn {
		mostUnlike = max(len(segments)-minSimpleTurns/2, 0) / 6
	}
	model, unlike := newLikeness(h, c.usual), 0
	for _, s := range segments {
		if model.matches(s) {
			c.samples = append(c.samples, s)
			continue
		}
		unlike++
		if unlike > mostUnlike {
			return nil
		}
	}
	// If most segments have one length, the shorter ones are something else, such as an evaluation's passes.
	usual := slices.DeleteFunc(slices.Clone(c.samples), func(s span) bool { return !near(s.length(), c.length(), 16) })
	c.even = float64(len(usual)) / float64(len(segments))
	shortest := 0
	if 2*len(usual) > len(c.samples) {
		c.samples, shortest = usual, c.length()-c.length()/16
	}
	for n := range marks[1:] {
		length := marks[n+1] - marks[n]
		if length >= shortest {
			c.covered += min(length, c.length()+c.length()/4)
		}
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
	usual  []entry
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
	l := &likeness{h: h, length: s.length(), usual: h.slice(s.from, s.to), width: 1, runs: map[uint64]bool{}, other: map[uint64]bool{}}
	equalByChance := float64(pairs) / float64(s.length()*s.length())
	for l.width < widest && math.Pow(equalByChance, float64(l.width))*float64(s.length()) > sharedByChance {
		l.width++
	}
	l.collect(s, l.runs)
	return l
}

// collect adds the runs of s. Like a context, each is on one GPU.
func (l *likeness) collect(s span, runs map[uint64]bool) {
	var recent [256]uint64
	entries := l.h.slice(s.from, s.to)
	for i := range entries {
		var hash uint64
		for j, n := i, 0; j >= 0 && n < l.width; j-- {
			if entries[j].device == entries[i].device {
				hash, n = mix(hash, entries[j].family), n+1
			}
		}
		// Most runs repeat, and testing for one in a small table costs far less than adding it again.
		place := &recent[hash>>56]
		if *place != hash {
			*place, runs[hash] = hash, true
		}
	}
}

func (l *likeness) matches(s span) bool {
	if s.length() > 4*l.length {
		return false
	}
	if sameFamilies(l.h.slice(s.from, s.to), l.usual) {
		return true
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

// sameFamilies reads only that field, where slices.EqualFunc would copy each entry.
func sameFamilies(a, b []entry) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i].family != b[i].family {
			return false
		}
	}
	return true
}
