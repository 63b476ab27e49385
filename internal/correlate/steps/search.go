package steps

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file decides when to search for a loop, and when to believe what was found.

const (
	// maxLoops bounds the loops that are followed at one time. The one that has been absent longest makes room,
	// and rests until a search finds it again.
	maxLoops = 4
	// maxNumbered bounds the loops of a process's whole life.
	maxNumbered = 64
	// A loop that has turned this often is no part of a longer step, or that would have been found.
	provenTurns = 4 * maxLayers

	searchPeriod = int64(250 * time.Millisecond)
)

// A loop is one that is being followed. Exactly one of its two followers is set.
type loop struct {
	model.Loop
	byLandmarks *follower
	byRange     *rangeFollower
	lockstep    *lockstep // nil unless rivals run it together

	length int   // of a usual turn, in entries
	usual  int64 // the duration of a usual recent step
	rigid  bool  // nearly all its turns have that length
	warmUp uint64

	turns    []turn // those that have been recognised, and have not become steps yet
	count    uint64 // of its steps
	lastSeen int    // the index at which its latest step began
	recent   int    // the index of the first entry that is at most a few of its steps old
}

// A search remembers what the latest search for a loop has looked at, and what came of it.
type search struct {
	at        int64 // its time
	size      int   // the entries that it looked at
	fresh     int   // the entries since then that could be part of a loop
	fruitless int   // how many searches in a row have found nothing new, while a loop was known or the history long
	suspects  bool  // it has found a loop that is not believed yet
	retry     int64 // when that loop may be believed
}

// searchIsDue keeps the cost of all searches in proportion to the number of entries: the history must have grown
// by a share, or much time must have passed. Both limits rise while searching is in vain.
func (t *Tracker) searchIsDue(now int64) bool {
	const timePerEntry = int64(200 * time.Microsecond) // a search takes a few thousandths of that
	h, s, l := &t.history, &t.search, t.open.loop
	following := l != nil && h.settled-t.open.to <= 4*l.length+16 && h.at(h.settled-1).time-h.at(t.open.to-1).time <= max(4*l.usual, maxQuiet)
	patience := s.fruitless / 2
	switch {
	case t.enclosures.needSearch(h):
		return true
	case now-s.at < searchPeriod, s.fresh == 0 && !s.suspects, following && t.searchFrom >= t.open.from:
		return false
	case s.retry != 0 && now >= s.retry:
		return true
	case following:
		return s.fresh >= s.size<<s.fruitless
	}
	return s.fresh > 0 && (s.fresh >= s.size/2<<patience || now-s.at >= max(int64(s.size)*timePerEntry, 4*searchPeriod)<<patience)
}

// isProven reports whether l is known to be no part of a longer step.
func (l *loop) isProven() bool {
	return l.count >= provenTurns || l.byRange != nil && l.count >= maxSamples
}

// searchHistory looks for loops that are not known yet. If final is set, no more entries will come.
func (t *Tracker) searchHistory(now int64, final bool) {
	const mostFruitless = 10
	in := span{max(t.searchFrom, t.history.first), t.history.settled}
	known, fruitless := slices.Clone(t.loops), t.search.fruitless
	t.search = search{at: now, size: in.length()}
	if t.enclosures.needSearch(&t.history) {
		t.enclosures.end = 0
	}
	t.setTrialsAside(in)
	t.searchIn(in, in, now, final, 2)
	if slices.Equal(t.loops, known) && (len(t.loops) > 0 || !t.search.suspects && in.length() >= maxUnclaimed/4) {
		t.search.fruitless = min(fruitless+1, mostFruitless)
	}
}

// misfits describes the latest steps, if each has far more entries than its loop's turn.
type misfits struct {
	from, count int
	searched    int // what count was at the latest search
}

// searchMisfits looks for a loop in those steps alone. Training that follows an evaluation passes for more of it at first.
func (t *Tracker) searchMisfits(now int64) {
	m := &t.misfits
	if m.count >= max(maxSamples, m.searched+m.searched/4) {
		in := span{max(m.from, t.history.first), t.history.settled}
		m.searched = m.count
		t.searchIn(in, in, now, false, 0)
	}
}

