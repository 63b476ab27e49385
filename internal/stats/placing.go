package stats

import (
	"math"
	"slices"
	"sort"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file finds the step that each event of a trace belongs to, by its time on the host. A trace may come
// before or after the stretches that hold its events, so both are remembered for a while.

const (
	// maxDeferred bounds the events of a process that wait for their stretches.
	maxDeferred = 1 << 19
	// maxDeferredWithoutWork does so for a process that has had no GPU work, and may never get a stretch.
	maxDeferredWithoutWork = 1 << 13
	// maxStreaks bounds the streaks of a process that wait for their events.
	maxStreaks = 1 << 14
)

// A placer places the events of one running process.
type placer struct {
	process  *model.Process
	timeline *Timeline   // nil until it has had a stretch
	loops    []*loopSums // by [model.Loop.Number]

	judged   int64    // its stretches so far hold all its calls before this time
	streaks  []streak // in order
	deferred []timing // its events from after judged
	retryAt  int      // the length of deferred at which it is looked through again
	dropped  int64    // the latest time of an event that there was no room to defer

	// These say when each row last occurred on the host, plus 1, so that 0 means never.
	latestWork, latestRange, latestStall []int64
}

// A streak is some steady steps of one loop that follow each other directly. Its times are on the host.
type streak struct {
	from, to int64
	longest  int64 // of its steps
	sums     *loopSums
}

// A timing is what the tables need of one event.
type timing struct {
	first, last int64 // the times of its first and last call
	ns          int64
	busy        int64  // of a range, or unknownBusy
	bytes       uint64 // of a copy
	index       int32  // of its row
	use         int32  // its number, or 0 if it has none
	of          subject

	partialHost, partialBusy bool // of a range; see [RangeRow]
}

const unknownBusy = -1

type subject uint8

const (
	ofWork subject = iota
	ofRange
	ofStall
)

func (t *Tables) placer(from *model.Process) *placer {
	if t.latest != nil && t.latest.process == from {
		return t.latest
	}
	i := slices.IndexFunc(t.running, func(p *placer) bool { return p.process == from })
	if i < 0 {
		i, t.running = len(t.running), append(t.running, &placer{process: from, dropped: math.MinInt64})
	}
	t.latest = t.running[i]
	return t.latest
}

// Stepped implements [model.StepObserver].
func (t *Tables) Stepped(from *model.Process, s *model.Stretch) {
	t.Loops.Stepped(from, s)
	p := t.placer(from)
	p.timeline, p.judged = t.Loops.timeline(from), max(p.judged, s.To)
	if t.Detailed {
		t.addIdleByCode(&t.code, s)
	}
	if s.Phase != model.Steady {
		return
	}
	sums := cell(&p.loops, s.Loop.Number)
	if sums.loop == nil {
		sums.loop, sums.from = p.timeline.Loops[s.Loop.Number], s.From
	}
	if s.From <= p.dropped {
		return // counting a step without all its events would make every figure per step too low
	}
	sums.steps, sums.time = sums.steps+1, sums.time+s.Duration()
	if t.Detailed {
		t.addIdleByCode(&sums.code, s)
	}
	last := len(p.streaks) - 1
	if last >= 0 && p.streaks[last].sums == sums && p.streaks[last].to == s.From {
		p.streaks[last].to, p.streaks[last].longest = s.To, max(p.streaks[last].longest, s.To-s.From)
		return
	}
	p.streaks = append(p.streaks, streak{from: s.From, to: s.To, longest: s.To - s.From, sums: sums})
	if len(p.streaks) > maxStreaks {
		t.placeDeferred(p, false)
		p.streaks = slices.Delete(p.streaks, 0, maxStreaks/2)
	}
}

// place counts an event for its step, now or once that step is known.
func (t *Tables) place(p *placer, e *timing) {
	latest := &p.latestWork
	switch e.of {
	case ofWork:
	case ofRange:
		latest = &p.latestRange
	case ofStall:
		latest = &p.latestStall
	}
	if int(e.index) >= len(*latest) {
		*latest = append(*latest, make([]int64, int(e.index)+1-len(*latest))...)
	}
	(*latest)[e.index] = max((*latest)[e.index], e.last+1)
	if e.first < p.judged {
		t.countSteady(p, e)
		return
	}
	p.deferred = append(p.deferred, *e)
	if len(p.deferred) >= p.retryAt {
		t.placeDeferred(p, false)
	}
}

// placeDeferred places the deferred events whose stretches have come. If the process has ended, or too
// many events remain, those are dropped.
func (t *Tables) placeDeferred(p *placer, ended bool) {
	waiting := p.deferred[:0]
	for i := range p.deferred {
		e := &p.deferred[i]
		if e.first < p.judged {
			t.countSteady(p, e)
		} else {
			waiting = append(waiting, *e)
		}
	}
	limit := maxDeferred
	if p.timeline == nil && p.latestWork == nil {
		limit = maxDeferredWithoutWork
	}
	if ended || len(waiting) > limit-limit/8 {
		for i := range waiting {
			p.dropped = max(p.dropped, waiting[i].first)
		}
		waiting = waiting[:0]
	}
	p.deferred, p.retryAt = waiting, min(max(2*len(waiting), 1024), limit)
}

// countSteady counts an event if it is within a steady step. A range around several steps is within none.
func (t *Tables) countSteady(p *placer, e *timing) {
	i := len(p.streaks) - 1
	if i >= 0 && e.first < p.streaks[i].from {
		i = sort.Search(i, func(i int) bool { return e.first < p.streaks[i].from }) - 1
	}
	if i < 0 || e.first >= p.streaks[i].to || e.last-e.first > p.streaks[i].longest {
		return
	}
	sums := p.streaks[i].sums
	if e.use != 0 {
		sums.code.add(e.use, 1, e.ns)
	}
	switch e.of {
	case ofWork:
		t.record(cell(&sums.variants, int(e.index)), e.ns)
		sums.addBytes(int(e.index), e.bytes)
	case ofRange:
		t.recordRange(cell(&sums.ranges, int(e.index)), e)
	case ofStall:
		t.record(&sums.stalls[e.index], e.ns)
	}
}
