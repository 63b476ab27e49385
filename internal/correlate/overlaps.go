package correlate

import "github.com/gpuspan/gpuspan/internal/model"

// This file is about started ranges that overlap without nesting, as requests on an event loop do.
// What their thread does meanwhile could be for any of them, so it goes to the innermost pushed
// range. An overlap shows at once if two of the ranges are twins, whose names differ only in
// numbers. Otherwise it shows when one of them ends before a later one.

// overlaps is the part of a process that counts twins.
type overlaps struct {
	alike      map[likeness]int
	looseTwins int32
	// While only one started range is open, which is usual, it is here and not in alike.
	lone *rangeNode
}

// A likeness is what twins share. Loose ranges have no thread, since their goroutines move.
type likeness struct {
	thread          *thread
	under           *rangeNode
	domain, pattern string
}

// twinsOf returns the counter of the twins among r's rivals: the started ranges that are directly
// above the same pushed range. The first of each name is not counted.
func (p *process) twinsOf(r *rangeNode) *int32 {
	switch {
	case r.loose:
		return &p.looseTwins
	case r.under != nil:
		return &r.under.twins
	}
	return &r.thread.twins
}

// noteStarted is called before the started range r is placed, unless r was told its parent.
func (p *process) noteStarted(r *rangeNode) {
	if len(p.started) == 0 {
		p.lone = r
		return
	}
	if p.lone != nil {
		p.count(p.lone, 1)
		p.lone = nil
	}
	p.count(r, 1)
}

// count adds 1 or -1 to the number of ranges like r.
func (p *process) count(r *rangeNode, change int) {
	if change > 0 {
		r.pattern = p.c.patterns.Of(r.Label)
	}
	key := likeness{domain: r.Domain, pattern: r.pattern}
	if !r.loose {
		key.thread, key.under = r.thread, r.under
	}
	before := p.alike[key]
	after := before + change
	r.counted = change > 0
	if after == 0 {
		delete(p.alike, key)
		return
	}
	p.alike[key] = after
	if before > 0 {
		*p.twinsOf(r) += int32(change)
	}
}

// setUnder is for a range that has outlasted the pushed range below it.
func (p *process) setUnder(r, under *rangeNode) {
	if !r.counted {
		r.under = under
		return
	}
	p.count(r, -1)
	r.under = under
	p.count(r, 1)
}

// forgetStarted is called once no later range is among the same adopters as r.
func (p *process) forgetStarted(r *rangeNode) {
	if p.lone == r {
		p.lone = nil
	}
	if r.counted {
		p.count(r, -1)
	}
	if r.adopted {
		r.thread.takeAdopters(r.loose, r.order-1)
	}
}

// adoptersOf returns t's started ranges that have been given something since they were last
// emptied, in the order begun. Only those need a visit when an overlap shows.
func (t *thread) adoptersOf(loose bool) *[]*rangeNode {
	if loose {
		return &t.looseAdopters
	}
	return &t.adopters
}

// adopts notes that r, which is t's innermost range, may be given something.
func (t *thread) adopts(r *rangeNode) {
	if !r.adopted {
		adopters := t.adoptersOf(r.loose)
		r.adopted, *adopters = true, append(*adopters, r)
	}
}

// takeAdopters removes those that were begun after the given order. The result is valid until the next adoption.
func (t *thread) takeAdopters(loose bool, after uint64) []*rangeNode {
	adopters := t.adoptersOf(loose)
	all, i := *adopters, len(*adopters)
	for ; i > 0 && all[i-1].order > after; i-- {
		all[i-1].adopted = false
	}
	*adopters = all[:i]
	return all[i:]
}

// untangle is called when the started range r ends while later ones are open on its thread.
func (p *process) untangle(r *rangeNode) {
	t, misled := r.thread, false
	for _, loose := range []bool{true, false} {
		// A goroutine that keeps its thread is not disturbed by the end of another's range.
		if r.loose && !loose {
			break
		}
		for _, later := range t.takeAdopters(loose, r.order) {
			p.evict(later, later.under)
			if later.home != nil && p.dropGuessedTotals(later) {
				misled = true
			}
		}
	}
	if misled && r.home != nil {
		p.dropGuessedTotals(r)
	}
}

// evict moves the contents of a started range, and of the started ranges that have ended in it, to another.
func (p *process) evict(from, to *rangeNode) {
	for _, child := range from.children[from.told:] {
		if child.Kind == model.Started && !child.context.valid() {
			p.evict(child, to)
		}
	}
	for from.openKids.first != nil && !from.openKids.first.context.valid() {
		p.placeRange(from.openKids.first, to)
	}
	p.moveContents(from, to)
}

// inDoubt reports whether r, a container, may yet turn out to overlap the started range below it.
// That is known only when one of them ends, and r's contents must leave before.
func (r *rangeNode) inDoubt() bool {
	rivals := func(r *rangeNode) bool { return r != nil && r.Kind == model.Started && !r.Given && !r.Proxy }
	return r.open && rivals(r) && rivals(r.below())
}

// homeInDoubt returns a home for the contents of a container that is in doubt. Their traces link to
// the innermost pushed range, as in any overlap. They count towards the container's totals, which
// can still be dropped.
func (p *process) homeInDoubt(container *rangeNode) *home {
	h, safe := container.home, p.homeOf(container.under)
	if h.doubt == nil || h.doubt.ref != safe.ref {
		p.closeDoubt(h)
		h.doubt = &home{name: safe.name, ref: safe.ref, context: safe.context, container: container, doubtful: true}
	}
	return h.doubt
}

func (p *process) closeDoubt(h *home) {
	if h.doubt != nil {
		p.closeWindow(h.doubt)
	}
}

// dropGuessedTotals is for a container that has turned out to overlap another. If its totals have
// work from the overlap, it starts them afresh and returns true.
func (p *process) dropGuessedTotals(container *rangeNode) bool {
	p.closeDoubt(container.home)
	t := container.home.trace
	if !t.totals.guessed {
		return false
	}
	container.Incomplete = container.Incomplete || t.totals.certain
	t.totals = &totals{container: container}
	return true
}
