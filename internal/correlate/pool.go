package correlate

import (
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	maxSpare     = 1 << 16 // the most spare nodes of each type
	maxSpareList = 64      // a list with more capacity is not kept with its node

	// Longer lists of calls are kept apart from their nodes: this many, each with at most this capacity.
	maxLongLists, maxLongList = 64, 1 << 14
	// So are longer lists of marks, such as a batch's links, up to this total capacity.
	maxSpareMarks = 1 << 15
)

// A pool recycles the nodes of emitted trees, so that a steady stream allocates nothing.
type pool struct {
	ranges    []*rangeNode
	traces    []*traceNode
	longLists [][]*launches.Call
	markLists [][]model.Mark
	markRoom  int // the total capacity of markLists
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

// emptied returns an empty list, which reuses the given one's array if that is short.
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

// addCall appends c to r's calls, and moves those to a spare long list once they are many.
func (p *pool) addCall(r *rangeNode, c *launches.Call) {
	n := len(p.longLists)
	if len(r.calls) == maxSpareList/2 && cap(r.calls) <= maxSpareList && n > 0 {
		r.calls, p.longLists = append(p.longLists[n-1], r.calls...), p.longLists[:n-1]
	}
	r.calls = append(r.calls, c)
}

// addMark appends m to r's marks. Links seldom come alone, so the first moves the marks to a spare long list.
func (p *pool) addMark(r *rangeNode, m *model.Mark) {
	n := len(p.markLists)
	if isLink(*m) && cap(r.Marks) <= maxSpareList && n > 0 {
		p.markRoom -= cap(p.markLists[n-1])
		r.Marks, p.markLists = append(p.markLists[n-1], r.Marks...), p.markLists[:n-1]
	}
	r.Marks = append(r.Marks, *m)
}

func (p *pool) freeRange(r *rangeNode) {
	if cap(r.Marks) > maxSpareList && p.markRoom+cap(r.Marks) <= maxSpareMarks {
		clear(r.Marks)
		p.markLists, p.markRoom = append(p.markLists, r.Marks[:0]), p.markRoom+cap(r.Marks)
	}
	room := cap(r.calls)
	if room > maxSpareList && room <= maxLongList && len(p.longLists) < maxLongLists {
		clear(r.calls)
		p.longLists = append(p.longLists, r.calls[:0])
	}
	// Clearing the node in place is quicker than copying a literal over it.
	children, calls, marks := emptied(r.children), emptied(r.calls), emptied(r.Marks)
	*r = rangeNode{}
	r.children, r.calls, r.Marks = children, calls, marks
	give(&p.ranges, r)
}

func (p *pool) freeTrace(t *traceNode) {
	links, containers, within, step := emptied(t.Links), emptied(t.Containers), emptied(t.within), t.step
	if step != nil {
		*step = model.Stretch{Gaps: emptied(step.Gaps)}
	}
	*t = traceNode{}
	t.Links, t.Containers, t.within, t.step = links, containers, within, step
	give(&p.traces, t)
}
