package shape

import (
	"container/heap"
	"slices"
)

// A candidate is a node whose parent is to be kept.
type candidate struct{ node, parent *Node }

type candidates []candidate

func (c candidates) Len() int           { return len(c) }
func (c candidates) Less(i, j int) bool { return byImportance(c[i].node, c[j].node) < 0 }
func (c candidates) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(v any)        { *c = append(*c, v.(candidate)) }

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}

// trim keeps the nodes that account for the most time. Below each, one Other stands for the children that were not kept.
// Only pinned nodes can take the result over the limit.
func (s *Shaper) trim(root *Node, limit int) *Node {
	waiting := map[*Node]int{} // for each node that is kept, how many of its children are not
	var queue candidates
	keep := func(n *Node) {
		waiting[n] = len(n.Children)
		for _, child := range n.Children {
			heap.Push(&queue, candidate{child, n})
		}
	}
	keep(root)
	spans := min(len(root.Children), 1)
	if root.IsSpan() {
		spans++
	}
	for len(queue) > 0 {
		c := heap.Pop(&queue).(candidate)
		more := 1 + min(len(c.node.Children), 1)
		if waiting[c.parent] == 1 {
			more--
		}
		if spans+more <= limit || c.node.pinned {
			spans += more
			waiting[c.parent]--
			keep(c.node)
		}
	}
	return s.kept(root, waiting)
}

func (s *Shaper) kept(n *Node, waiting map[*Node]int) *Node {
	trimmed := s.childless(n)
	var rest []*Node
	for _, child := range n.Children {
		if _, ok := waiting[child]; ok {
			trimmed.adopt(s.kept(child, waiting))
		} else {
			rest = append(rest, child)
		}
	}
	if len(rest) > 0 {
		trimmed.adopt(s.other(rest))
	}
	return trimmed.sumUp()
}

func (s *Shaper) other(members []*Node) *Node {
	n := s.node(Other, members[0].ID.Derive(uint64(len(members)), 2), "other", members[0].Start, members[0].End)
	for _, m := range members {
		n.Ops, n.GPUTime, n.Fold.Sum = n.Ops+m.Ops, n.GPUTime+m.GPUTime, n.Fold.Sum+m.cost
		m.Walk(func(below *Node) {
			n.Start, n.End = min(n.Start, below.Start), max(n.End, below.End)
			n.Events, n.notable = n.Events+below.Events, n.notable || below.notable
			if below.Kind != Group && below.Kind != Collective {
				n.Fold.Count += max(below.Fold.Count, 1)
			}
			n.keepMarks(below, true)
		})
	}
	n.members, n.Busy = members, s.busy(members)
	return n.sumUp()
}

// shed leaves what must be exported whatever the limits: the root, the ranges whose ids the
// program has, and the program's outermost ranges under a caller's span. They take on the
// errors of what is shed.
func (s *Shaper) shed(n *Node) *Node {
	bare := s.childless(n)
	bare.Marks = slices.Clip(bare.Marks)
	for _, child := range n.Children {
		if child.pinned || !n.IsSpan() && (child.isProgramRange() || child.Kind == Mark && child.notable) {
			bare.adopt(s.shed(child))
		} else {
			child.Walk(func(below *Node) {
				bare.Omitted += below.Events
				if below.notable && bare.IsSpan() {
					bare.keepMarks(below, false)
				}
			})
		}
	}
	return bare.sumUp()
}
