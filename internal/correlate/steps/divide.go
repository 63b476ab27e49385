package steps

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file divides the history into steps, and the stretches between them.

const (
	// maxUndivided is how long launches wait for a loop to be found in them.
	maxUndivided = int64(30 * time.Second)
	// maxSuspected replaces it while a loop has been found that is not believed yet.
	maxSuspected = int64(5 * time.Minute)
	// minAbsence is how long a loop must have made no progress before shorter loops stop waiting for its turn.
	minAbsence = int64(time.Second)
	// maxStretch is the most time for which a stretch that is no step takes launches.
	maxStretch = int64(time.Second)
	// An interruption has at least this many entries. Fewer, such as those that log a loss, are part of their step.
	minInterruption = 8
)

// A cut is the beginning of a stretch. The stretch ends at the next cut.
type cut struct {
	from, start int64
	phase       model.Phase
	loop        *loop
	index       uint64
	launchCounts
}

type launchCounts struct{ launches, graphs, forRequests uint64 }

func countLaunches(h *history, s span) (c launchCounts) {
	entries := h.slice(s.from, s.to)
	for i := range entries {
		e := &entries[i]
		if !e.hasWork() {
			continue
		}
		c.launches++
		if e.is(isGraph) {
			c.graphs++
		}
		if e.is(ForRequest) {
			c.forRequests++
		}
	}
	return c
}

// An openStep is a turn whose step lasts until it is known what follows it.
type openStep struct {
	turn
	loop *loop // nil if there is no such turn
}

// accountsFor reports whether the step's loop explains most of the entries from its beginning up to an index.
func (s *openStep) accountsFor(to int) bool {
	end := s.to
	if s.loop.byLandmarks != nil {
		end = s.from + s.loop.length // a training step may have an evaluation's landmarks at both its ends
	}
	return to-end <= max(s.loop.length/2, 4)
}

// followLoops lets each loop recognise its turns in the entries that have settled, which are those before the horizon.
func (t *Tracker) followLoops(horizon int64) {
	h := &t.history
	shorter := 0 // where the latest waiting turn of a shorter loop begins
	for _, l := range slices.Backward(t.loops) {
		f := l.byLandmarks
		if f == nil {
			l.turns = l.byRange.follow(t.ranges, t.forgottenRanges, h.settled, l.turns)
		} else {
			l.turns = f.follow(h, h.settled, l.turns)
			// A shorter loop may take minutes to make as many launches as one turn of this one has.
			l.recent = h.indexAt(horizon - max(4*l.usual, minAbsence))
			if horizon == math.MaxInt64 || f.hits > 0 && f.latest.index < min(l.recent, shorter) {
				l.turns = f.finish(h, l.turns)
			}
		}
		if len(l.turns) > 0 {
			shorter = max(shorter, l.turns[len(l.turns)-1].from)
		}
	}
}

// undecided returns the least index at which one of l's turns may begin that is not in l.turns yet.
// Before the index recent, it takes a landmark to suggest a turn.
func (l *loop) undecided(h *history, recent int) int {
	switch {
	case l.byLandmarks != nil:
		return l.byLandmarks.undecided(recent)
	case h.settled-l.byRange.previousEnd <= 4*l.length+16:
		return l.byRange.previousEnd
	}
	return h.settled
}

// takeTurns makes steps of the turns that have been recognised, in order. Where the turns of two loops overlap,
// the longer loop wins, because an evaluation's turn looks like the beginning of a training step.
func (t *Tracker) takeTurns(final bool) {
	var taken [maxLoops]int
	for {
		n := t.nextTurn(&taken, final)
		if n < 0 {
			break
		}
		t.take(t.loops[n], t.loops[n].turns[taken[n]])
		taken[n]++
	}
	for n, l := range t.loops {
		l.turns = dropFirst(l.turns, taken[n])
	}
}

// nextTurn returns the number of the loop whose turn comes next, or -1 if that cannot be known yet.
// It passes over the turns that have lost to others.
func (t *Tracker) nextTurn(taken *[maxLoops]int, final bool) (next int) {
	next = -1
	free := t.history.settled // no longer loop has a turn before this index
	for n, l := range t.loops {
		for taken[n] < len(l.turns) && t.isTaken(l, &l.turns[taken[n]]) {
			taken[n]++
		}
		switch {
		case taken[n] < len(l.turns):
			own := &l.turns[taken[n]]
			if own.to <= free || final && next < 0 {
				next = n
			}
			free = min(free, own.from)
			// A range need not hold all of its step, and the rest is no turn of a shorter loop.
			if l.byRange != nil && t.open.loop == l && near(own.from-t.open.from, l.length, 8) {
				free = min(free, t.open.from)
			}
		case !final && len(t.loops) > 1:
			free = min(free, l.undecided(&t.history, l.recent))
		}
	}
	return next
}

func (t *Tracker) isTaken(l *loop, next *turn) bool {
	if t.open.loop == nil {
		return next.from < t.divided
	}
	return next.from <= t.open.from || l != t.open.loop && next.from < t.open.to
}

