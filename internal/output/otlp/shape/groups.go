package shape

import (
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file gives a structure to the work that a step has outside any of the program's ranges:
// by launching thread, then by stream, and then by repeated blocks.

// These keep the ids of groups apart from each other, and from those of the work and folds that they derive from.
const (
	groupSalt uint64 = 1<<32 + iota
	partSalt
	streamSalt
	repeatSalt
	blockSalt
	overviewSalt
	rowSalt
	idleSalt
	rankSalt
	collectiveSalt
)

// The names of the parts of a step that has a backward pass.
const (
	forward       = "forward"
	backward      = "backward"
	afterBackward = "after backward"
)

// groupOf returns a group that has the times of its children's GPU work, or their own times if they have none.
func (s *Shaper) groupOf(id model.SpanID, name string, children []*Node) *Node {
	n := s.node(Group, id, name, 0, 0)
	n.Children = children
	return s.measure(n)
}

func (s *Shaper) measure(group *Node) *Node {
	for i, child := range group.Children {
		if i == 0 {
			group.Start = child.Start
		}
		group.Start, group.End = min(group.Start, child.Start), max(group.End, child.End)
		group.Ops, group.GPUTime = group.Ops+child.Ops, group.GPUTime+child.GPUTime
	}
	work, busy := s.cover(group.Children)
	if len(work) > 0 {
		group.Start, group.End, group.Busy = work[0].Start, work[len(work)-1].End, busy
	}
	return group.sumUp()
}

// split divides siblings, which are in the order of their launches, into parts. A part is one of the program's
// ranges, or a new group. A group has no name if nothing tells it from the other work of the step.
func (s *Shaper) split(siblings []*Node) []*Node {
	main, several, lastBackward := s.launchers(siblings)
	mainName := ""
	if several {
		mainName = threadName(main)
	}
	parts := s.list(usualChildren)
	begin := func(name string, first *Node) *Node {
		part := s.node(Group, first.ID.Derive(partSalt), name, 0, 0)
		part.Thread, parts = first.thread(), s.push(parts, part)
		return part
	}
	var current *Node // the latest part of the main thread, or of the backward pass
	clear(s.byThread)
	for i, n := range siblings {
		if n.isProgramRange() {
			parts, current = s.push(parts, n), nil
			continue
		}
		thread, name := n.thread(), mainName
		switch {
		case isAutograd(thread):
			name = backward
		case thread != nil && thread != main: // it runs beside the others, so all its work is one part
			if s.byThread[thread] == nil {
				s.byThread[thread] = begin(threadName(thread), n)
			}
			part := s.byThread[thread]
			part.Children = s.push(part.Children, n)
			continue
		case lastBackward > i:
			name = forward
		case lastBackward >= 0:
			name = afterBackward
		}
		if current == nil || current.Name != name {
			current = begin(name, n)
		}
		if current.Thread != thread {
			current.Thread = nil
		}
		current.Children = s.push(current.Children, n)
	}
	for _, part := range parts {
		if part.Kind == Group {
			s.measure(part)
		}
	}
	return parts
}

// launchers looks at the siblings that have GPU work, other than the program's ranges. It returns the thread that
// launched the most, not counting autograd's; whether another did too; and the index of autograd's last, or -1.
func (s *Shaper) launchers(siblings []*Node) (main *model.Thread, several bool, lastBackward int) {
	lastBackward = -1
	clear(s.launched)
	for i := 0; i < len(siblings); {
		thread, ops := siblings[i].thread(), uint64(0)
		for ; i < len(siblings) && siblings[i].thread() == thread; i++ {
			if !siblings[i].isProgramRange() {
				ops += siblings[i].Ops
			}
		}
		switch {
		case ops == 0 || thread == nil:
		case isAutograd(thread):
			lastBackward = i - 1
		default:
			s.launched[thread] += ops
			if s.launched[thread] > s.launched[main] {
				main = thread
			}
		}
	}
	return main, len(s.launched) > 1, lastBackward
}

func isAutograd(t *model.Thread) bool { return t != nil && naming.IsAutograd(t.Name) }

func threadName(t *model.Thread) string {
	if t == nil || t.Name == "" {
		return "thread"
	}
	return "thread " + t.Name
}

// regroup replaces parent's children with their parts, and divides those further. Groups never cause
// folding: a tree that fits the limit gets only as many as there is room for.
func (s *Shaper) regroup(parent *Node, parts []*Node) {
	isSpan := func(part *Node) bool { return part.Kind == Group && part.Name != "" && part.Ops > 0 }
	spans := 0
	for _, part := range parts {
		if isSpan(part) {
			spans++
		}
	}
	if !s.takeRoom(spans) {
		return
	}
	parent.Children = s.list(len(parts))
	for _, part := range parts {
		if part.Kind == Group {
			part.Children = s.byStream(part.Children)
			part.sumUp()
		}
		if part.Kind != Group || isSpan(part) {
			parent.Children = s.push(parent.Children, part)
			continue
		}
		for _, child := range part.Children {
			parent.Children = s.push(parent.Children, child)
		}
	}
	parent.sumUp()
}

// takeRoom reports whether the tree may get that many more spans. A tree that will be folded anyway may.
func (s *Shaper) takeRoom(spans int) bool {
	if 0 <= s.room && s.room < spans {
		return false
	}
	s.room -= spans
	return true
}

// byStream gives each stream a group, if the siblings are many and use several. What is on no one stream,
// such as a wait or a range, stays beside those groups.
func (s *Shaper) byStream(siblings []*Node) []*Node {
	first := slices.IndexFunc(siblings, func(n *Node) bool { return n.Kind == Work })
	elsewhere := func(n *Node) bool { return n.Kind == Work && n.Work.Lane() != siblings[first].Work.Lane() }
	if len(siblings) <= fewSpans || !slices.ContainsFunc(siblings, elsewhere) {
		return s.byBlock(siblings)
	}
	grouped := s.list(usualChildren)
	clear(s.streams)
	for _, n := range siblings {
		if n.Kind != Work {
			grouped = s.push(grouped, n)
			continue
		}
		stream := s.streams[n.Work.Lane()]
		if stream == nil {
			stream = s.node(Group, n.ID.Derive(streamSalt), "", 0, 0)
			stream.Work, s.streams[n.Work.Lane()], grouped = n.Work, stream, s.push(grouped, stream)
		}
		stream.Children = s.push(stream.Children, n)
	}
	if !s.takeRoom(len(s.streams)) {
		return siblings
	}
	for _, n := range grouped {
		if n.Kind == Group {
			n.Name, n.Children = s.process.StreamLabel(n.Work.Lane()), s.byBlock(n.Children)
			s.measure(n)
		}
	}
	return grouped
}

// byBlock puts each run of a repeated sequence in a group, and each turn of that sequence in a group
// of its own. A tree that will be folded gets none, since folding joins what repeats.
func (s *Shaper) byBlock(siblings []*Node) []*Node {
	const leastBlock = 4 // spans; a shorter turn is as easy to read without a group
	if len(siblings) <= fewSpans || s.room <= 0 {
		return siblings
	}
	s.repeats.reset()
	for _, n := range siblings {
		s.repeats.add(n.Name)
	}
	grouped, done := s.list(len(siblings)), 0
	for _, r := range s.repeats.find() {
		members, spans := siblings[r.start:r.end():r.end()], 1
		if r.period >= leastBlock {
			spans += r.turns
		}
		if !s.takeRoom(spans) {
			continue
		}
		id := members[0].ID.Derive(repeatSalt)
		if r.period >= leastBlock {
			blocks := s.list(r.turns)
			for turn := range slices.Chunk(members, r.period) {
				blocks = append(blocks, s.groupOf(turn[0].ID.Derive(blockSalt), "block", turn))
			}
			members = blocks
		}
		repeated := s.groupOf(id, "repeated blocks", members)
		repeated.Turns = r.turns
		grouped, done = append(append(grouped, siblings[done:r.start]...), repeated), r.end()
	}
	return append(grouped, siblings[done:]...)
}
