package shape

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	maxFoldLinks = 128
	maxFoldDepth = 64 // each level goes through all the work below it
)

// merge returns one node for members that are alike. Their children become siblings.
func (s *Shaper) merge(members []*Node, r rule) *Node {
	first := members[0]
	n := s.childless(first)
	n.ID, n.members, n.Fold = first.ID.Derive(uint64(len(members)), 1), members, Fold{Min: first.End - first.Start}
	n.Marks, n.Events, n.Ops, n.GPUTime = nil, 0, 0, 0
	var children []*Node
	for _, m := range members {
		n.Fold.add(m, first)
		if m.Name != first.Name {
			n.Name = s.likeness(first).name
		}
		n.Start, n.End, n.notable = min(n.Start, m.Start), max(n.End, m.End), n.notable || m.notable
		n.Events, n.Ops, n.GPUTime = n.Events+m.Events, n.Ops+m.Ops, n.GPUTime+m.GPUTime
		n.keepMarks(m, true)
		children = append(children, m.Children...)
	}
	n.Busy = s.busy(members)
	s.depth++
	if s.depth > maxFoldDepth && len(children) > 0 {
		n.adopt(s.other(children))
	} else {
		s.foldInto(n, children, r)
	}
	s.depth--
	return n.sumUp()
}

// keepMarks keeps the first of from's failures and, if asked, a link to each span that it links to.
func (n *Node) keepMarks(from *Node, links bool) {
	marks := from.Marks
	if from.Kind == Mark && from.Fold.Count == 0 {
		marks = []model.Mark{*from.Mark}
	}
	for i := range marks {
		m := &marks[i]
		if (m.Failure != nil || links && m.Link != model.Ref{} && len(n.Marks) < maxFoldLinks) &&
			!slices.ContainsFunc(n.Marks, func(kept model.Mark) bool {
				return kept.Link == m.Link && (kept.Failure != nil) == (m.Failure != nil) && kept.Failed() == m.Failed()
			}) {
			n.Marks = append(n.Marks, *m)
		}
	}
}

// add counts the member m, of a fold whose first is first.
func (f *Fold) add(m, first *Node) {
	duration := m.End - m.Start
	f.Count, f.Sum, f.Min, f.Max = f.Count+1, f.Sum+duration, min(f.Min, duration), max(f.Max, duration)
	f.Threads = f.Threads || m.thread() != first.thread()
	f.Inferred = f.Inferred || m.Kind == Host && m.Range.Inferred || m.Launch != nil && m.Launch.Inferred || m.Stall != nil && m.Stall.Inferred
	f.Incomplete = f.Incomplete || m.Kind == Host && m.Range.Incomplete
	f.Untraced = f.Untraced || m.Kind == Host && m.Range.Untraced
	f.Forwards = f.Forwards || m.Launch != nil && m.Launch.Forward != first.Launch.Forward
	if !f.Sites {
		f.compareStacks(m.Stack(), first.Stack())
	}
	a, b := m.Annotation(), first.Annotation()
	if a != nil {
		rest := *a
		rest.Message = b.Message
		f.Messages = f.Messages || a.Message != b.Message
		f.Annotations = f.Annotations || rest != *b || m.Kind == Host && m.Range.EndFields != first.Range.EndFields
	}
	if m.Kind == Collective {
		_, bytes := m.Launch.CollectiveOf(m.Work).Total()
		f.Bytes += bytes
	}
	if m.Kind == Work {
		f.Bytes += m.Work.Bytes
		f.Copies += uint64(max(m.Work.Batch, 1))
		f.Launches = f.Launches || m.Work.Kernel != first.Work.Kernel ||
			!slices.Equal(m.Launch.ParamSizes(m.Work), first.Launch.ParamSizes(first.Work))
		f.Streams = f.Streams || m.Work.Stream != first.Work.Stream
	}
}

func (f *Fold) compareStacks(a, b *event.Stack) {
	if a == b {
		return
	}
	f.Stacks = f.Stacks || !model.SameCode(a, b) || a.Truncated != b.Truncated
	f.Sites = model.SiteOf(a) != model.SiteOf(b)
}

// Annotation returns what the program said of n, or of its first member, or nil.
func (n *Node) Annotation() *event.Annotation {
	switch n.Kind {
	case Host:
		return &n.Range.Annotation
	case Mark:
		return &n.Mark.Annotation
	case Replayed:
		return &n.Captured.Annotation
	}
	return nil
}

func (n *Node) thread() *model.Thread {
	switch {
	case n.Kind == Group:
		return n.Thread
	case n.Range != nil:
		return n.Range.Thread
	case n.Mark != nil:
		return n.Mark.Thread
	case n.Stall != nil:
		return n.Stall.Thread
	}
	return n.Launch.Thread
}
