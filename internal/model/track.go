package model

import (
	"math"
	"sort"
)

// A Track is the history of an amount that starts at 0. It is exact until it has too many changes. It then merges
// those that are close in time, which keeps every peak. The zero value is empty.
type Track struct {
	Levels []Level // in time order
	width  int64   // changes within this time of a level's first are merged into that level
	before int64   // the amount before the first level
}

// A Level is one change to a [Track], or several that have been merged.
type Level struct {
	From, To  int64 // the times of its first change and of its last
	Low, Peak int64 // of the amounts after each change
	Last      int64 // the amount from To on
}

func (l *Level) merge(next Level) {
	l.To, l.Low, l.Peak, l.Last = next.To, min(l.Low, next.Low), max(l.Peak, next.Peak), next.Last
}

// Add takes the amount from a time on. The time must not be before that of the last change.
// The track keeps at most limit levels, which must be at least 8.
func (t *Track) Add(at, amount int64, limit int) {
	next, n := Level{at, at, amount, amount, amount}, len(t.Levels)
	if n > 0 && at-t.Levels[n-1].From < t.width {
		t.Levels[n-1].merge(next)
		return
	}
	t.Levels = append(t.Levels, next)
	if n < limit {
		return
	}
	for len(t.Levels) > limit*3/4 && t.width < math.MaxInt64/2 {
		t.width = max(2*t.width, 1024)
		t.coarsen()
	}
}

func (t *Track) coarsen() {
	kept := t.Levels[:1]
	for _, l := range t.Levels[1:] {
		last := &kept[len(kept)-1]
		if l.To-last.From < t.width {
			last.merge(l)
		} else {
			kept = append(kept, l)
		}
	}
	t.Levels = kept
}

// from returns the position of the first level that reaches a time, and the amount before that level.
func (t *Track) from(at int64) (i int, before int64) {
	i = sort.Search(len(t.Levels), func(i int) bool { return t.Levels[i].To >= at })
	if i == 0 {
		return 0, t.before
	}
	return i, t.Levels[i-1].Last
}

// Before returns the amount just before a time, or before the merged level that has that time.
func (t *Track) Before(at int64) int64 {
	_, amount := t.from(at)
	return amount
}

// Between returns the least and the largest amount in [from, to). A merged level counts whole if it touches that time.
func (t *Track) Between(from, to int64) (low, peak int64) {
	i, before := t.from(from)
	low, peak = before, before
	if i < len(t.Levels) && t.Levels[i].From <= from {
		low, peak = t.Levels[i].Low, t.Levels[i].Peak
	}
	for ; i < len(t.Levels) && t.Levels[i].From < to; i++ {
		low, peak = min(low, t.Levels[i].Low), max(peak, t.Levels[i].Peak)
	}
	return low, peak
}

// Forget drops what is known of the time before at. Later changes are then kept in more detail again.
func (t *Track) Forget(at int64) {
	i, before := t.from(at)
	t.Levels, t.before, t.width = t.Levels[i:], before, t.width/2
}

// Points calls yield with each time at which a drawing of the track changes, and the amount from then on.
// A merged level is drawn at its peak.
func (t *Track) Points(yield func(at, amount int64) bool) {
	for _, l := range t.Levels {
		if !yield(l.From, l.Peak) || l.Last != l.Peak && !yield(l.To, l.Last) {
			return
		}
	}
}
