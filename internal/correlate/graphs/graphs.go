// Package graphs remembers the ranges and the code in which the nodes of one process's CUDA graphs were made, so that
// each replay of a graph can be shown inside those ranges again.
//
// Capturing a launch creates a node on the launching thread, which ties the node to that thread's ranges.
// Instantiating a graph clones its nodes, and the GPU's records name the clones.
package graphs

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// These bound what is remembered of live graphs: their number, their nodes, and the bytes of their ranges'
// text. Further nodes have no ranges and no stacks.
const (
	maxGraphs = 1 << 16
	maxNodes  = 1 << 19
	maxText   = 64 << 20
)

// A Table holds one process's live graphs.
type Table struct {
	full func()

	byID      map[uint32]*graph
	nodes     map[uint64]nodeOf
	text      int           // the sum of the nodes' text, in which a clone counts again
	destroyed []event.Graph // graphs are kept until their work has been reported
}

type graph struct {
	created int64
	changed int64    // when an update made its nodes differ from what they were made as, or 0
	count   uint64   // the number of its nodes
	known   []uint64 // the ids of those that are in Table.nodes
	made    int      // the bytes of the captured ranges that were made for it
	text    int      // its part of Table.text
}

// A node is shared with its clones.
type node struct {
	model.Node
	captured *captured // the same as Range
	position uint64    // in the graph that it was made for
	text     int       // the bytes of the captured ranges that were made for it

	// An update may give a node the stack of other code. Launches before that still ran the earlier node.
	since   int64
	earlier *node // nil if it is not known any more
}

func newNode(in *captured, position uint64) *node {
	n := &node{captured: in, position: position}
	if in != nil {
		n.Range = &in.CapturedRange
	}
	return n
}

type nodeOf struct {
	node  *node
	graph *graph
}

// NewTable returns an empty table. It calls full each time that it has no room for a graph or a node.
func NewTable(full func()) *Table {
	return &Table{full: full, byID: map[uint32]*graph{}, nodes: map[uint64]nodeOf{}}
}

// MakesNode reports whether e adds a node that is not a clone to a known graph. Such an event goes to
// [Table.AddNode], and any other to [Table.Change].
func (t *Table) MakesNode(e *event.Graph) bool {
	return e.Change == event.GraphNodeAdded && e.From == 0 && t.byID[e.ID] != nil
}

// Change takes the creation, update or destruction of a graph, or the cloning of a node.
func (t *Table) Change(e *event.Graph) {
	g := t.byID[e.ID]
	switch {
	case e.Change == event.GraphCreated && g == nil:
		t.create(e.ID, e.Time)
	case e.Change == event.GraphUpdated:
		t.update(e)
	case g == nil:
	case e.Change == event.GraphDestroyed:
		t.destroyed = append(t.destroyed, *e)
	case e.Change == event.GraphNodeAdded:
		t.keep(g, e.Node, t.nodes[e.From].node)
	}
}

// create returns nil if there is no room.
func (t *Table) create(id uint32, at int64) *graph {
	if len(t.byID) >= maxGraphs {
		t.full()
		return nil
	}
	g := &graph{created: at}
	t.byID[id] = g
	return g
}

// An Added is a node that was just made. The zero value is no node.
type Added struct {
	graph *graph
	id    uint64
	node  *node // nil while nothing is known of it
}

// Valid reports whether a is a node.
func (a Added) Valid() bool { return a.graph != nil }

// AddNode takes an event for which [Table.MakesNode] is true. The node is made in the given range, by a call
// with the given stack. Either may be nil.
func (t *Table) AddNode(e *event.Graph, in Range, stack *event.Stack) Added {
	g := t.byID[e.ID]
	g.count++
	added, before := Added{graph: g, id: e.Node}, g.made
	innermost := g.capture(in)
	if innermost != nil || stack != nil {
		added.node = newNode(innermost, g.count)
		added.node.text, added.node.Stack = g.made-before, stack
		t.keep(g, e.Node, added.node)
	}
	return added
}

// SetParamSizes records the sizes of a kernel's parameters, which are known when the call that made its
// node returns. It does nothing if a is not valid.
func (t *Table) SetParamSizes(a Added, sizes []uint32) {
	if a.Valid() && sizes != nil {
		t.nodeOf(a).ParamSizes = sizes
	}
}

// SetCollective records what a valid node of NCCL's kernel carries out.
func (t *Table) SetCollective(a Added, c *model.Collective) { t.nodeOf(a).Collective = c }

