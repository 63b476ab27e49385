package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file turns a tree that is being released into the model's form.

// maxSpareItems bounds the capacity that each of the lists keeps between traces.
const maxSpareItems = 1 << 19

// lists backs the model's lists for all the ranges of the one trace that is being emitted.
type lists struct {
	ranges      []*model.Range
	launches    []*model.Launch
	stalls      []*model.Stall
	stallValues []model.Stall
	intervals   []interval.Interval
}

// reset makes the lists ready for the next trace.
func (l *lists) reset() {
	resetList(&l.ranges)
	resetList(&l.launches)
	resetList(&l.stalls)
	resetList(&l.stallValues)
}

func resetList[T any](list *[]T) {
	switch {
	case len(*list) == 0:
	case cap(*list) > maxSpareItems:
		*list = nil
	default:
		clear(*list)
		*list = (*list)[:0]
	}
}

// publish sorts root's tree, fills its model.Range lists and sums its work. It returns the merged intervals
// of that work. Both are valid until the lists are reset.
func (p *process) publish(root *rangeNode) []interval.Interval {
	l := &p.run.lists
	l.intervals = p.measure(root, l.intervals[:0])
	return l.intervals
}

// measure publishes r's subtree, and appends the merged intervals of its work.
func (p *process) measure(r *rangeNode, intervals []interval.Interval) []interval.Interval {
	if len(r.children)+len(r.calls)+len(r.Marks) > 1 {
		sortByTime(r.children, func(r *rangeNode) int64 { return r.Start })
		sortByTime(r.calls, func(c *launches.Call) int64 { return c.Time })
		sortByTime(r.Marks, func(m model.Mark) int64 { return m.Time })
	}
	if len(r.children) > 0 {
		p.run.lists.listChildren(r)
	}
	if len(r.calls) > 0 {
		p.run.lists.listCalls(r, p.now)
		p.Ledger.Calls += uint64(len(r.Stalls))
	}

	// Work that is taken in the order of its launches seldom overlaps, and then needs no merging.
	// Merging at every level would take a deep tree quadratic time.
	base, overlaps := len(intervals), false
	var busy int64
	added := func(from int, covered int64) {
		busy += covered
		overlaps = overlaps || from > base && from < len(intervals) && intervals[from].Start < intervals[from-1].End
	}
	for children, calls := r.children, r.calls; len(children)+len(calls) > 0; {
		if len(calls) == 0 || len(children) > 0 && children[0].Start < calls[0].Time {
			child, from := children[0], len(intervals)
			intervals = p.measure(child, intervals)
			added(from, child.Busy)
			r.Ops += child.Ops
			r.Untraced = r.Untraced || child.Untraced
			children = children[1:]
			continue
		}
		work := calls[0].Work
		for i := range work {
			w := &work[i]
			intervals = append(intervals, interval.Interval{Start: w.Start, End: w.End})
			added(len(intervals)-1, w.End-w.Start)
		}
		r.Ops += uint64(len(work))
		calls = calls[1:]
	}
	r.Busy = busy
	if overlaps {
		var merged []interval.Interval
		merged, r.Busy = interval.Merge(intervals[base:])
		intervals = intervals[:base+len(merged)]
	}
	return intervals
}

// listChildren fills r.Ranges. If a list grows, the parts of it that earlier ranges have stay valid in its old array.
func (l *lists) listChildren(r *rangeNode) {
	from := len(l.ranges)
	for _, child := range r.children {
		l.ranges = append(l.ranges, &child.Range)
	}
	r.Ranges = slices.Clip(l.ranges[from:])
}

// listCalls concludes r's calls at the given time, and fills r.Launches and r.Stalls.
func (l *lists) listCalls(r *rangeNode, now int64) {
	launched, stalled := len(l.launches), len(l.stalls)
	for _, c := range r.calls {
		launch := c.Conclude(now)
		if launch != nil {
			l.launches = append(l.launches, launch)
		}
		if c.Stall != 0 {
			l.stallValues = append(l.stallValues, model.Stall{Call: c.Call, Kind: c.Stall, Launch: launch})
			l.stalls = append(l.stalls, &l.stallValues[len(l.stallValues)-1])
		}
		r.Incomplete = r.Incomplete || c.LacksWork()
	}
	r.Launches = slices.Clip(l.launches[launched:])
	if len(l.stalls) > stalled {
		r.Stalls = slices.Clip(l.stalls[stalled:])
	}
}

// sortByTime is stable, and quick for a list that is in order already, as nearly all are.
func sortByTime[T any](list []T, time func(T) int64) {
	for i := 1; i < len(list); i++ {
		if time(list[i]) < time(list[i-1]) {
			slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(time(a), time(b)) })
			return
		}
	}
}

// fitWindow stretches a window over all that it holds, because it has no times of its own.
func fitWindow(w *rangeNode, work []interval.Interval) {
	if len(work) > 0 {
		w.Start, w.End = min(w.Start, work[0].Start), max(w.End, work[len(work)-1].End)
	}
	for _, r := range w.children {
		w.End = max(w.End, r.End)
	}
	for _, c := range w.calls {
		if c.Stall != 0 || c.Outcome != 0 {
			w.End = max(w.End, c.Returned)
		}
	}
}

// showsAnything is false for a window that holds only launches which ran nothing, such as those that were
// captured into a graph.
func showsAnything(window *model.Range) bool {
	return window.Events() > 0 || slices.ContainsFunc(window.Launches, func(l *model.Launch) bool { return l.Outcome != 0 })
}

// maxSpans returns the most spans that r's subtree, which has been published, can make.
func (r *rangeNode) maxSpans() int {
	n := len(r.Marks) + len(r.Stalls)
	if !r.Proxy {
		n++
	}
	for _, c := range r.calls {
		n += len(c.Work) + c.Collectives()
		if c.Outcome != 0 {
			n++
		}
		if c.Op == event.OpGraph {
			n += 1 + maxCapturedRanges(c.Work)
		}
	}
	for _, child := range r.children {
		n += child.maxSpans()
	}
	return n
}

// maxCapturedRanges returns an upper bound on the number of captured ranges around a graph launch's work.
func maxCapturedRanges(work []model.Work) (n int) {
	var previous *model.CapturedRange
	for i := range work {
		node := work[i].Node
		if node != nil && node.Range != nil && node.Range != previous {
			n += node.Range.Depth
			previous = node.Range
		}
	}
	return n
}
