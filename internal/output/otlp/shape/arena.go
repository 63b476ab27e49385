package shape

import "github.com/gpuspan/gpuspan/internal/model"

const slabSize, keptSlabs = 1 << 9, 1 << 6

// An arena holds the nodes of one trace at a time, and their lists of children.
type arena struct {
	slabs []*[slabSize]Node
	used  int
	lists []*Node // the part in use
}

func (a *arena) reset() {
	if len(a.slabs) > keptSlabs {
		*a = arena{} // old nodes could keep the large trace alive
	}
	a.used, a.lists = 0, a.lists[:0]
}

func (a *arena) node(kind Kind, id model.SpanID, name string, start, end int64) *Node {
	if a.used == len(a.slabs)*slabSize {
		a.slabs = append(a.slabs, new([slabSize]Node))
	}
	n := &a.slabs[a.used/slabSize][a.used%slabSize]
	a.used++
	*n = Node{}
	n.Kind, n.ID, n.Name, n.Start, n.End = kind, id, name, start, end
	return n
}

// list returns an empty list with room for size nodes.
func (a *arena) list(size int) []*Node {
	if cap(a.lists)-len(a.lists) < size {
		a.lists = make([]*Node, 0, 2*(cap(a.lists)+size))
	}
	start := len(a.lists)
	a.lists = a.lists[:start+size]
	return a.lists[start:start:len(a.lists)]
}

// push appends n to a list, which it moves within the arena if it is full.
func (a *arena) push(list []*Node, n *Node) []*Node {
	if len(list) == cap(list) {
		list = append(a.list(2*len(list)+usualChildren), list...)
	}
	return append(list, n)
}

// childless returns a copy of n.
func (a *arena) childless(n *Node) *Node {
	c := a.node(0, 0, "", 0, 0)
	*c = *n
	c.Children = a.list(min(len(n.Children), usualChildren))
	return c
}

// usualChildren is the room that a list gets when its length cannot be foreseen.
const usualChildren = 8