// nodeOf returns what is known of a valid node, and makes room for that if nothing is known yet.
func (t *Table) nodeOf(a Added) *node {
	n := cmp.Or(a.node, t.nodes[a.id].node)
	if n == nil {
		n = newNode(nil, a.graph.count)
		t.keep(a.graph, a.id, n)
	}
	return n
}

func (t *Table) keep(g *graph, id uint64, n *node) {
	if n == nil {
		return
	}
	if len(t.nodes) >= maxNodes || t.text >= maxText {
		t.full()
		return
	}
	g.text += n.text
	t.text += n.text
	if _, known := t.nodes[id]; !known {
		g.known = append(g.known, id)
	}
	t.nodes[id] = nodeOf{n, g}
}

// update stops trusting what is known of a graph's nodes, unless the new nodes were made alike. An id of 0
// means that any graph may have been updated.
func (t *Table) update(e *event.Graph) {
	source := t.byID[uint32(e.From)]
	from, stacks := t.digest(source), t.stacks(source)
	check := func(g *graph) {
		switch {
		case g == nil || g.changed != 0:
		case t.digest(g) != from:
			g.changed = e.Time
		default:
			t.replaceStacks(g, stacks, e)
		}
	}
	check(t.byID[e.ID])
	if e.ID == 0 {
		for _, g := range t.byID {
			check(g)
		}
	}
}

// stacks returns the stacks of g's nodes by their positions. The graph may be nil.
func (t *Table) stacks(g *graph) map[uint64]*event.Stack {
	if g == nil {
		return nil
	}
	stacks := map[uint64]*event.Stack{}
	for _, id := range g.known {
		n := t.nodes[id].node
		if n != nil && n.Stack != nil {
			stacks[n.position] = n.Stack
		}
	}
	return stacks
}

// replaceStacks gives g's nodes the stacks of the nodes that update e took their parameters from. If it is unknown
// which graph was updated, a node whose stack may have changed has none from then on.
func (t *Table) replaceStacks(g *graph, stacks map[uint64]*event.Stack, e *event.Graph) {
	for _, id := range g.known {
		old := t.nodes[id].node
		if old == nil || model.SameCode(old.Stack, stacks[old.position]) {
			continue
		}
		next, earlier := *old, *old
		next.Stack, next.since, next.earlier, earlier.earlier = stacks[old.position], e.Time, &earlier, nil
		if e.ID == 0 {
			next.Stack = nil
		}
		t.nodes[id] = nodeOf{&next, g}
	}
}

// digest returns a hash of the ranges and parameters of g's nodes.
func (t *Table) digest(g *graph) (sum model.SpanID) {
	if g == nil {
		return 0
	}
	for _, id := range g.known {
		n := t.nodes[id].node
		if n == nil || n.captured == nil && n.ParamSizes == nil {
			continue
		}
		hash := model.SpanID(n.position)
		if n.captured != nil {
			hash = hash.Derive(uint64(n.captured.hash))
		}
		for _, size := range n.ParamSizes {
			hash = hash.Derive(uint64(size))
		}
		sum += hash
	}
	return sum
}

// Node returns what was true of a node when its graph was launched, or nil if that is unknown.
func (t *Table) Node(id uint64, launched int64) *model.Node {
	of, ok := t.nodes[id]
	if !ok || of.graph.changed != 0 && launched >= of.graph.changed {
		return nil
	}
	n := of.node
	if launched < n.since && n.earlier != nil {
		n = n.earlier
	}
	if launched < n.since {
		return &model.Node{Range: n.Range, ParamSizes: n.ParamSizes, Collective: n.Collective}
	}
	return &n.Node
}

// Forget drops the graphs that were destroyed before the GPU watermark, whose work has all been reported.
func (t *Table) Forget(watermark int64) {
	t.destroyed = slices.DeleteFunc(t.destroyed, func(e event.Graph) bool {
		g := t.byID[e.ID]
		if g == nil {
			return true
		}
		if e.Time >= watermark {
			return false
		}
		for _, id := range g.known {
			delete(t.nodes, id)
		}
		t.text -= g.text
		delete(t.byID, e.ID)
		return true
	})
}

// Size returns how many graphs and nodes are remembered, and the bytes of their ranges' text.
func (t *Table) Size() (graphs, nodes, text int) { return len(t.byID), len(t.nodes), t.text }
