package correlate

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxWait is how long a trace waits for its GPU work.
const maxWait = int64(10 * time.Second)

// seal makes a trace of a tree that can gain nothing more but GPU work.
func (p *process) seal(root *rangeNode, h *home) {
	var t *traceNode
	if root.home != nil {
		t = root.home.trace
	} else {
		t = p.c.pool.newTrace()
	}
	t.Process, t.root, t.home, t.deadline = p.Process, root, h, p.now+maxWait
	launched := p.enlist(root, t)
	if launched {
		t.enclose()
	}
	p.held, p.heldText = p.held-t.load.events, p.heldText-t.load.text
	// Otherwise it leaves at a watermark, so that the order of CUPTI's records changes nothing.
	if !launched && t.pending == 0 && len(t.shortages) == 0 {
		p.release(t)
		return
	}
	p.waiting = append(p.waiting, t)
	p.awaiting = load{p.awaiting.events + t.load.events, p.awaiting.text + t.load.text}
}

// enlist ties the launches below r to t, and reports whether there are any.
func (p *process) enlist(r *rangeNode, t *traceNode) bool {
	t.load.events += 1 + len(r.Marks)
	t.load.text += r.textBytes()
	for i := range r.Marks {
		m := &r.Marks[i]
		t.load.text += textBytes(&m.Annotation)
		if s, ok := p.shortageOf[m.Failure]; ok {
			delete(p.shortageOf, m.Failure)
			m.Recovered = !s.fatal
			if !s.decided {
				t.shortages = append(t.shortages, markedShortage{m, s})
			}
		}
	}
	for _, l := range r.calls {
		p.held -= 1 + len(l.Work)
		if l.trace = t; !l.settled {
			t.pending++
		}
	}
	launches := len(r.calls) > 0
	for _, child := range r.children {
		launches = p.enlist(child, t) || launches
	}
	return launches
}

// releaseFinished relies on a container being sealed after the traces in it.
func (p *process) releaseFinished() {
	p.waiting = slices.DeleteFunc(p.waiting, func(t *traceNode) bool {
		crowded := p.awaiting.events > maxWaiting || p.awaiting.text > maxWaitingText
		due := t.pending == 0 && !t.awaitsRecovery() || p.now >= t.deadline || crowded
		if due {
			p.awaiting = load{p.awaiting.events - t.load.events, p.awaiting.text - t.load.text}
			p.release(t)
		}
		return due
	})
}

func (p *process) release(t *traceNode) {
	pool, root := &p.c.pool, t.root
	for _, s := range t.shortages {
		s.mark.Recovered = !s.fatal
	}
	var receipt model.Receipt
	pool.intervals = p.measure(root, pool.intervals[:0])
	p.addToContainers(t, pool.intervals)
	if t.totals != nil {
		root.Busy, root.Ops = t.totals.finish(), t.totals.ops
	}
	if root.Kind == model.Window {
		fitWindow(root, pool.intervals)
	}
	// A window may hold only launches that ran nothing, such as those captured into a graph.
	if root.Kind != model.Window || root.Events() > 0 || root.showsOutcome() {
		if t.totals == nil {
			p.locate(t, root, t.home, root.spans)
		}
		t.Root, t.Epoch, t.AwaitsWork = &root.Range, p.c.epoch, t.pending > 0
		t.listContainers()
		receipt = p.c.emit(&t.Trace)
	}
	p.dissolve(root, t, receipt, 0)
	if t.totals == nil {
		pool.freeTrace(t)
	}
}

// measure puts r's subtree in order and sums its work, whose merged intervals it appends.
func (p *process) measure(r *rangeNode, intervals []interval.Interval) []interval.Interval {
	base := len(intervals)
	if len(r.children)+len(r.calls)+len(r.Marks) > 1 {
		sortByTime(r.children, func(r *rangeNode) int64 { return r.Start })
		sortByTime(r.calls, func(l *callNode) int64 { return l.Time })
		sortByTime(r.Marks, func(m model.Mark) int64 { return m.Time })
	}
	// Work that is taken in the order of its launches seldom overlaps, and then needs no merging.
	// Merging at every level would take a deep tree quadratic time.
	var busy int64
	overlaps := false
	added := func(from int, covered int64) {
		busy += covered
		overlaps = overlaps || from > base && from < len(intervals) && intervals[from].Start < intervals[from-1].End
	}
	for children, launches := r.children, r.calls; len(children)+len(launches) > 0; {
		if len(launches) == 0 || len(children) > 0 && children[0].Start < launches[0].Time {
			child, from := children[0], len(intervals)
			intervals = p.measure(child, intervals)
			added(from, child.Busy)
			r.Ranges = append(r.Ranges, &child.Range)
			r.Ops, r.Untraced, children = r.Ops+child.Ops, r.Untraced || child.Untraced, children[1:]
			continue
		}
		l := launches[0]
		p.reviewLaunch(r, l)
		for i := range l.Work {
			w := &l.Work[i]
			intervals = append(intervals, interval.Interval{Start: w.Start, End: w.End})
			added(len(intervals)-1, w.End-w.Start)
		}
		launches = launches[1:]
	}
	r.Busy = busy
	if overlaps {
		var merged []interval.Interval
		merged, r.Busy = interval.Merge(intervals[base:])
		intervals = intervals[:base+len(merged)]
	}
	return intervals
}

