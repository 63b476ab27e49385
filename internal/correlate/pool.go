package correlate

import (
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	maxSpare     = 1 << 16 // of each type
	maxSpareList = 64      // a longer list is not kept with its owner

	maxLongLists, maxLongList = 64, 1 << 14
)

// A pool recycles the nodes of exported trees, so that a steady stream allocates nothing.
type pool struct {
	ranges    []*rangeNode
	calls     []*callNode
	stalls    []*model.Stall
	traces    []*traceNode
	longLists [][]*callNode
	workLists [][]model.Work
	workRoom  int // in all of those
	intervals []interval.Interval
}

func take[T any](spare *[]*T) *T {
	n := len(*spare)
	if n == 0 {
		return new(T)
	}
	v := (*spare)[n-1]
	*spare = (*spare)[:n-1]
	return v
}

func give[T any](spare *[]*T, v *T) {
	if len(*spare) < maxSpare {
		*spare = append(*spare, v)
	}
}

func emptied[T any](list []T) []T {
	if cap(list) > maxSpareList {
		return nil
	}
	if len(list) > 0 {
		clear(list)
	}
	return list[:0]
}

func (p *pool) newRange() *rangeNode { return take(&p.ranges) }
func (p *pool) newTrace() *traceNode { return take(&p.traces) }

func (p *pool) newLaunch() *callNode {
	l := take(&p.calls)
	l.Work = l.first[:0]
	return l
}

// addLaunch appends l to r's launches.
func (p *pool) addLaunch(r *rangeNode, l *callNode) {
	if n := len(p.longLists); len(r.calls) == maxSpareList/2 && cap(r.calls) <= maxSpareList && n > 0 {
		r.calls, p.longLists = append(p.longLists[n-1], r.calls...), p.longLists[:n-1]
	}
	r.calls = append(r.calls, l)
}

// addWork appends a zero Work to l's, and returns it.
func (p *pool) addWork(l *callNode) *model.Work {
	if n := len(p.workLists); len(l.Work) == len(l.first) && n > 0 {
		l.Work, p.workLists = append(p.workLists[n-1], l.Work...), p.workLists[:n-1]
		p.workRoom -= cap(l.Work)
	}
	l.Work = append(l.Work, model.Work{})
	return &l.Work[len(l.Work)-1]
}

func (p *pool) freeRange(r *rangeNode) {
	if n := cap(r.calls); n > maxSpareList && n <= maxLongList && len(p.longLists) < maxLongLists {
		clear(r.calls)
		p.longLists = append(p.longLists, r.calls[:0])
	}
	// Clearing it in place is quicker than copying a literal over it.
	ranges, launches, marks := emptied(r.children), emptied(r.calls), emptied(r.Marks)
	subranges, stalls, published := emptied(r.Ranges), emptied(r.Stalls), emptied(r.Launches)
	*r = rangeNode{}
	r.Ranges, r.Stalls, r.Launches = subranges, stalls, published
	r.children, r.calls, r.Marks = ranges, launches, marks
	give(&p.ranges, r)
}

func (p *pool) freeTrace(t *traceNode) {
	links, within, containers := emptied(t.Links), emptied(t.within), emptied(t.Containers)
	*t = traceNode{}
	t.Links, t.within, t.Containers = links, within, containers
	give(&p.traces, t)
}

// freeLaunch recycles l once its tree, the queue and its thread have all let go of it.
func (p *pool) freeLaunch(l *callNode) {
	if l.released && !l.queued && !l.calling {
		if n := cap(l.Work); n > len(l.first) && p.workRoom+n <= maxSpare {
			clear(l.Work)
			p.workLists, p.workRoom = append(p.workLists, l.Work[:0]), p.workRoom+n
		}
		*l = callNode{}
		give(&p.calls, l)
	}
}
