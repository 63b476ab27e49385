package steps

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxGaps bounds the gaps that a stretch lists.
const maxGaps = 32

// An operation is a piece of GPU work.
type operation struct {
	start, end  int64
	launched    int64
	kind        *kind
	pageable    uint64       // the bytes of a large copy of pageable memory, or 0
	stack       *event.Stack // of the code behind it, or nil
	thread      uint32       // that launched it; 0 if that is unknown
	device      uint16
	forCompiler bool
	migrates    bool
}

// A timeline goes through a process's GPU work in time order, one stretch after another.
type timeline struct {
	cuts []cut // the first is that of the stretch that comes next

	operations []operation // those that no stretch has taken
	sorted     int         // how many of them, from the first, are known to be in order
	lastEnd    int64       // of all operations

	busyUntil int64 // when the work that has been taken ends
	ownUntil  int64 // likewise, without the collectives
	// These describe the gap that begins then, once it is known.
	gapCause model.Cause
	gapLate  bool
	gapKnown bool

	host    host
	samples samples
	places  places
	stretch model.Stretch
}

// add appends a cut, and keeps it from being before the latest.
func (l *timeline) add(c cut) {
	before := l.latest()
	if before != nil {
		c.from, c.start = max(c.from, before.from), max(c.start, before.start)
	}
	l.cuts = append(l.cuts, c)
}

func (l *timeline) latest() *cut {
	if len(l.cuts) == 0 {
		return nil
	}
	return &l.cuts[len(l.cuts)-1]
}

func (l *timeline) addOperation(o operation) {
	if l.sorted == len(l.operations) && (l.sorted == 0 || o.start > l.operations[l.sorted-1].start) {
		l.sorted++
	}
	l.operations, l.lastEnd = append(l.operations, o), max(l.lastEnd, o.end)
}

// byStart gives operations an order that does not depend on the order of CUPTI's records.
func byStart(a, b operation) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(cmp.Compare(a.launched, b.launched), cmp.Compare(a.end, b.end), cmp.Compare(a.kind.exact, b.kind.exact), cmp.Compare(a.device, b.device))
}

// sort sorts only as far back as the new operations reach.
func (l *timeline) sort() {
	if l.sorted == len(l.operations) {
		return
	}
	earliest := slices.MinFunc(l.operations[l.sorted:], byStart)
	from, _ := slices.BinarySearchFunc(l.operations[:l.sorted], earliest, byStart)
	slices.SortFunc(l.operations[from:], byStart)
	l.sorted = len(l.operations)
}

// finish passes on each stretch that ends before the horizon. All work that starts before then must have been added.
// A horizon of math.MaxInt64 ends the last stretch too.
func (l *timeline) finish(horizon int64, emit func(*model.Stretch)) {
	final := horizon == math.MaxInt64
	if final && len(l.cuts) == 0 && len(l.operations) > 0 {
		l.add(cut{from: l.operations[0].launched, start: l.lastEnd})
	}
	if final && len(l.cuts) > 0 {
		l.add(cut{from: math.MaxInt64, start: l.lastEnd})
	}
	done, taken := 0, 0
	l.host.lookAgain()
	for ; done+1 < len(l.cuts) && l.cuts[done+1].start < horizon; done++ {
		l.sort()
		c, next, s := &l.cuts[done], &l.cuts[done+1], &l.stretch
		*s = model.Stretch{
			Phase: c.phase, Index: c.index, Start: c.start, End: next.start, From: c.from, To: next.from,
			Gaps: s.Gaps[:0], Places: s.Places[:0], Spells: s.Spells[:0], Copiers: s.Copiers[:0],
		}
		if l.busyUntil == 0 && len(l.operations) > 0 {
			s.Start = min(s.Start, l.operations[0].start)
			l.busyUntil = s.Start
		}
		if c.loop != nil {
			s.Loop = &c.loop.Loop
		}
		s.Launches, s.Graphs, s.Serving = c.launches, c.graphs, 2*c.forRequests > c.launches
		taken += l.fill(s, l.operations[taken:])
		if s.Phase == model.Steady && 10*s.Idle[model.Untraced] > s.Duration() {
			s.Phase = model.Partial
		}
		if s.Loop != nil || s.Duration() > 0 {
			emit(s)
		}
	}
	if done > 0 {
		l.cuts, l.operations, l.sorted = dropFirst(l.cuts, done), dropFirst(l.operations, taken), l.sorted-taken
		l.host.forget()
		l.samples.forget(l.busyUntil)
	}
}

// fill sums up the time of s, and returns how many of the operations start in it.
func (l *timeline) fill(s *model.Stretch, operations []operation) (n int) {
	s.Busy = max(min(l.busyUntil, s.End)-s.Start, 0)
	notExposed := max(min(l.ownUntil, s.End)-s.Start, 0)
	for ; n < len(operations); n++ {
		o := &operations[n]
		if o.start > l.busyUntil && l.busyUntil < s.End {
			l.addGap(s, o)
		}
		if o.start >= s.End {
			break
		}
		s.Busy += max(min(o.end, s.End)-max(o.start, l.busyUntil, s.Start), 0)
		l.busyUntil, l.gapKnown = max(l.busyUntil, o.end), false
		if o.kind.class != classCollective {
			notExposed += max(min(o.end, s.End)-max(o.start, l.ownUntil, s.Start), 0)
			l.ownUntil = max(l.ownUntil, o.end)
		}
		own := model.Amount{Count: 1, Time: o.end - o.start}
		switch {
		case o.kind.class == classKernel:
			s.Kernels.Add(own)
		case o.kind.class == classCollective:
			s.Collectives.Add(own)
		case o.pageable > 0:
			own.Bytes = o.pageable
			s.Pageable.Add(own)
			addCopier(s, o)
			fallthrough
		default:
			s.Copies.Add(own)
		}
	}
	s.Exposed = s.Busy - notExposed
	l.host.passTo(s.End, s)
	s.WaitedIn = l.host.endStretch(s)
	return n
}

// addGap counts the part of the gap before next that lies in s.
func (l *timeline) addGap(s *model.Stretch, next *operation) {
	if !l.gapKnown {
		g := interval.Interval{Start: l.busyUntil, End: next.start}
		l.gapCause, l.gapLate = l.host.explain(g, next, s)
		l.gapKnown, l.places.ofGap = true, l.places.ofGap[:0]
		if l.gapCause != model.IdleLaunch || next.stack != nil {
			l.findPlaces(g, next)
		}
	}
	start, end := max(l.busyUntil, s.Start), min(next.start, s.End)
	length := max(end-start, 0)
	s.Idle[l.gapCause] += length
	if l.gapCause == model.IdleLaunch && l.gapLate {
		s.Late += length
	}
	var place model.Place
	if len(l.places.ofGap) > 0 {
		place = l.places.add(s, start, end)
	}
	if length < model.MinGap {
		return
	}
	if len(s.Gaps) == maxGaps {
		shortest := 0
		for i := range s.Gaps {
			if s.Gaps[i].End-s.Gaps[i].Start < s.Gaps[shortest].End-s.Gaps[shortest].Start {
				shortest = i
			}
		}
		if length <= s.Gaps[shortest].End-s.Gaps[shortest].Start {
			return
		}
		s.Gaps = slices.Delete(s.Gaps, shortest, shortest+1)
	}
	s.Gaps = append(s.Gaps, model.Gap{
		Start: start, End: end, Cause: l.gapCause, Device: uint32(next.device), Next: next.kind.name, During: l.host.rangeDuring(start, end),
		Stack: place.Stack, State: place.State, Stale: place.Stale,
	})
}