// reviewLaunch counts a launch directly in r, whose trace is being released.
func (p *process) reviewLaunch(r *rangeNode, l *callNode) {
	if len(l.Work) > 1 {
		sortWork(l.Work)
	}
	r.Ops += uint64(len(l.Work))
	l.confirmStall()
	if l.Stall != 0 {
		p.Ledger.Calls++
		if l.Returned == 0 {
			l.Returned, l.Unfinished = p.now, true
		}
	}
	var launch *model.Launch
	if !l.onlyStalls || len(l.Work) > 0 || l.Outcome != 0 {
		launch = &l.Launch
		r.Launches = append(r.Launches, launch)
	}
	if l.Stall != 0 {
		s := take(&p.c.pool.stalls)
		*s = model.Stall{Call: l.Call, Kind: l.Stall, Launch: launch}
		r.Stalls = append(r.Stalls, s)
	}
	r.Incomplete = r.Incomplete || l.missing() || !l.settled && !l.optional
}

// sortByTime is stable, and quick for a list that is in order, as nearly all are.
func sortByTime[T any](list []T, time func(T) int64) {
	for i := 1; i < len(list); i++ {
		if time(list[i]) < time(list[i-1]) {
			slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(time(a), time(b)) })
			return
		}
	}
}

func sortWork(work []model.Work) {
	for i := 1; i < len(work); i++ {
		if work[i].Start <= work[i-1].Start {
			slices.SortFunc(work, func(a, b model.Work) int {
				if a.Start != b.Start {
					return cmp.Compare(a.Start, b.Start)
				}
				return cmp.Or(cmp.Compare(a.Stream.ID, b.Stream.ID), cmp.Compare(a.End, b.End),
					cmp.Compare(a.Stream.Context, b.Stream.Context), cmp.Compare(a.Name(), b.Name()))
			})
			return
		}
	}
}

// fitWindow stretches a window over all that it holds, since it has no times of its own.
func fitWindow(w *rangeNode, work []interval.Interval) {
	if len(work) > 0 {
		w.Start, w.End = min(w.Start, work[0].Start), max(w.End, work[len(work)-1].End)
	}
	for _, r := range w.children {
		w.End = max(w.End, r.End)
	}
	for _, l := range w.calls {
		if l.Stall != 0 || l.Outcome != 0 {
			w.End = max(w.End, l.Returned)
		}
	}
}

// spans returns how many spans r's subtree makes, at most.
func (r *rangeNode) spans() int {
	n := 1 + len(r.Marks)
	if r.Proxy {
		n--
	}
	for _, l := range r.calls {
		if n += len(l.Work); l.Stall != 0 {
			n++
		}
		if l.Outcome != 0 {
			n++
		}
		if l.Op == event.OpGraph {
			n += 1 + framesAtMost(l.Work)
		}
	}
	for _, child := range r.children {
		n += child.spans()
	}
	return n
}

// dissolve recycles an exported tree. Work that is still to come will link to its range, or to
// the nearest one around that which has a span.
func (p *process) dissolve(r *rangeNode, t *traceNode, receipt model.Receipt, around model.SpanID) {
	if !receipt.Hidden[&r.Range] && (r.Kind != model.Window || r.Proxy) {
		around = r.ID
	}
	var late *home
	for _, l := range r.calls {
		if !l.settled {
			if late == nil {
				late = &home{name: shortCopy(r.Name), unwanted: !t.Sampled || receipt.Dropped}
				if r.Proxy {
					late.name = p.outside.name
				}
				if around != 0 {
					late.ref = model.Ref{Trace: t.ID, Span: around}
				} else if t.home != nil {
					late.ref = t.home.ref
				}
			}
			l.late = late
		}
		// The queue may keep the launch for long, and must not keep its range's message too.
		if l.settled || l.in == "" {
			l.in = ""
		} else {
			l.in = late.name
		}
		l.trace, l.released = nil, true
		p.c.pool.freeLaunch(l)
	}
	for _, child := range r.children {
		p.dissolve(child, t, receipt, around)
	}
	for _, s := range r.Stalls {
		*s = model.Stall{}
		give(&p.c.pool.stalls, s)
	}
	if r.home == nil {
		p.c.pool.freeRange(r)
	}
}
