package correlate

import "github.com/gpuspan/gpuspan/internal/interval"

const (
	maxSpare     = 1 << 16 // of each type
	maxSpareList = 64      // a longer list is not kept with its owner

	maxLongLists, maxLongList = 64, 1 << 14
)

// A pool recycles the nodes of exported trees, so that a steady stream allocates nothing.
type pool struct {
	ranges    []*Range
	launches  []*Launch
	traces    []*Trace
	longLists [][]*Launch
	workLists [][]Work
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

func (p *pool) newRange() *Range { return take(&p.ranges) }
func (p *pool) newTrace() *Trace { return take(&p.traces) }

func (p *pool) newLaunch() *Launch {
	l := take(&p.launches)
	l.Work = l.first[:0]
	return l
}

// addLaunch appends l to r's launches.
func (p *pool) addLaunch(r *Range, l *Launch) {
	if n := len(p.longLists); len(r.Launches) == maxSpareList/2 && cap(r.Launches) <= maxSpareList && n > 0 {
		r.Launches, p.longLists = append(p.longLists[n-1], r.Launches...), p.longLists[:n-1]
	}
	r.Launches = append(r.Launches, l)
}

// addWork appends a zero Work to l's, and returns it.
func (p *pool) addWork(l *Launch) *Work {
	if n := len(p.workLists); len(l.Work) == len(l.first) && n > 0 {
		l.Work, p.workLists = append(p.workLists[n-1], l.Work...), p.workLists[:n-1]
		p.workRoom -= cap(l.Work)
	}
	l.Work = append(l.Work, Work{})
	return &l.Work[len(l.Work)-1]
}

func (p *pool) freeRange(r *Range) {
	if n := cap(r.Launches); n > maxSpareList && n <= maxLongList && len(p.longLists) < maxLongLists {
		clear(r.Launches)
		p.longLists = append(p.longLists, r.Launches[:0])
	}
	// Clearing it in place is quicker than copying a literal over it.
	ranges, launches, marks := emptied(r.Ranges), emptied(r.Launches), emptied(r.Marks)
	*r = Range{}
	r.Ranges, r.Launches, r.Marks = ranges, launches, marks
	give(&p.ranges, r)
}

func (p *pool) freeTrace(t *Trace) {
	links, within := emptied(t.Links), emptied(t.within)
	*t = Trace{}
	t.Links, t.within = links, within
	give(&p.traces, t)
}

// freeLaunch recycles l once its tree, the queue and its thread have all let go of it.
func (p *pool) freeLaunch(l *Launch) {
	if l.released && !l.queued && !l.calling {
		if n := cap(l.Work); n > len(l.first) && p.workRoom+n <= maxSpare {
			clear(l.Work)
			p.workLists, p.workRoom = append(p.workLists, l.Work[:0]), p.workRoom+n
		}
		*l = Launch{}
		give(&p.launches, l)
	}
}
