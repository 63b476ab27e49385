package narrow

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxQueued bounds a queue, such as that of a process whose ranges have no GPU work and so no stretches.
const maxQueued = 1 << 21

// A queue takes intervals in any order, and gives them back in the order of their starts. The zero value is empty.
type queue[T any] struct {
	entries  []entry[T]
	unsorted bool
	reach    int64 // the latest end of those that it has given back
}

type entry[T any] struct {
	interval.Interval
	value T
}

func (q *queue[T]) add(i interval.Interval, value T) {
	if len(q.entries) >= maxQueued {
		q.entries = q.entries[maxQueued/2:]
	}
	q.unsorted = q.unsorted || len(q.entries) > 0 && i.Start < q.entries[len(q.entries)-1].Start
	q.entries = append(q.entries, entry[T]{i, value})
}

// before removes and returns the entries that start before a time.
func (q *queue[T]) before(end int64) (taken []entry[T]) {
	if q.unsorted {
		slices.SortFunc(q.entries, func(a, b entry[T]) int { return cmp.Compare(a.Start, b.Start) })
		q.unsorted = false
	}
	n := 0
	for n < len(q.entries) && q.entries[n].Start < end {
		n++
	}
	taken, q.entries = q.entries[:n], q.entries[n:]
	return taken
}

// within removes the entries that start before span ends, and calls each, unless it is nil, with those that start
// in it. It returns the parts of span that any entry covers, also one that was removed earlier.
func (q *queue[T]) within(span interval.Interval, each func(*entry[T])) (parts []interval.Interval) {
	if q.reach > span.Start {
		parts = append(parts, interval.Interval{Start: span.Start, End: min(q.reach, span.End)})
	}
	taken := q.before(span.End)
	for i := range taken {
		e := &taken[i]
		q.reach = max(q.reach, e.End)
		if part, ok := cut(e.Start, e.End, span); ok {
			parts = append(parts, part)
		}
		if each != nil && e.Start >= span.Start {
			each(e)
		}
	}
	return parts
}

// A backlog counts the work that has been reported but has not come in a trace yet, by the time of its launch.
// It is in order of time.
type backlog []slot

// A slot counts the launches of about a millisecond.
type slot struct{ from, work int64 }

const slotLength = 1 << 20

func (b *backlog) add(launched, n int64) {
	from, i, found := launched&^(slotLength-1), len(*b)-1, true
	if i < 0 || (*b)[i].from != from {
		i, found = slices.BinarySearchFunc(*b, from, func(s slot, from int64) int { return cmp.Compare(s.from, from) })
	}
	switch {
	case found:
		(*b)[i].work += n
	case n > 0:
		*b = slices.Insert(*b, i, slot{from, n})
	}
}

// remove takes the work of r's subtree out.
func (b *backlog) remove(r *model.Range) {
	for _, l := range r.Launches {
		b.add(l.Time, -int64(len(l.Work)))
	}
	for _, child := range r.Ranges {
		b.remove(child)
	}
}

func (b *backlog) giveUpBefore(at int64) {
	for len(*b) > 0 && (*b)[0].from < at {
		*b = (*b)[1:]
	}
}

// earliest returns a time before which no launch's trace is still to come.
func (b *backlog) earliest() int64 {
	for len(*b) > 0 && (*b)[0].work <= 0 {
		*b = (*b)[1:]
	}
	if len(*b) == 0 {
		return math.MaxInt64
	}
	return (*b)[0].from
}
