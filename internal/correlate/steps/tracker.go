package steps

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	// maxHistory bounds the entries that a tracker keeps. A loop is found only if three of its turns fit.
	maxHistory = 1 << 18
	// maxUnclaimed bounds the entries that wait for a stretch while no loop is followed or suspected.
	maxUnclaimed = 1 << 16
	// maxOperations bounds the GPU work that waits for its stretch to end.
	maxOperations = 1 << 19
)

// A Position is a place in a process's sequence of launches and waits, from 1.
type Position int

// Unseen is the Position of a launch that the tracker has not been told of.
const Unseen Position = 0

// A Tracker follows one process. Its methods must be called in the order of the process's events.
type Tracker struct {
	kinds *Kinds
	emit  func(*model.Stretch)

	history         history
	ranges          []closedRange // in the order of their ends
	forgottenRanges int
	nextFlags       Flags // for the next entry
	loaded          int64 // when code was last loaded
	allocated       int   // the index of the entry after the first allocation since the latest wait or free, or 0
	computed        bool  // a kernel has been launched since the latest wait

	rivals     rivals
	search     search
	searchFrom int // no longer step can show in the entries before this index
	misfits    misfits
	enclosures enclosures
	loops      []*loop // the longest first
	resting    []*loop // those that have made room for others
	trials     int     // of an autotuner, that have been set aside
	numbered   int     // how many loops have been found

	divided  int // the entries before this index are in stretches
	open     openStep
	timeline timeline
}

// NewTracker returns a tracker that passes each stretch to emit, which must not keep it.
func NewTracker(kinds *Kinds, emit func(*model.Stretch)) *Tracker {
	return &Tracker{kinds: kinds, emit: emit, history: history{first: 1, settled: 1}, divided: 1}
}

// Position returns the position that the next launch will have.
func (t *Tracker) Position() Position { return Position(t.history.next()) }

// Begun reports whether there has been a launch.
func (t *Tracker) Begun() bool { return t.history.next() > 1 }

// Launch takes a call that gives the GPU work.
func (t *Tracker) Launch(e *event.Call, flags Flags) Position {
	next := entry{time: e.Time, thread: e.Thread, flags: flags | t.nextFlags}
	switch e.Op {
	case event.OpKernel:
		next.flags, t.computed = next.flags|needsWork, true
	case event.OpGraph:
		next.flags, next.symbol, t.computed = next.flags|isGraph, graphSymbol(e.Graph), true
	}
	t.history.entries, t.nextFlags = append(t.history.entries, next), 0
	return t.Position() - 1
}

// Wait takes the beginning of a call that waits for the GPU.
func (t *Tracker) Wait(at int64, flags Flags) {
	t.allocated = 0
	entries := t.history.entries
	if len(entries) > 0 && entries[len(entries)-1].isLaunch() {
		t.history.entries = append(t.history.entries, entry{time: at, symbol: waitSymbol, flags: flags | isWait})
	}
}

// Allocate takes the beginning of a call that allocates memory.
func (t *Tracker) Allocate() { t.allocated = cmp.Or(t.allocated, t.history.next()) }

// Free takes the beginning of a call that frees memory. Such a call waits for the GPU, and may be all that ends a short
// turn. So it counts as a wait, however quick it is, if an allocation and only a few launches have come since the previous
// wait or free. Other turns show without it, and allocators free at odd places in them.
func (t *Tracker) Free(at int64, flags Flags) {
	const fewLaunches = 32
	if t.allocated != 0 && t.history.next()-t.allocated <= fewLaunches {
		t.Wait(at, flags)
	}
	t.allocated = 0
}

// Hole says that launches may be missing at the given time.
func (t *Tracker) Hole(at int64) {
	entries := t.history.entries
	if t.Begun() && (len(entries) == 0 || !entries[len(entries)-1].is(isHole)) {
		t.history.entries = append(t.history.entries, entry{time: at, flags: isHole})
	}
}

// Ran takes a piece of the work of l, which is at a position and was made at the given time.
func (t *Tracker) Ran(at Position, launched int64, l *model.Launch, w *model.Work) {
	h := &t.history
	o := operation{start: w.Start, end: w.End, launched: launched, kind: t.kinds.of(w), stack: l.StackOf(w), device: uint16(w.Stream.Device), migrates: w.Migration != 0}
	if l.Thread != nil {
		o.thread = l.Thread.ID
	}
	if w.WorthPinning() {
		o.pageable = w.Bytes
	}
	if int(at) >= h.settled {
		e := h.at(int(at))
		o.forCompiler = e.is(ForCompiler)
		if !e.hasWork() || w.Start < e.start {
			e.start, e.stream, e.device = w.Start, w.Stream.ID, uint8(w.Stream.Device)
			if !e.is(isGraph) {
				e.symbol, e.class = symbol{o.kind.exact + w.Stream.Device, o.kind.family}, o.kind.class
				e.flags |= o.kind.flags
			}
		}
		e.end = max(e.end, w.End)
	}
	t.timeline.addOperation(o)
}

// Spent takes some time that a thread has just spent on an activity, inside the range with the given name.
// The stack may be nil.
func (t *Tracker) Spent(what Activity, start, end int64, where string, stack *event.Stack) {
	a := activity{start: start, end: end, what: what, where: where, stack: stack}
	switch what {
	case Waiting, Copying:
		a.repeats, t.computed = !t.computed, false
	case Loading:
		t.nextFlags, t.loaded = t.nextFlags|afterLoad, end
	case Compiling:
		t.nextFlags, t.loaded = t.nextFlags|afterLoad|afterCompile, end
	}
	t.timeline.host.addActivity(a)
}