// searchIn looks for the widest loop in some entries, and then for others before and after that.
func (t *Tracker) searchIn(in, whole span, now int64, final bool, depth int) {
	if in.to <= t.divided || in.length() < minTurns {
		return
	}
	found, turns, patience := t.find(in, findSeries(&t.history, t.ranges, in))
	if found == nil {
		return
	}
	t.judge(found, turns, patience, whole, now, final)
	extent := extentOf(turns)
	// Ranges may mark only the turns of a lesser loop, such as an evaluation's. The main loop is then between them.
	if found.byRange != nil && 2*entriesIn(turns) < t.history.own(extent) {
		other, others, patience := t.find(in, nil)
		if other != nil && 2*overlapping(turns, others) < min(len(turns), len(others)) {
			t.judge(other, others, patience, whole, now, final)
		}
	}
	if depth > 0 {
		// A first turn often differs too much to be recognised, and its layers are no loop of their own.
		t.searchIn(span{in.from, extent.from - found.length}, whole, now, final, depth-1)
		t.searchIn(span{extent.to, in.to}, whole, now, final, depth-1)
	}
}

// judge follows a loop that has been found, or waits for more of it, or passes over it.
func (t *Tracker) judge(found *loop, turns []turn, p patience, whole span, now int64, final bool) {
	h := &t.history
	believedAt := p.ends(h, turns)
	// A shorter loop may have taken a part of the turn that is under way.
	over := extentOf(turns).to+found.length <= t.divided
	switch {
	case over || !matters(h, found, turns, whole) || t.knows(found, turns):
	case !t.survivesRivals(found, turns, whole):
	case t.wake(found, turns):
	case final || now >= believedAt || t.crowded():
		t.adopt(found, turns, final)
	default:
		t.search.suspects, t.search.retry = true, min(believedAt, cmp.Or(t.search.retry, believedAt))
	}
}

// find returns the widest loop in some entries, or nil. It prefers the given series of ranges. It also returns
// the loop's turns, and for how long it must have lasted to be believed.
func (t *Tracker) find(in span, all []*series) (*loop, []turn, patience) {
	h := &t.history
	if len(all) > 0 && all[0].isTurn {
		return rangeLoop(all[0])
	}
	c, context := findCycle(h, in)
	if c == nil {
		return nil, nil, patience{}
	}
	for _, s := range all {
		if s.marksTurnsOf(h, c) {
			return rangeLoop(s)
		}
	}
	p := newPattern(h, c, context)
	if p == nil {
		return nil, nil, patience{}
	}
	turns := p.turnsIn(h, in)
	if len(turns) < minTurns || p.length < simpleTurn && len(turns) < minSimpleTurns {
		return nil, nil, patience{}
	}
	return &loop{byLandmarks: newFollower(p, 0), length: p.length}, turns, patienceFor(h, c)
}

func rangeLoop(s *series) (*loop, []turn, patience) {
	l := &loop{Loop: model.Loop{Range: s.pattern}, byRange: &rangeFollower{pattern: s.pattern}, length: s.length()}
	// That many turns are enough to tell the warm-up by. Several threads must first show whether they are rivals.
	if s.isTurn && len(s.turns) >= maxSamples && (!s.threads.several || len(s.turns) >= 2*maxFeeders) {
		return l, s.turns, patience{}
	}
	return l, s.turns, patience{running: 3 * time.Second, quiet: s.isTurn || len(s.turns) >= maxSamples}
}

// findCycle tries ever longer contexts, and returns the one that worked.
func findCycle(h *history, in span) (*cycle, context) {
	c := chooseCycle(h, append(findCycles(h, in, 0), findCycles(h, in, 1)...))
	if c != nil && 2*c.covered >= in.length() {
		return c, 0
	}
	// Long contexts make many features, which is costly. Only a short turn needs them.
	in.from = max(in.from, in.to-maxUnclaimed/4)
	for _, context := range []context{anyGraph, 3, 7, 15} {
		if context == anyGraph && !h.has(in, isGraph) {
			continue
		}
		other := chooseCycle(h, findCycles(h, in, context))
		if other != nil && (c == nil || other.covered > 2*c.covered) {
			return other, context
		}
	}
	return c, 0
}

