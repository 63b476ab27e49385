package steps

// This file lets ranges that are named for a turn take over from a loop inside them.

// enclosures describes the ranges that are named for a turn, and that held many steps of a loop without ranges.
// They are the real steps, which came too slowly to be found before that loop was believed.
type enclosures struct {
	count int
	end   int // the index at which the latest one ends, until a search has seen it
}

// noteEnclosure makes a search due if r is one of the first such ranges.
func (t *Tracker) noteEnclosure(r *closedRange) {
	l, e := t.open.loop, &t.enclosures
	if r.IsTurn && l != nil && l.byRange == nil && r.turn().length() >= minSimpleTurns*l.length && e.count < maxSamples {
		e.count, e.end = e.count+1, r.to
	}
}

// needSearch reports whether the latest such range has settled, and no search has seen it.
func (e *enclosures) needSearch(h *history) bool { return e.end != 0 && h.settled >= e.end }

// replaceEnclosed takes a new loop and its turns so far. If those are such ranges, it replaces the loop of the open step.
func (t *Tracker) replaceEnclosed(l *loop, turns []turn) {
	inner := t.open.loop
	if l.byRange == nil || l.count == 0 || t.enclosures.count == 0 || inner == nil || inner.byRange != nil {
		return
	}
	l.Replaces = &inner.Loop
	// The inner loop may have begun to take the turn that is under way, which is then only counted.
	if t.open.from >= extentOf(turns).to && t.history.at(t.open.from).is(InTurnRange) {
		l.count++
	}
}
