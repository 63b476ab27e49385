package shape

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// maxMarkBytes keeps a span with many marks small enough to send. Further marks become spans.
const maxMarkBytes = 512 << 10

// build makes a node for each span that t would have if there were no limits, and returns the root.
func (s *Shaper) build(t *model.Trace) *Node {
	var n *Node // of the range that the walk is in; at the end, the root
	markBytes := 0
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			s.parents = append(s.parents, n)
			n, markBytes = s.host(r, s.spanName(t, r, n)), 0
			if r == t.Root && t.StepRange != nil {
				markBytes = maxMarkBytes + 1 // r gets no span, so its marks need their own
			}
		},
		Mark:   func(_ *model.Range, m *model.Mark) { markBytes += s.addMark(n, m, markBytes) },
		Stall:  func(_ *model.Range, stall *model.Stall) { s.addStall(n, stall) },
		Launch: func(_ *model.Range, l *model.Launch) { s.addLaunch(n, l) },
		Leave: func(*model.Range) {
			for _, child := range n.Children {
				n.GPUTime += child.GPUTime
			}
			n.sumUp()
			last := len(s.parents) - 1
			parent := s.parents[last]
			s.parents[last], s.parents = nil, s.parents[:last]
			if parent != nil {
				parent.adopt(n)
				n = parent
			}
		},
	})
	return n
}

func (s *Shaper) host(r *model.Range, name string) *Node {
	n := s.node(Host, r.ID, name, r.Start, r.End)
	n.Range, n.Ops, n.Busy = r, r.Ops, r.Busy
	n.pinned, n.notable, n.folds = r.Given, r.Unfinished, r.Source == naming.Compiler
	if r.IsEvent() {
		n.Events = 1
	}
	n.Children = s.list(len(r.Stalls) + len(r.Launches) + len(r.Ranges))
	return n
}

// addMark takes the next mark of n's range. It makes the mark an event of n's span if the bytes used
// by earlier marks allow, and then returns about how many it adds.
func (s *Shaper) addMark(n *Node, m *model.Mark, used int) (bytes int) {
	n.notable = n.notable || m.Failed()
	if !n.Range.Proxy && used <= maxMarkBytes {
		const attributes = 64
		n.Marks = n.Range.Marks[:len(n.Marks)+1]
		n.Events++
		site := model.SiteOf(m.Stack)
		if site.Known() {
			bytes = attributes + len(site.File) + len(site.Function)
		}
		return bytes + attributes + len(m.Name) + 2*len(m.Message) + 2*len(m.Fields) + len(m.Domain)
	}
	child := s.node(Mark, m.ID, m.Name, m.Time, m.Time)
	child.Mark, child.Events, child.notable = m, 1, m.Failed()
	n.adopt(child.sumUp())
	return 0
}

func (s *Shaper) addStall(parent *Node, stall *model.Stall) {
	n := s.node(Stall, stall.ID, stall.Kind.String(), stall.Time, stall.Returned)
	n.Stall, n.Events, n.notable = stall, 1, stall.Unfinished
	parent.adopt(n.sumUp())
}

func (s *Shaper) addLaunch(parent *Node, l *model.Launch) {
	if l.Outcome != 0 {
		n := s.node(Untimed, l.ID.Derive(0, 1), l.UntimedName(), l.Time, max(l.Returned, l.Time))
		n.Launch, n.notable = l, l.Outcome == model.Suspect
		parent.adopt(n.sumUp())
	}
	if l.Op == event.OpGraph && len(l.Work) > 0 && l.Work[0].Op != event.OpGraph {
		parent.adopt(s.graph(l))
		return
	}
	for i := range l.Work {
		parent.adopt(s.work(l, i))
		s.addCollective(parent, l, i)
	}
}

func (s *Shaper) work(l *model.Launch, i int) *Node {
	w := &l.Work[i]
	n := s.node(Work, l.WorkID(i), w.Name(), w.Start, w.End)
	n.Launch, n.Work, n.Events, n.Ops, n.Busy, n.GPUTime = l, w, 1, 1, w.End-w.Start, w.End-w.Start
	return n.sumUp()
}

// graph puts a launch's work back inside the ranges that it was captured in.
func (s *Shaper) graph(l *model.Launch) *Node {
	n := s.node(Graph, l.WorkID(len(l.Work)), naming.GraphLaunch, 0, 0)
	n.Launch, n.Work, n.Children = l, &l.Work[0], s.list(len(l.Work))
	clear(s.replays)
	for i := range l.Work {
		var captured *model.CapturedRange
		if l.Work[i].Node != nil {
			captured = l.Work[i].Node.Range
		}
		parent := s.replayed(n, captured)
		parent.adopt(s.work(l, i))
		s.addCollective(parent, l, i)
	}
	s.fitToWork(n)
	return n
}

func (s *Shaper) replayed(graph *Node, captured *model.CapturedRange) *Node {
	if captured == nil {
		return graph
	}
	n := s.replays[captured]
	if n == nil {
		parent := s.replayed(graph, captured.Parent)
		n = s.node(Replayed, graph.ID.Derive(uint64(len(s.replays))), captured.Name, 0, 0)
		n.Captured, n.Launch, n.Children, s.replays[captured] = captured, graph.Launch, s.list(usualChildren), n
		parent.adopt(n)
	}
	return n
}

// fitToWork gives n, and the ranges replayed in it, the times of their work.
func (s *Shaper) fitToWork(n *Node) {
	for i, child := range n.Children {
		if child.Kind == Replayed {
			s.fitToWork(child)
		}
		if i == 0 {
			n.Start = child.Start
		}
		n.End, n.Ops, n.GPUTime = max(n.End, child.End), n.Ops+child.Ops, n.GPUTime+child.GPUTime
	}
	n.Busy = s.busy(n.Children)
	n.sumUp()
}

// busy returns the time covered by the work below nodes.
func (s *Shaper) busy(nodes []*Node) int64 {
	_, covered := s.cover(nodes)
	return covered
}

// cover also returns the merged intervals of that work, which are valid until the next call.
func (s *Shaper) cover(nodes []*Node) (merged []interval.Interval, covered int64) {
	s.intervals = s.intervals[:0]
	for _, n := range nodes {
		s.collect(n)
	}
	return interval.Merge(s.intervals)
}

func (s *Shaper) collect(n *Node) {
	switch {
	case n.Kind == Work && n.Fold.Count == 0:
		s.intervals = append(s.intervals, interval.Interval{Start: n.Start, End: n.End})
	case n.members != nil:
		for _, member := range n.members {
			s.collect(member)
		}
	case n.Ops > 0:
		for _, child := range n.Children {
			s.collect(child)
		}
	}
}
