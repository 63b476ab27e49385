package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file adds up idle time by site, for the findings. culprits.go picks the sites that a finding names.

const (
	maxSites       = 1 << 14 // in a run; if there are more, all are forgotten, and are then new again
	maxSitesInList = 256     // if there are more, the cheaper half is forgotten
)

// copying stands in a [siteKey] for the time of pageable copies, which is no idle time.
const copying = model.Causes

// siteFinder gives equal sites one address. The zero value is ready to use.
type siteFinder struct {
	byStack memo.Cache[*event.Stack, *model.Site]
	shared  map[model.Site]*model.Site
}

// of returns the site of a stack, which may be nil.
func (f *siteFinder) of(stack *event.Stack) *model.Site {
	return f.byStack.Get(memo.Address(stack), stack, func() *model.Site {
		site := model.SiteOf(stack)
		if f.shared[site] == nil {
			if len(f.shared) >= maxSites {
				clear(f.shared)
			}
			lazy.Set(&f.shared, site, new(site))
		}
		return f.shared[site]
	})
}

type siteKey struct {
	site  *model.Site
	cause model.Cause
	state event.ThreadState
	stale bool
}

// A siteTime adds up the places that have one key.
type siteTime struct {
	siteKey
	time    int64
	stack   *event.Stack // of the longest place
	longest int64
}

// siteTimes adds up the places of some stretches. The zero value is empty.
type siteTimes struct {
	list      []siteTime
	positions map[siteKey]int
}

func (all *siteTimes) addStretch(sites *siteFinder, s *model.Stretch) {
	for i := range s.Places {
		all.add(sites, &s.Places[i], s.Places[i].Cause)
	}
	for i := range s.Copiers {
		all.add(sites, &s.Copiers[i], copying)
	}
}

func (all *siteTimes) add(sites *siteFinder, p *model.Place, cause model.Cause) {
	key := siteKey{sites.of(p.Stack), cause, p.State, p.Stale}
	i, known := all.positions[key]
	if !known {
		if len(all.list) >= maxSitesInList {
			all.forgetCheap()
		}
		i, all.list = len(all.list), append(all.list, siteTime{siteKey: key})
		lazy.Set(&all.positions, key, i)
	}
	own := &all.list[i]
	own.time += p.Time
	if p.Time > own.longest {
		own.stack, own.longest = p.Stack, p.Time
	}
}

func (all *siteTimes) forgetCheap() {
	slices.SortStableFunc(all.list, func(a, b siteTime) int { return cmp.Compare(b.time, a.time) })
	all.list = slices.Delete(all.list, maxSitesInList/2, len(all.list))
	clear(all.positions)
	for i := range all.list {
		all.positions[all.list[i].siteKey] = i
	}
}

// of returns the times that have one of the causes.
func (all *siteTimes) of(causes ...model.Cause) (times []siteTime) {
	for _, t := range all.list {
		if slices.Contains(causes, t.cause) {
			times = append(times, t)
		}
	}
	return times
}

const (
	// maxSpells bounds a process's spells, and maxLatestTurns the turns of a series that they are compared with.
	maxSpells, maxLatestTurns = 1 << 12, 64
	// minSpell is the length of the shortest spell that is kept.
	minSpell = 2 * model.MinGap
)

// A stay is the time for which a thread was in one of a series' ranges.
type stay struct {
	start, end int64
	thread     uint32
}

// addSpells keeps the spells of s. A request's trace may come before or after the stretches that it is in, so the
// two meet only when the findings are made. When there are too many, the older half goes, unless a finding may need it.
func (p *watched) addSpells(s *model.Stretch) {
	for _, spell := range s.Spells {
		if spell.Time < minSpell || spell.Cause == model.IdleLaunch {
			continue
		}
		if len(p.spells) >= maxSpells {
			needed := slices.DeleteFunc(p.spells[:maxSpells/2], func(s model.Spell) bool { return !p.needs(s) })
			p.spells = slices.Delete(p.spells, min(len(needed), maxSpells/4), maxSpells/2)
		}
		p.spells = append(p.spells, spell)
	}
}

func (p *watched) needs(spell model.Spell) bool {
	during := func(t *turn) bool { return spell.Start < t.end && t.start < spell.Start+spell.Time }
	for _, s := range p.series {
		for i := range s.turns.slowest {
			if during(&s.turns.slowest[i]) {
				return true
			}
		}
		if during(&s.loading.latest) {
			return true
		}
	}
	return false
}

// timesDuring adds up where threads were during some stays, while the GPU was idle.
func (p *watched) timesDuring(sites *siteFinder, stays ...stay) *siteTimes {
	times := new(siteTimes)
	for _, s := range stays {
		first, _ := slices.BinarySearchFunc(p.spells, s.start, func(spell model.Spell, at int64) int { return cmp.Compare(spell.Start+spell.Time, at) })
		for i := first; i < len(p.spells) && p.spells[i].Start < s.end; i++ {
			part, ok := p.spells[i].Within(s.start, s.end)
			if ok && part.Thread == s.thread {
				times.add(sites, &part.Place, part.Cause)
			}
		}
	}
	return times
}
