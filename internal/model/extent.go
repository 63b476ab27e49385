package model

import "math"

// An Extent is the time from the start of some GPU work to the end of it.
type Extent struct {
	Start, End int64
	Device     uint32 // of the first work that was found
	Several    bool   // the work ran on more than one device
}

// Extent returns the extent of the work in r's subtree, and whether there is any.
func (r *Range) Extent() (Extent, bool) {
	e := Extent{Start: math.MaxInt64, End: math.MinInt64}
	e.add(r)
	return e, e.Start <= e.End
}

func (e *Extent) add(r *Range) {
	for _, l := range r.Launches {
		for i := range l.Work {
			w := &l.Work[i]
			if e.Start > e.End {
				e.Device = w.Stream.Device
			}
			e.Start, e.End, e.Several = min(e.Start, w.Start), max(e.End, w.End), e.Several || w.Stream.Device != e.Device
		}
	}
	for _, child := range r.Ranges {
		e.add(child)
	}
}