// take makes next the open step, and ends the one before.
func (t *Tracker) take(l *loop, next turn) {
	h, open := &t.history, &t.open
	start := h.gpuStart(next.span)
	if start == 0 {
		return // none of its work was captured
	}
	if !l.admits(h, next) {
		if open.loop == l {
			open.to = min(open.to, next.from)
			t.cutLastStep(next.from)
		}
		return
	}
	if open.loop != nil {
		open.to = min(open.to, next.from)
		duration := start - h.gpuStart(open.span)
		if open.loop == l && !open.accountsFor(next.from) {
			t.misfits.from, t.misfits.count = cmp.Or(t.misfits.from, open.from), t.misfits.count+1
		} else {
			t.misfits = misfits{}
		}
		// If the turn's beginning has been misjudged, an interruption is inside it.
		if open.loop == l && !t.interrupts(span{open.to, next.from}, duration) {
			t.cutStep(next.from, 2*duration <= 3*l.usual || !l.rigid || open.length() < l.length+minInterruption || t.recompiles(open.span))
			l.usual += max(min(duration-l.usual, l.usual), -l.usual) / 16
		} else {
			t.cutLastStep(next.from)
		}
	}
	t.cutOutside(next.from)
	t.open, l.lastSeen = openStep{next, l}, next.from
}

// interrupts reports whether the entries between the open step's turn and the next turn are something apart,
// such as an evaluation or a checkpoint. With them, the step would have the given duration. Compiling is not
// apart: it makes its step slow.
func (t *Tracker) interrupts(between span, duration int64) bool {
	l := t.open.loop
	h, whole := &t.history, span{t.open.from, between.to}
	if h.has(whole, isHole) {
		return true
	}
	return 2*duration > 3*l.usual && min(between.length(), whole.length()-l.length) >= minInterruption && !t.recompiles(between)
}

// recompiles reports whether some entries only compile, and then perhaps run the open step's work in another way,
// as XLA does the first time.
func (t *Tracker) recompiles(s span) bool {
	h := &t.history
	// An evaluation may compile too, but the host then takes its result.
	takesResult := slices.ContainsFunc(h.slice(s.from, s.to), func(e entry) bool {
		return !e.is(ForCompiler) && (e.is(isWait) || e.class == classDownload)
	})
	return h.has(s, afterCompile|ForCompiler) && !takesResult && workIn(h, s).time <= t.open.loop.usual
}

// cutStep makes a step of the open turn and the entries after it, up to an index. It is whole if the next step begins there.
func (t *Tracker) cutStep(to int, whole bool) {
	h, open := &t.history, &t.open
	l := open.loop
	c := cut{from: cmp.Or(open.opened, h.at(open.from).time), start: h.gpuStart(open.span), phase: model.Steady, loop: l, index: l.count}
	c.launchCounts = countLaunches(h, span{open.from, to})
	switch {
	case l.count < l.warmUp:
		c.phase = model.WarmUp
	case !whole || open.clipped:
		c.phase = model.Partial
	}
	l.count++
	// The history is kept for as long as a longer step may yet show in it. A range around the loop may be such a step.
	enclosed := l.byRange == nil && h.at(open.from).is(InTurnRange) && h.at(to-1).is(InTurnRange)
	if whole && l.isProven() && open.accountsFor(to) && !enclosed {
		t.searchFrom, t.search = to, search{at: t.search.at, fruitless: t.search.fruitless}
	}
	t.timeline.add(c)
	t.divided, open.loop = to, nil
}

// cutLastStep ends the open step with its own work, because no step of its loop follows directly. The entries
// from the given index on belong to something else.
func (t *Tracker) cutLastStep(limit int) {
	h, own := &t.history, t.open.span
	end := h.gpuEnd(own)
	t.cutStep(own.to, false)
	// The calls that began before its work had ended are its own, such as a last wait.
	from := max(end, h.at(own.to-1).time+1)
	for i := own.to; i < min(limit+1, h.next()); i++ {
		if h.at(i).isLaunch() {
			from = min(from, h.at(i).time)
			break
		}
	}
	t.timeline.add(cut{from: from, start: end})
}

// cutOutside puts the entries up to an index in stretches that are no steps.
func (t *Tracker) cutOutside(to int) {
	h := &t.history
	for ; t.divided < to; t.divided++ {
		e := h.at(t.divided)
		if !e.hasWork() {
			continue
		}
		c := t.timeline.latest()
		if c == nil || c.loop != nil || e.time-c.from > maxStretch || c.launches >= maxHistory/8 {
			t.timeline.add(cut{from: e.time, start: e.start})
			c = t.timeline.latest()
		}
		own := countLaunches(h, span{t.divided, t.divided + 1})
		c.launches, c.graphs, c.forRequests = c.launches+1, c.graphs+own.graphs, c.forRequests+own.forRequests
	}
}

// giveUp stops waiting for a turn in the entries that are too old, and in those that can be in none.
// If the tracker holds too much, it gives up on the older half.
func (t *Tracker) giveUp(now int64, final bool) {
	h := &t.history
	patience := maxUndivided
	if t.search.suspects {
		patience = maxSuspected
	}
	for _, l := range t.loops {
		patience = max(patience, 4*l.usual)
	}
	from := t.divided
	if t.open.loop != nil {
		from = t.open.to
	}
	to := from
	switch {
	case t.crowded():
		to = (from + h.settled + 1) / 2
	case !t.search.suspects:
		to = max(from, h.settled-t.Reach())
	}
	limit := h.settled
	if t.open.loop != nil && !final {
		limit = t.open.loop.undecided(h, 0) // its next turn may have stalled halfway
	}
	for to < limit && (final || now-h.at(to).time > patience || t.open.loop == nil && h.at(to).is(ignored)) {
		to++
	}
	if t.open.loop != nil {
		// A step may stall for any time, so only other work ends it.
		if !final && (to-from < minInterruption || t.recompiles(span{from, to})) && !t.crowded() {
			return
		}
		t.cutLastStep(to)
	}
	t.cutOutside(to)
}