// knows reports whether a loop that is being followed accounts for the turns that were found: if it has the same
// turns, or longer ones that hold them.
func (t *Tracker) knows(found *loop, turns []turn) bool {
	h := &t.history
	extent := extentOf(turns)
	return slices.ContainsFunc(t.loops, func(l *loop) bool {
		var own []turn
		switch {
		case l.byRange != nil && l.Range == found.Range:
			return true
		case l.byRange != nil:
			own = (&rangeFollower{pattern: l.Range, previousEnd: extent.from}).follow(t.ranges, 0, extent.to, nil)
		case found.byRange != nil && !near(found.length, l.length, 4):
			return false
		default:
			own = l.byLandmarks.turnsIn(h, extent)
		}
		// A range is the program's own word, and so overrules a longer cycle.
		same := near(len(own), len(turns), 4) && (3*l.length > 2*found.length || l.runsKernelsOf(found))
		return same || (l.byRange != nil || len(own) < len(turns)) && 2*entriesIn(own) > extent.length()
	})
}

// runsKernelsOf reports whether other has no kernels of its own, so that its turns can be longer than l's only
// by more of the same, as with longer sequences.
func (l *loop) runsKernelsOf(other *loop) bool {
	if l.byLandmarks == nil || other.byLandmarks == nil {
		return false
	}
	unknown := 0
	for family := range other.byLandmarks.witnesses {
		if l.byLandmarks.witnesses[family] == nil {
			unknown++
		}
	}
	return 10*unknown <= len(other.byLandmarks.witnesses)
}

// wake follows a resting loop again if it is the one that was found, and reports whether there was one.
func (t *Tracker) wake(found *loop, turns []turn) bool {
	extent := extentOf(turns)
	i := slices.IndexFunc(t.resting, func(l *loop) bool {
		if l.byRange != nil || found.byRange != nil {
			return l.Range == found.Range
		}
		return near(found.length, l.length, 4) && near(len(l.byLandmarks.turnsIn(&t.history, extent)), len(turns), 4)
	})
	if i < 0 {
		return false
	}
	l := t.resting[i]
	t.resting, l.lastSeen = slices.Delete(t.resting, i, i+1), turns[len(turns)-1].from
	t.follow(l)
	return true
}

// adopt numbers and describes a new loop, and follows it.
func (t *Tracker) adopt(l *loop, turns []turn, final bool) {
	if t.numbered == maxNumbered {
		return
	}
	h := &t.history
	l.Number, l.lastSeen = t.numbered, turns[len(turns)-1].from
	t.numbered++
	var durations []int64
	var launches []int
	even := 0
	for n, turn := range turns {
		if turn.from < t.divided {
			l.count++
		}
		if near(turn.length(), l.length, 16) {
			even++
		}
		if n+1 < len(turns) {
			whole := span{turn.from, turns[n+1].from}
			durations = append(durations, max(h.gpuStart(turns[n+1].span)-h.gpuStart(turn.span), 0))
			launches = append(launches, int(countLaunches(h, whole).launches))
		}
	}
	l.warmUp, l.Launches, l.rigid = countWarmUp(h, turns, durations, final), median(launches), l.byRange == nil && 5*even >= 4*len(turns)
	l.Usual = median(durations[len(durations)/2:])
	l.usual = l.Usual
	t.replaceEnclosed(l, turns)
	t.follow(l)
}

// follow begins to follow a loop, from the first entry that has not been divided yet.
func (t *Tracker) follow(l *loop) {
	if l.byRange != nil {
		l.byRange = &rangeFollower{pattern: l.Range, previousEnd: t.divided}
	} else {
		l.byLandmarks = newFollower(l.byLandmarks.pattern, t.divided)
	}
	if len(t.loops) == maxLoops {
		absent := slices.MinFunc(t.loops, func(a, b *loop) int { return a.lastSeen - b.lastSeen })
		t.loops = slices.DeleteFunc(t.loops, func(l *loop) bool { return l == absent })
		t.resting, absent.turns = append(t.resting, absent), nil
	}
	t.loops = append(t.loops, l)
	slices.SortStableFunc(t.loops, func(a, b *loop) int { return b.length - a.length })
}
