package model

import "iter"

// A Visitor holds the functions that [Trace.Walk] calls. Any of them may be nil. The first argument of
// Mark, Stall and Launch is the range that the second is directly in.
type Visitor struct {
	Enter  func(r *Range)
	Mark   func(r *Range, m *Mark)
	Stall  func(r *Range, s *Stall)
	Launch func(r *Range, l *Launch)
	Leave  func(r *Range)
}

// Walk visits every range of t, whatever its kind. For each, it calls Enter, then Mark for its marks,
// then Stall and Launch in the order of [Range.Calls], then visits its child ranges, and then calls Leave.
func (t *Trace) Walk(v *Visitor) { v.walk(t.Root) }

func (v *Visitor) walk(r *Range) {
	if v.Enter != nil {
		v.Enter(r)
	}
	if v.Mark != nil {
		for i := range r.Marks {
			v.Mark(r, &r.Marks[i])
		}
	}
	for s, l := range r.Calls() {
		if s != nil && v.Stall != nil {
			v.Stall(r, s)
		}
		if l != nil && v.Launch != nil {
			v.Launch(r, l)
		}
	}
	for _, child := range r.Ranges {
		v.walk(child)
	}
	if v.Leave != nil {
		v.Leave(r)
	}
}

// Calls returns the calls made directly in r, in time order. Each is a stall, a launch, or both; the
// value that does not apply is nil.
func (r *Range) Calls() iter.Seq2[*Stall, *Launch] {
	return func(yield func(*Stall, *Launch) bool) {
		stalls, launches := r.Stalls, r.Launches
		for len(stalls)+len(launches) > 0 {
			var s *Stall
			var l *Launch
			if len(stalls) > 0 && (len(launches) == 0 || stalls[0].Launch == launches[0] || stalls[0].Time < launches[0].Time) {
				s, stalls = stalls[0], stalls[1:]
			}
			if len(launches) > 0 && (s == nil || s.Launch == launches[0]) {
				l, launches = launches[0], launches[1:]
			}
			if !yield(s, l) {
				return
			}
		}
	}
}
