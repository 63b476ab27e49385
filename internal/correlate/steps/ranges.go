package steps

import (
	"cmp"
	"maps"
	"slices"
	"sort"
)

// This file finds the loops that have a range of the program's own for each turn.

// maxRanges bounds the ranges that a tracker keeps for each purpose.
const maxRanges = 1 << 16

// A Range is one of the program's ranges that has ended, and that had launches in it.
type Range struct {
	Pattern string // its name without numbers
	Thread  uint32
	Depth   int
	Start   int64
	First   Position // what [Tracker.Position] was at its start
	IsTurn  bool     // its name says that it is one turn of a loop, and no range around it says so
	Clipped bool     // capture was off for some of it
}

type closedRange struct {
	Range
	to int
}

func (r *closedRange) turn() turn {
	return turn{span: span{int(r.First), r.to}, opened: r.Start, clipped: r.Clipped}
}

// rangeThreads tells whether all of some ranges are one thread's.
type rangeThreads struct {
	latest       uint32
	any, several bool
}

func (t *rangeThreads) add(r *closedRange) {
	t.latest, t.any, t.several = r.Thread, true, t.several || t.any && t.latest != r.Thread
}

// A series is the ranges of one pattern.
type series struct {
	pattern string
	depth   int
	isTurn  bool
	turns   []turn
	inside  int // the entries in them
	crossed int // how many of the ranges overlapped an earlier one
	threads rangeThreads
}

// length returns the usual number of entries from one range's start to the next one's.
func (s *series) length() int {
	var lengths []int
	for n := range s.turns[1:] {
		lengths = append(lengths, s.turns[n+1].from-s.turns[n].from)
	}
	return median(lengths)
}

// outside returns the usual number of entries from one range's end to the next one's start.
func (s *series) outside() int {
	var inside []int
	for _, t := range s.turns {
		inside = append(inside, t.length())
	}
	return s.length() - median(inside)
}

// isOfRivals reports whether s is the turns of rivals. Its ranges may then overlap, and those that do not stand for all.
func (s *series) isOfRivals(h *history) bool {
	extent := extentOf(s.turns)
	return s.isTurn && s.threads.several && 2*h.count(extent, amongRivals) > extent.length()
}

// findSeries returns the series within some entries that hold most of the entries of their time.
// Those that are named like turns come first, and then the outermost.
func findSeries(h *history, ranges []closedRange, in span) []*series {
	byPattern := map[string]*series{}
	for i := range ranges {
		r := &ranges[i]
		t := r.turn()
		if t.from < in.from || t.to > in.to {
			continue
		}
		s := byPattern[r.Pattern]
		if s == nil {
			s = &series{pattern: r.Pattern, depth: r.Depth, isTurn: r.IsTurn}
			byPattern[r.Pattern] = s
		}
		s.threads.add(r)
		if len(s.turns) > 0 && t.from < s.turns[len(s.turns)-1].to {
			s.crossed++
		} else {
			s.turns, s.inside = append(s.turns, t), s.inside+t.length()
		}
	}
	for _, s := range byPattern {
		for n := range s.turns {
			s.turns[n].ofOneThread = !s.threads.several
		}
	}
	all := slices.DeleteFunc(slices.Collect(maps.Values(byPattern)), func(s *series) bool {
		if len(s.turns) < minTurns || 10*s.crossed > len(s.turns) && !s.isOfRivals(h) {
			return true
		}
		// A wait and a copy or two may be outside even the shortest range.
		outside := s.outside()
		return outside > 3 && 5*outside > 2*s.length()
	})
	slices.SortFunc(all, func(a, b *series) int {
		switch {
		case a.isTurn && !b.isTurn:
			return -1
		case b.isTurn && !a.isTurn:
			return 1
		}
		return cmp.Or(a.depth-b.depth, b.inside-a.inside, cmp.Compare(a.pattern, b.pattern))
	})
	return all
}

// marksTurnsOf reports whether the ranges of s, whose name says nothing, are the steps of a loop that was found
// in the launches. They are not if they are parts of its turns, such as layers or the backward pass, or hold many
// whole turns, such as epochs.
func (s *series) marksTurnsOf(h *history, c *cycle) bool {
	const manyTurns = 8
	length := s.length()
	during := sort.SearchInts(c.marks, s.turns[len(s.turns)-1].to) - sort.SearchInts(c.marks, s.turns[0].from)
	if 5*length < 4*c.length() || 2*during < len(c.marks) {
		return false
	}
	if near(length, c.length(), 4) && s.outside() >= max(length/8, minInterruption) {
		return false
	}
	return length < manyTurns*c.length() || !contentsOf(h, c.usual).meetsHost()
}

// A rangeFollower recognises turns by their ranges.
type rangeFollower struct {
	pattern     string
	next        int // how many of the tracker's ranges it has looked at
	previousEnd int
	threads     rangeThreads
}

// follow appends the turns that have ended before an index. The list of ranges has lost so many from its front.
func (f *rangeFollower) follow(ranges []closedRange, forgotten, to int, turns []turn) []turn {
	for f.next = max(f.next, forgotten); f.next < forgotten+len(ranges); f.next++ {
		r := &ranges[f.next-forgotten]
		if r.to > to {
			break
		}
		if r.Pattern != f.pattern {
			continue
		}
		f.threads.add(r)
		if int(r.First) >= f.previousEnd {
			t := r.turn()
			t.ofOneThread = !f.threads.several
			turns, f.previousEnd = append(turns, t), r.to
		}
	}
	return turns
}
