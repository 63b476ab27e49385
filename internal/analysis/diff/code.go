package diff

import (
	"hash/fnv"
	"math/bits"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file keeps what a Side needs to know of its stacks, beyond what its tables do.

// maxPlaces bounds the places of idle time whose variance is kept.
const maxPlaces = 1 << 17

// traits is the set of the names of the work and the stalls that some code has made. Each name is one bit, by its hash.
// A recording has no source text, so traits are how a line is known again after it has moved.
type traits uint64

// likeness returns the share of their traits that both have, or a half if neither has any.
func (t traits) likeness(other traits) float64 {
	if t|other == 0 {
		return 0.5
	}
	return float64(bits.OnesCount64(uint64(t&other))) / float64(bits.OnesCount64(uint64(t|other)))
}

// code is keyed by stacks from [stats.Tables.SharedStack], which bounds their number. The zero value is empty.
type code struct {
	traits  map[*event.Stack]traits
	ofNames memo.Cache[string, traits]
	idle    map[model.Place]moments // of the time in each steady step; the key's Time is 0
	steps   float64                 // how many steady steps there were
}

type moments struct{ sum, squares float64 }

func (s *Side) noteTrait(stack *event.Stack, name string) {
	stack = s.tables.SharedStack(stack)
	if stack == nil {
		return
	}
	if s.code.traits == nil {
		s.code.traits = map[*event.Stack]traits{}
	}
	s.code.traits[stack] |= s.code.ofNames.Get(memo.Text(name), name, func() traits {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(name))
		return 1 << (model.Scramble(hash.Sum64()) % 64)
	})
}

// notePlaces takes a steady step.
func (s *Side) notePlaces(step *model.Stretch) {
	if s.code.idle == nil {
		s.code.idle = map[model.Place]moments{}
	}
	s.code.steps++
	for _, place := range step.Places {
		ns := float64(place.Time)
		place.Stack, place.Time = s.tables.SharedStack(place.Stack), 0
		m, known := s.code.idle[place]
		if place.Stack != nil && (known || len(s.code.idle) < maxPlaces) {
			s.code.idle[place] = moments{m.sum + ns, m.squares + ns*ns}
		}
	}
}

// lines returns the lines of some of the side's tables, with their times multiplied by scale, and the time that has no line.
func (s *Side) lines(from *stats.Tables, scale float64) (lines []*line, unplaced line) {
	type key struct {
		model.Site
		after bool
	}
	keyOf := func(site model.Site, after bool) key { return key{site.LineKey(), after} }
	byKey := map[key]*line{}
	var paths display.Paths
	for _, row := range stats.Lines(from.Stacks()) {
		l := lineOf(&row, scale)
		if !row.Known() {
			unplaced = l
			continue
		}
		lines, byKey[keyOf(row.Site, row.After)] = append(lines, &l), &l
		paths.Add(row.File)
	}
	for _, l := range lines {
		l.short = model.Site{Frame: event.Frame{File: paths.Short(l.File), Line: l.Line}}.String()
	}
	for stack, traits := range s.code.traits {
		for _, after := range []bool{false, true} {
			l := byKey[keyOf(model.SiteOf(stack), after)]
			if l != nil {
				l.traits |= traits
			}
		}
	}
	for place, m := range s.code.idle {
		l := byKey[keyOf(model.SiteOf(place.Stack), place.Stale)]
		if l != nil {
			l.variance[lineIdle] += scale * scale * max(m.squares-m.sum*m.sum/s.code.steps, 0)
		}
	}
	return lines, unplaced
}
