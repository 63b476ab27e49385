package narrow

import (
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// narrowPlaces leaves of s's places those that explain u, which is the usage of s within some merged intervals.
// Only long gaps say when their places were. So short gaps keep theirs only if nearly all of their cause is left.
func narrowPlaces(s *model.Stretch, u *model.Usage, scope []interval.Interval) {
	mostlyLeft := func(left, all int64) bool { return 10*left >= 9*all }
	scale := func(p *model.Place, left, all int64) {
		p.Time = int64(float64(p.Time) * min(float64(left)/float64(max(all, 1)), 1))
	}
	s.Places = slices.DeleteFunc(s.Places, func(p model.Place) bool { return !mostlyLeft(u.Idle[p.Cause], s.Idle[p.Cause]) })
	for i := range s.Places {
		p := &s.Places[i]
		scale(p, u.Idle[p.Cause], s.Idle[p.Cause])
	}
	if !mostlyLeft(u.Pageable.Time, s.Pageable.Time) {
		s.Copiers = nil
	}
	for i := range s.Copiers {
		scale(&s.Copiers[i], u.Pageable.Time, s.Pageable.Time)
	}

	room := u.Idle
	s.Spells = spellsWithin(s.Spells, scope)
	for _, spell := range s.Spells {
		spell.Time = min(spell.Time, room[spell.Cause])
		if spell.Time > 0 && !mostlyLeft(u.Idle[spell.Cause], s.Idle[spell.Cause]) {
			s.Places, room[spell.Cause] = append(s.Places, spell.Place), room[spell.Cause]-spell.Time
		}
	}
}

// spellsWithin returns the parts of spells that are within some merged intervals.
func spellsWithin(spells []model.Spell, merged []interval.Interval) (parts []model.Spell) {
	for _, spell := range spells {
		for _, i := range merged {
			part, ok := spell.Within(i.Start, i.End)
			if ok {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// placed gives a part of a gap the place of the longest spell in it.
func placed(part, whole model.Gap, spells []model.Spell) model.Gap {
	if part == whole {
		return part
	}
	var longest model.Spell
	for _, spell := range spellsWithin(spells, []interval.Interval{{Start: part.Start, End: part.End}}) {
		if spell.Time > longest.Time {
			longest = spell
		}
	}
	part.Stack, part.State, part.Stale = longest.Stack, longest.State, longest.Stale
	return part
}
