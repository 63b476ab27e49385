package steps

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file finds the code behind each gap, once causes.go has found its cause.

const (
	// maxPlaces bounds the places of a stretch. Those of late launches, which may be very many, get half of that.
	maxPlaces = 1 << 12
	maxSpells = 1 << 10
	// maxCompared bounds the spells of a gap that are compared to find the largest place. They are the longest.
	maxCompared = 64
)

// places divides the idle time of one stretch after another.
type places struct {
	ofGap     []model.Spell // the gap that is under way, which may lie in several stretches
	positions map[placeKey]int
	compared  []model.Spell
}

type placeKey struct {
	stack *event.Stack
	kind  uint64 // the place's cause, state and staleness
}

// findPlaces divides a gap whose cause has just been found.
func (l *timeline) findPlaces(g interval.Interval, next *operation) {
	p := &l.places
	whole := func(stack *event.Stack) {
		if stack != nil {
			p.ofGap = append(p.ofGap, model.Spell{Place: model.Place{Stack: stack, Cause: l.gapCause, Time: g.End - g.Start}, Start: g.Start, Thread: next.thread})
		}
	}
	switch l.gapCause {
	case model.IdleLaunch:
		whole(next.stack)
	case model.IdleSync:
		whole(l.host.guilty)
	case model.IdleHost:
		p.ofGap = l.samples.appendSpells(p.ofGap, g, next.thread)
	case model.IdleAlloc, model.IdleCompile, model.IdleCopy:
		// A compiler's own thread launches its trials, so a stack without the user's code says nothing of who compiles.
		if !next.forCompiler {
			p.divideAmongCalls(g, l.gapCause, l.host.inGap, next.thread)
		} else if next.stack.Site() != nil {
			whole(next.stack)
		}
	}
}

// divideAmongCalls divides a gap among the calls of its cause, in proportion to their times in it.
func (p *places) divideAmongCalls(g interval.Interval, cause model.Cause, calls []activityPart, thread uint32) {
	var total, sum int64
	for _, c := range calls {
		if causeOf[c.what] == cause {
			total += c.time
		}
	}
	from := g.Start
	for _, c := range calls {
		if causeOf[c.what] != cause {
			continue
		}
		sum += c.time
		to := min(g.Start+int64(float64(g.End-g.Start)*(float64(sum)/float64(total))), g.End)
		p.ofGap = appendSpell(p.ofGap, model.Spell{Place: model.Place{Stack: c.stack, Cause: cause, Time: to - from}, Start: from, Thread: thread})
		from = to
	}
}

// add counts in s the part of the gap from start to end. If that part is long, it returns the largest place of
// the site that has most of it.
func (p *places) add(s *model.Stretch, start, end int64) model.Place {
	p.compared = p.compared[:0]
	for _, spell := range p.ofGap {
		from := max(spell.Start, start)
		spell.Start, spell.Time = from, min(spell.Start+spell.Time, end)-from
		if spell.Time <= 0 {
			continue
		}
		p.addPlace(s, spell.Place)
		if end-start < model.MinGap {
			continue
		}
		if len(s.Spells) < maxSpells {
			s.Spells = append(s.Spells, spell)
		}
		p.compared = append(p.compared, spell)
	}
	return p.largest()
}

func (p *places) addPlace(s *model.Stretch, place model.Place) {
	if len(s.Places) == 0 {
		clear(p.positions)
	}
	key := placeKey{place.Stack, uint64(place.Cause)<<16 | uint64(place.State)<<8}
	if place.Stale {
		key.kind++
	}
	i, known := p.positions[key]
	switch {
	case known:
		s.Places[i].Time += place.Time
	case len(s.Places) < maxPlaces/2 || len(s.Places) < maxPlaces && place.Cause != model.IdleLaunch:
		if p.positions == nil {
			p.positions = map[placeKey]int{}
		}
		p.positions[key], s.Places = len(s.Places), append(s.Places, place)
	}
}

func (p *places) largest() (largest model.Place) {
	spells := p.compared
	if len(spells) == 1 {
		return spells[0].Place
	}
	if len(spells) > maxCompared {
		slices.SortStableFunc(spells, func(a, b model.Spell) int { return int(b.Time - a.Time) })
		spells = spells[:maxCompared]
	}
	var most, mostOfPlace int64
	for _, a := range spells {
		site := model.SiteOf(a.Stack)
		var ofSite, ofPlace int64
		for _, b := range spells {
			if a.Stack != b.Stack && model.SiteOf(b.Stack) != site {
				continue
			}
			ofSite += b.Time
			if a.State == b.State && a.Stale == b.Stale && model.SameCode(a.Stack, b.Stack) {
				ofPlace += b.Time
			}
		}
		if ofSite > most || ofSite == most && ofPlace > mostOfPlace {
			largest, most, mostOfPlace = a.Place, ofSite, ofPlace
		}
	}
	return largest
}

// addCopier counts in s a large copy of pageable memory.
func addCopier(s *model.Stretch, o *operation) {
	const maxCopiers = 64
	i := slices.IndexFunc(s.Copiers, func(p model.Place) bool { return p.Stack == o.stack })
	switch {
	case i >= 0:
		s.Copiers[i].Time += o.end - o.start
	case o.stack != nil && len(s.Copiers) < maxCopiers:
		s.Copiers = append(s.Copiers, model.Place{Stack: o.stack, Cause: model.IdleCopy, Time: o.end - o.start})
	}
}
