package steps

import (
	"slices"
	"sort"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file says where a thread was during a gap in which it was away from CUDA.

const (
	maxPendingSamples = 1 << 17 // that wait for their gaps
	maxHelpers        = 64
)

// A sample is an [event.Sample], or the end of a thread's absence from CUDA in which it was sampled.
type sample struct {
	time   int64
	left   int64 // when the thread last returned from CUDA
	stack  *event.Stack
	thread uint32
	state  event.ThreadState
	stale  bool
	back   bool // it is no sample: the thread called CUDA
}

// samples holds the samples that the timeline has not passed, in the order of their times.
type samples struct {
	list    []sample
	helpers []uint32 // the threads that work for another, which waits meanwhile
}

// Sample takes a sample of a thread that has been away from CUDA since the given time. A helper is a thread that
// works for another, as those of PyTorch's backward pass do.
func (t *Tracker) Sample(e *event.Sample, left int64, helper bool) {
	if !t.Begun() {
		return
	}
	all := &t.timeline.samples
	all.add(sample{time: e.Time, left: left, stack: e.Stack, thread: e.Thread, state: e.State, stale: e.Age > 0})
	if helper && len(all.helpers) < maxHelpers && !slices.Contains(all.helpers, e.Thread) {
		all.helpers = append(all.helpers, e.Thread)
	}
}

// Back takes a thread's first call after a sample.
func (t *Tracker) Back(thread uint32, at int64) {
	t.timeline.samples.add(sample{time: at, thread: thread, back: true})
}

func (all *samples) add(s sample) {
	if len(all.list) >= maxPendingSamples {
		all.list = dropFirst(all.list, maxPendingSamples/2)
	}
	if len(all.list) > 0 {
		s.time = max(s.time, all.list[len(all.list)-1].time) // threads' events may be slightly out of order
	}
	all.list = append(all.list, s)
}

// before returns how many samples are from before the given time.
func (all *samples) before(at int64) int {
	return sort.Search(len(all.list), func(i int) bool { return all.list[i].time >= at })
}

// forget drops the samples from before the given time, unless that would move far more than it frees.
func (all *samples) forget(at int64) {
	n := all.before(at)
	if n > 0 && 5*n >= len(all.list) {
		all.list = dropFirst(all.list, n)
	}
}

// appendSpells appends where a thread was during a gap. Each moment goes to the nearest sample that is within
// both the gap and the same absence from CUDA. A moment without such a sample goes to none.
func (all *samples) appendSpells(spells []model.Spell, g interval.Interval, thread uint32) []model.Spell {
	within := all.list[all.before(g.Start):all.before(g.End)]
	followed := all.follow(within, thread)
	var open *sample
	var from int64
	closeAt := func(to int64) {
		place := model.Place{Stack: open.stack, Cause: model.IdleHost, State: open.state, Stale: open.stale, Time: to - from}
		if followed != thread && place.State == event.Sleeping {
			place.State = 0 // it only waits for its helper
		}
		spells = appendSpell(spells, model.Spell{Place: place, Start: from, Thread: followed})
	}
	for i := range within {
		s := &within[i]
		switch {
		case s.thread != followed:
		case s.back && open != nil:
			closeAt(s.time)
			open = nil
		case s.back:
		case open == nil:
			open, from = s, min(max(s.left, g.Start, from), s.time)
		default:
			middle := (open.time + s.time) / 2
			closeAt(middle)
			open, from = s, middle
		}
	}
	if open != nil {
		closeAt(g.End)
	}
	return spells
}

// follow returns the thread whose samples explain a gap that the given thread's launch ended. That is the thread
// itself, unless it is a helper that ran none of the user's code, and only one other thread can have called it.
func (all *samples) follow(within []sample, thread uint32) uint32 {
	if !slices.Contains(all.helpers, thread) {
		return thread
	}
	served := thread
	for i := range within {
		s := &within[i]
		switch {
		case s.thread == thread && !s.stale && s.stack.Site() != nil:
			return thread
		case s.thread == served || slices.Contains(all.helpers, s.thread):
		case served != thread:
			return thread
		default:
			served = s.thread
		}
	}
	return served
}

// appendSpell appends next, or joins it to the last spell. It leaves out a spell of which nothing is known.
func appendSpell(spells []model.Spell, next model.Spell) []model.Spell {
	if next.Time <= 0 || next.Stack == nil && next.State == 0 {
		return spells
	}
	if len(spells) > 0 {
		last := &spells[len(spells)-1]
		if last.Start+last.Time == next.Start && last.State == next.State && last.Stale == next.Stale && model.SameCode(last.Stack, next.Stack) {
			last.Time += next.Time
			return spells
		}
	}
	return append(spells, next)
}
