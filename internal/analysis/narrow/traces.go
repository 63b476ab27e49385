package narrow

import (
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// addSubtrees passes on t if it is within a range in scope, and otherwise each such range as a trace of its own.
func (f *Filter) addSubtrees(p *process, t *model.Trace) {
	if f.scope.Range == "" {
		f.addWithinWindow(p, t)
		return
	}
	for i, container := range slices.Backward(t.Containers) {
		if f.matches(container) {
			inner := *t
			inner.Containers = t.Containers[:i+1]
			f.addWithinWindow(p, &inner)
			return
		}
	}
	var search func(r *model.Range)
	search = func(r *model.Range) {
		if f.matches(r) {
			f.addWithinWindow(p, &model.Trace{ID: t.ID, Process: t.Process, Root: r, Epoch: t.Epoch, Anchor: t.Anchor && r == t.Root})
			return
		}
		for _, child := range r.Ranges {
			search(child)
		}
	}
	search(t.Root)
}

// addWithinWindow passes on the part of t that is within the scope's times.
func (f *Filter) addWithinWindow(p *process, t *model.Trace) {
	all := extentOf(t.Root)
	whole := t.Step != nil && p.holds(t.Step) || p.onHost.Start <= all.host.Start && all.host.End < p.window.End &&
		p.window.Start <= all.work.Start && all.work.End <= p.window.End
	if !whole {
		if min(all.host.Start, all.work.Start) >= p.window.End || max(all.host.End, all.work.End) < p.onHost.Start {
			return
		}
		part, _ := p.clip(t.Root, nil)
		if part == nil {
			return
		}
		if t.Anchor {
			part.Busy, part.Ops = 0, 0 // a container's work is in other traces, so its busy time cannot be cut
		}
		// A container is known by its address, so the root is changed in place for a while.
		saved := *t.Root
		defer func() { *t.Root = saved }()
		*t.Root, all = *part, extentOf(part)
		t = &model.Trace{ID: t.ID, Process: t.Process, Root: t.Root, Epoch: t.Epoch, Containers: t.Containers, Anchor: t.Anchor}
	}
	if f.scope.Range != "" {
		p.noteExtent(t, all)
	}
	f.count(p, t)
	f.pass(t)
}

// count notes the events of a trace that is in scope.
func (f *Filter) count(p *process, t *model.Trace) {
	events := &f.scope.Events
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			events.Marks += uint64(len(r.Marks))
			if r.IsRange() {
				events.Ranges++
			} else if r.Kind == model.LoneMark {
				events.Marks++
			}
		},
		Stall: func(_ *model.Range, s *model.Stall) {
			events.Calls++
			p.stalls.add(interval.Interval{Start: s.Time, End: s.Returned}, s.Kind)
		},
		Launch: func(_ *model.Range, l *model.Launch) {
			events.GPUOps += uint64(len(l.Work))
			for i := range l.Work {
				w := &l.Work[i]
				p.ownWork.add(interval.Interval{Start: w.Start, End: w.End}, f.pieceOf(l, i))
				if f.scope.Range != "" {
					f.analysis.Ran(p.Process, l, w)
				}
			}
		},
	})
}

// An extent is the time from the first to the last of a subtree's events on the host, and that of its work.
// Each starts after it ends if there is nothing.
type extent struct{ host, work interval.Interval }

func extentOf(root *model.Range) extent {
	nothing := interval.Interval{Start: math.MaxInt64, End: math.MinInt64}
	e := extent{nothing, nothing}
	e.add(root)
	return e
}

func (e *extent) add(r *model.Range) {
	widen := func(i *interval.Interval, start, end int64) { i.Start, i.End = min(i.Start, start), max(i.End, end) }
	widen(&e.host, r.Start, r.End)
	for _, s := range r.Stalls {
		widen(&e.host, s.Time, s.Returned)
	}
	for _, l := range r.Launches {
		widen(&e.host, l.Time, l.Time)
		for i := range l.Work {
			widen(&e.work, l.Work[i].Start, l.Work[i].End)
		}
	}
	for _, child := range r.Ranges {
		e.add(child)
	}
}

// clip returns a copy of r's subtree with the part of each event that is within the scope's times, or nil if
// there is none. It appends the times of the work that it keeps.
func (p *process) clip(r *model.Range, work []interval.Interval) (*model.Range, []interval.Interval) {
	kept, first := *r, len(work)
	kept.Ranges, kept.Launches, kept.Stalls = nil, nil, nil
	kept.Marks = slices.DeleteFunc(slices.Clone(r.Marks), func(m model.Mark) bool { return m.Time < p.onHost.Start || m.Time >= p.onHost.End })
	for s, l := range r.Calls() {
		if l != nil {
			l = p.clipLaunch(l)
		}
		if l != nil {
			kept.Launches = append(kept.Launches, l)
			for i := range l.Work {
				work = append(work, interval.Interval{Start: l.Work[i].Start, End: l.Work[i].End})
			}
		}
		if s == nil {
			continue
		}
		if part, ok := cut(s.Time, s.Returned, p.onHost); ok {
			stall := *s
			stall.Time, stall.Returned, stall.Launch = part.Start, part.End, l
			kept.Stalls = append(kept.Stalls, &stall)
		}
	}
	for _, child := range r.Ranges {
		child, work = p.clip(child, work)
		if child != nil {
			kept.Ranges = append(kept.Ranges, child)
		}
	}
	// A range that ended before the window stays whole if its work ran in the window.
	if part, ok := cut(r.Start, r.End, p.onHost); ok {
		kept.Start, kept.End = part.Start, part.End
	} else if len(kept.Ranges)+len(kept.Launches)+len(kept.Stalls) == 0 {
		return nil, work
	}
	_, kept.Busy = interval.Merge(slices.Clone(work[first:]))
	kept.Ops = uint64(len(work) - first)
	return &kept, work
}

func (p *process) clipLaunch(l *model.Launch) *model.Launch {
	kept := *l
	kept.Work = nil
	for _, w := range l.Work {
		if part, ok := cut(w.Start, w.End, p.window); ok {
			w.Start, w.End = part.Start, part.End
			kept.Work = append(kept.Work, w)
		}
	}
	_, called := cut(l.Time, l.Time, p.onHost)
	if kept.Work == nil && (l.Outcome == 0 || !called) {
		return nil
	}
	return &kept
}