// Passed takes the end of a range of the program's, which gaps may be named for.
func (t *Tracker) Passed(name string, start, end int64) {
	t.timeline.host.addRange(namedRange{start, end, name})
}

// Closed takes the end of a range that may be one turn of a loop.
func (t *Tracker) Closed(r Range) {
	if len(t.ranges) >= maxRanges {
		t.forgetRanges(maxRanges / 2)
	}
	t.ranges = append(t.ranges, closedRange{r, t.history.next()})
	t.noteEnclosure(&t.ranges[len(t.ranges)-1])
}

// Advance does what is due now. The work of all launches before the horizon has been passed to [Tracker.Ran].
// A horizon of math.MaxInt64 says that the process has ended.
func (t *Tracker) Advance(now, horizon int64) {
	if !t.Begun() && len(t.timeline.operations) == 0 {
		return
	}
	final := horizon == math.MaxInt64
	t.settle(horizon)
	t.followLoops(horizon)
	t.takeTurns(final)
	t.searchMisfits(now)
	if final || t.searchIsDue(now) || t.crowded() && t.search.suspects {
		t.searchHistory(now, final)
		t.followLoops(horizon)
		t.takeTurns(final)
	}
	if !final && t.crowded() {
		t.timeline.finish(horizon, t.emit) // the steps that were just found may make room
	}
	t.giveUp(now, final)
	t.finishStretches(horizon)
	t.forget()
}

// settle completes the entries before the horizon. If a kernel that never ends holds the horizon back, it
// gives up on the oldest.
func (t *Tracker) settle(horizon int64) {
	h := &t.history
	from := h.settled
	for ; h.settled < h.next() && (h.at(h.settled).time < horizon || h.next()-h.settled > maxHistory); h.settled++ {
		e := h.at(h.settled)
		if e.is(isHole) || e.is(needsWork) && !e.is(Capturing) && !e.hasWork() {
			t.timeline.host.addBlind(e.time)
		}
		if !e.hasWork() && h.settled > h.first {
			e.device = h.at(h.settled - 1).device
		}
		if e.is(ForRequest|ForCompiler) || !e.hasWork() && !e.is(isWait) {
			e.flags |= ignored
		} else {
			t.search.fresh++
		}
	}
	t.rivals.mark(h, span{from, h.settled})
}

// crowded reports whether the tracker holds too much that is not in a stretch yet.
func (t *Tracker) crowded() bool {
	return t.history.settled-t.divided >= maxHistory || len(t.timeline.operations) >= maxOperations
}

func (t *Tracker) finishStretches(horizon int64) {
	l := &t.timeline
	l.finish(horizon, t.emit)
	// Only graphs of very many nodes, or work whose launches are not seen, can fill the timeline between two cuts.
	if len(l.operations) >= maxOperations+maxOperations/2 && t.open.loop == nil {
		l.sort()
		if len(l.cuts) == 0 {
			l.add(cut{from: l.operations[0].launched, start: l.operations[0].start})
		}
		middle := l.operations[len(l.operations)/2]
		l.add(cut{from: middle.launched, start: middle.start})
		l.finish(l.latest().start+1, t.emit)
	}
}

// forget drops what neither a search nor a follower can need any more.
func (t *Tracker) forget() {
	const longestContext = 16
	h := &t.history
	for t.searchFrom = max(t.searchFrom, h.first, h.settled-maxHistory); t.searchFrom < h.settled && h.at(t.searchFrom).is(ignored); {
		t.searchFrom++
	}
	h.forget(min(t.searchFrom, t.divided) - longestContext)
	old, _ := slices.BinarySearchFunc(t.ranges, h.first, func(r closedRange, first int) int { return r.to - first })
	if old > 0 && 2*old >= len(t.ranges) {
		t.forgetRanges(old)
	}
}

func (t *Tracker) forgetRanges(n int) {
	t.ranges, t.forgottenRanges = dropFirst(t.ranges, n), t.forgottenRanges+n
}

// Undecided returns the host time from which it is not known yet which stretch an event is in.
// It returns math.MaxInt64 if nothing that has happened can be in a step.
func (t *Tracker) Undecided() int64 {
	for i := range t.timeline.cuts {
		if t.timeline.cuts[i].loop != nil {
			return t.timeline.cuts[i].from
		}
	}
	switch {
	case t.open.loop != nil && t.open.opened != 0:
		return t.open.opened
	case t.divided < t.history.next():
		return t.history.at(t.divided).time
	}
	return math.MaxInt64
}

// Pace returns the duration of a usual step of the loop that is under way, or 0 if none is.
func (t *Tracker) Pace() int64 {
	if t.open.loop == nil {
		return 0
	}
	return t.open.loop.usual
}

// Patience returns for how long it is worth waiting to learn which step an event is in. That is longer
// if a loop is under way or suspected, or if the process has just loaded code, as it does in a first step.
func (t *Tracker) Patience(now int64) int64 {
	if t.open.loop == nil && !t.search.suspects && (t.loaded == 0 || now-t.loaded > maxQuiet) {
		return int64(2 * time.Second)
	}
	return min(max(int64(12*time.Second), 4*t.Pace()), int64(2*time.Minute))
}

// Reach returns for how many launches it is worth waiting, likewise.
func (t *Tracker) Reach() int {
	switch {
	case t.search.suspects:
		return maxHistory
	case len(t.loops) > 0:
		return min(max(3*t.loops[0].length, maxUnclaimed), maxHistory)
	}
	return maxUnclaimed
}
