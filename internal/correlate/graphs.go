package correlate

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// What is remembered of a process's live graphs. The nodes of any more have no ranges.
const (
	maxGraphs    = 1 << 16
	maxNodes     = 1 << 19
	maxFrameText = 64 << 20
)

// A Frame is a range that was opened while a graph was being built. Only its end can change it.
type frame struct {
	model.CapturedRange
	parent *frame
	graph  *graph
	hash   model.SpanID // of its message and those around it
}

// A Node is what is known of a graph's node, and of its copies.
type graphNode struct {
	model.Node
	frame    *frame // the innermost, if any
	position uint64 // in the graph that it was made for
	text     int    // the bytes of the frames that were made for it
}

type graph struct {
	created int64
	changed int64    // since when its nodes are not what they were made as, or 0
	count   uint64   // of its nodes
	known   []uint64 // those among them that are in graphs.nodes
	made    int      // the bytes of the frames that were made for it
	text    int      // its part of graphs.frameText
}

type nodeOf struct {
	*graphNode
	graph *graph
}

// graphs is the part of a process that remembers the ranges in which nodes were made.
type graphs struct {
	byID      map[uint32]*graph
	nodes     map[uint64]nodeOf
	frameText int           // the sum of the nodes' text, which a copy counts again
	destroyed []event.Graph // until their work has been reported
}

func (p *process) changeGraph(t *thread, e *event.Graph) {
	switch g := p.byID[e.ID]; {
	case e.Change == event.GraphCreated && g == nil && len(p.byID) >= maxGraphs:
		p.tooManyGraphs()
	case e.Change == event.GraphCreated && g == nil:
		if p.byID == nil {
			p.byID, p.nodes = map[uint32]*graph{}, map[uint64]nodeOf{}
		}
		p.byID[e.ID] = &graph{created: e.Time}
	case e.Change == event.GraphUpdated:
		p.updateGraph(e)
	case g == nil:
	case e.Change == event.GraphDestroyed:
		p.destroyed = append(p.destroyed, *e)
	case e.Change == event.GraphNodeAdded && e.From != 0:
		p.keepNode(g, e.Node, p.nodes[e.From].graphNode)
	case e.Change == event.GraphNodeAdded:
		g.count++
		var node *graphNode
		before := g.made
		f := frameOf(p.parentFor(t), g)
		if f != nil {
			node = &graphNode{Node: model.Node{Range: &f.CapturedRange}, frame: f, position: g.count, text: g.made - before}
			p.keepNode(g, e.Node, node)
		}
		if t.call.op != 0 {
			t.call.graph, t.call.nodeID, t.call.node = g, e.Node, node
		}
	}
}

// frameOf returns nil unless r, or a range around it, was opened after g was created.
func frameOf(r *rangeNode, g *graph) *frame {
	if r == nil || r.Start < g.created {
		return nil
	}
	if r.Proxy {
		return frameOf(r.parent, g)
	}
	if r.frame == nil || r.frame.graph != g {
		f := &frame{CapturedRange: model.CapturedRange{Name: r.Name, Annotation: r.Annotation, Depth: 1}, parent: frameOf(r.parent, g), graph: g, hash: model.SpanID(naming.Hash(r.Message))}
		if f.parent != nil {
			f.Parent = &f.parent.CapturedRange
			f.Depth, f.hash = f.parent.Depth+1, f.parent.hash.Derive(uint64(f.hash))
		}
		g.made += textBytes(&f.Annotation)
		f.hash, r.frame = f.hash.Derive(r.Payload.Bits, naming.Hash(r.Fields)), f
	}
	return r.frame
}

// rename follows r, which was given another message at its end.
func (f *frame) rename(r *rangeNode) {
	f.Name, f.Message, f.Truncated = r.Name, r.Message, r.Truncated
	f.hash = f.hash.Derive(naming.Hash(r.Message))
}

func (p *process) keepNode(g *graph, id uint64, node *graphNode) {
	if node == nil {
		return
	}
	if len(p.nodes) >= maxNodes || p.frameText >= maxFrameText {
		p.tooManyGraphs()
		return
	}
	g.text, p.frameText = g.text+node.text, p.frameText+node.text
	_, known := p.nodes[id]
	if !known {
		g.known = append(g.known, id)
	}
	p.nodes[id] = nodeOf{node, g}
}

func (p *process) tooManyGraphs() {
	if p.c.firstTime("too many graphs") {
		p.c.warn(p.String() + " has too many CUDA graphs or nodes to remember, so further nodes are shown without their ranges; " +
			"check that the program destroys the graphs that it no longer needs")
	}
}

// keepParamSizes is for a launch that made a node.
func (p *process) keepParamSizes(c *call, sizes []uint32) {
	if c.graph == nil || sizes == nil {
		return
	}
	if c.node == nil {
		c.node = &graphNode{position: c.graph.count}
		p.keepNode(c.graph, c.nodeID, c.node)
	}
	c.node.ParamSizes = sizes
}

// updateGraph drops what is known of a graph's nodes, unless the new ones were made alike.
func (p *process) updateGraph(e *event.Graph) {
	from := p.digest(p.byID[uint32(e.From)])
	update := func(g *graph) {
		if g != nil && g.changed == 0 && p.digest(g) != from {
			g.changed = e.Time
		}
	}
	if update(p.byID[e.ID]); e.ID == 0 {
		for _, g := range p.byID {
			update(g)
		}
	}
}

func (p *process) digest(g *graph) (sum model.SpanID) {
	if g == nil {
		return 0
	}
	for _, id := range g.known {
		if n := p.nodes[id].graphNode; n != nil {
			hash := model.SpanID(n.position)
			if n.frame != nil {
				hash = hash.Derive(uint64(n.frame.hash))
			}
			for _, size := range n.ParamSizes {
				hash = hash.Derive(uint64(size))
			}
			sum += hash
		}
	}
	return sum
}

// nodeAt returns what was true of a node when its graph was launched, or nil.
func (p *process) nodeAt(id uint64, launched int64) *model.Node {
	if n, ok := p.nodes[id]; ok && (n.graph.changed == 0 || launched < n.graph.changed) {
		return &n.Node
	}
	return nil
}

func (p *process) forgetGraphs() {
	p.destroyed = slices.DeleteFunc(p.destroyed, func(e event.Graph) bool {
		if g := p.byID[e.ID]; g != nil && e.Time < p.gpu {
			for _, id := range g.known {
				delete(p.nodes, id)
			}
			p.frameText -= g.text
			delete(p.byID, e.ID)
		}
		return p.byID[e.ID] == nil
	})
}

// framesAtMost bounds the number of frames around a graph launch's work.
func framesAtMost(work []model.Work) (n int) {
	var previous *model.CapturedRange
	for i := range work {
		if node := work[i].Node; node != nil && node.Range != nil && node.Range != previous {
			n, previous = n+node.Range.Depth, node.Range
		}
	}
	return n
}
