package correlate

import "github.com/gpuspan/gpuspan/internal/model"

// This file is about started ranges that overlap without nesting, as requests on an event loop do.
// What their thread does meanwhile could be for any of them, so it goes to the innermost pushed
// range. An overlap shows at once if two of the ranges are twins, whose names differ only in
// numbers. Otherwise it shows when one of them ends before a later one.

// overlaps counts the twins among a process's open started ranges.
type overlaps struct {
	names           *namer
	alike           map[likeness]int
	threadlessTwins int32
	// While only one started range is open, which is usual, it is here and not in alike.
	lone *rangeNode
}

// A likeness is what twins share. Threadless ranges have neither a thread nor a range under them.
type likeness struct {
	thread          *thread
	under           *rangeNode
	domain, pattern string
}

// A rangeOverlap is one open range's part in this file.
type rangeOverlap struct {
	pattern string // of its name, while it is counted
	twins   int32  // for a pushed range, the twins directly above it
	counted bool   // it is in overlaps.alike
	adopted bool   // it is among its thread's adopters
}

// A threadOverlap is one thread's part in this file.
type threadOverlap struct {
	twins int32 // the twins that are above no pushed range
	// Adopters are the started ranges that have been given something since they were last emptied, in the
	// order begun. Only they need a visit when an overlap shows.
	adopters, threadlessAdopters []*rangeNode
}

func newOverlaps(names *namer) overlaps { return overlaps{names: names, alike: map[likeness]int{}} }

// twinsOf returns the counter of the twins among r's rivals, which are the started ranges directly
// above the same pushed range. The first range of each name is not counted.
func (o *overlaps) twinsOf(r *rangeNode) *int32 {
	switch {
	case r.threadless:
		return &o.threadlessTwins
	case r.under != nil:
		return &r.under.overlap.twins
	}
	return &r.thread.overlap.twins
}

// hasTwins reports whether any two of the started range r and its rivals are twins.
func (o *overlaps) hasTwins(r *rangeNode) bool { return *o.twinsOf(r) > 0 }

// add takes a started range that has no context, before it is placed.
func (o *overlaps) add(r *rangeNode, othersOpen bool) {
	if !othersOpen {
		o.lone = r
		return
	}
	if o.lone != nil {
		o.count(o.lone, 1)
		o.lone = nil
	}
	o.count(r, 1)
}

// remove takes a started range that leaves its thread. No later range may be among the same adopters.
func (o *overlaps) remove(r *rangeNode) {
	if o.lone == r {
		o.lone = nil
	}
	if r.overlap.counted {
		o.count(r, -1)
	}
	if r.overlap.adopted {
		r.thread.overlap.takeAdopters(r.threadless, r.order-1)
	}
}

// count adds 1 or -1 to the number of ranges like r.
func (o *overlaps) count(r *rangeNode, change int) {
	if change > 0 {
		r.overlap.pattern = o.names.pattern(r.Label)
	}
	key := likeness{domain: r.Domain, pattern: r.overlap.pattern}
	if !r.threadless {
		key.thread, key.under = r.thread, r.under
	}
	before := o.alike[key]
	after := before + change
	r.overlap.counted = change > 0
	if after == 0 {
		delete(o.alike, key)
		return
	}
	o.alike[key] = after
	if before > 0 {
		*o.twinsOf(r) += int32(change)
	}
}

// setUnder changes r.under, for a range that has outlasted the pushed range below it.
func (o *overlaps) setUnder(r, under *rangeNode) {
	if !r.overlap.counted {
		r.under = under
		return
	}
	o.count(r, -1)
	r.under = under
	o.count(r, 1)
}

func (t *threadOverlap) adoptersOf(threadless bool) *[]*rangeNode {
	if threadless {
		return &t.threadlessAdopters
	}
	return &t.adopters
}

// adopts notes that r, which is the thread's innermost range, may be given something.
func (t *threadOverlap) adopts(r *rangeNode) {
	if !r.overlap.adopted {
		adopters := t.adoptersOf(r.threadless)
		r.overlap.adopted, *adopters = true, append(*adopters, r)
	}
}

// takeAdopters removes and returns the adopters whose order is above the given one. The result is valid
// until the next adoption.
func (t *threadOverlap) takeAdopters(threadless bool, after uint64) []*rangeNode {
	adopters := t.adoptersOf(threadless)
	all, i := *adopters, len(*adopters)
	for ; i > 0 && all[i-1].order > after; i-- {
		all[i-1].overlap.adopted = false
	}
	*adopters = all[:i]
	return all[i:]
}

// resolveOverlap is called when the started range r ends while later ones are open on its thread. What
// those were given may have been r's, so it moves to the pushed range below them.
func (p *process) resolveOverlap(r *rangeNode) {
	misled := false
	for _, threadless := range []bool{true, false} {
		// A goroutine that keeps its thread is not disturbed by the end of another goroutine's range.
		if r.threadless && !threadless {
			break
		}
		for _, later := range r.thread.overlap.takeAdopters(threadless, r.order) {
			p.evict(later, later.under)
			if later.container != nil && p.dropGuessedTotals(later) {
				misled = true
			}
		}
	}
	if misled && r.container != nil {
		p.dropGuessedTotals(r)
	}
}

// evict moves the contents of a started range, and of the started ranges that have ended in it, to another range.
func (p *process) evict(from, to *rangeNode) {
	for _, child := range from.children[from.anchored:] {
		if child.Kind == model.Started && !child.context.valid() {
			p.evict(child, to)
		}
	}
	for from.openKids.first != nil && !from.openKids.first.context.valid() {
		p.placeRange(from.openKids.first, to)
	}
	p.moveContents(from, to)
}
