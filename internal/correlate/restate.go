package correlate

import (
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxRestatedGraph bounds the bytes of a [job.LiveGraph], which must fit in a block of a recording.
// That is enough for about 300,000 nodes.
const maxRestatedGraph = 4 << 20

// Restate returns the events that another Correlator needs in order to understand a process's
// later GPU work without its past: the graphs that exist, and the calls that have not returned or
// whose work has not come.
func (c *Correlator) Restate(process uint32) (events []event.Event) {
	p := c.processes[process]
	if p == nil {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(p.byID)) {
		events = append(events, p.restateGraph(id))
	}
	for _, e := range p.destroyed {
		e.Time = p.now
		events = append(events, &e)
	}
	for _, l := range p.queue {
		if l.Returned != 0 && (!l.reported || l.Op == event.OpGraph) && !l.settled && !l.optional {
			returned := event.Header{Process: process, Thread: l.thread.ID, Time: l.Returned}
			events = append(events, p.restateLaunch(l), &event.Return{Header: returned, Correlation: uint32(l.correlation), ParamSizes: l.KernelParamSizes})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.threads)) {
		switch open := &p.threads[id].call; {
		case open.launch != nil && !open.launch.reported:
			events = append(events, p.restateLaunch(open.launch))
		case open.launch == nil && open.op != 0:
			events = append(events, &event.Call{
				Header:      event.Header{Process: process, Thread: id, Time: open.time},
				Correlation: uint32(open.correlation), Op: open.op, Context: open.queue.context, Stream: open.queue.stream,
			})
		}
	}
	return events
}

func (p *process) restateLaunch(l *callNode) *event.Call {
	return &event.Call{
		Header:      event.Header{Process: p.number, Thread: l.thread.ID, Time: l.Time},
		Correlation: uint32(l.correlation), Op: l.Op, Graph: l.graph, Capturing: l.optional, Synchronous: l.synchronous,
		Context: l.queue.context, Stream: l.queue.stream, Kernel: l.symbol,
	}
}

func (p *process) restateGraph(id uint32) *job.LiveGraph {
	g := p.byID[id]
	e := &job.LiveGraph{Header: event.Header{Process: p.number, Time: p.now}, ID: id, Created: g.created, Changed: g.changed, Count: g.count}
	numbers, size := map[*frame]uint64{nil: 0}, 0
	for _, nodeID := range g.known {
		node := p.nodes[nodeID].graphNode
		if node == nil {
			continue
		}
		var frames []*frame
		for f := node.frame; f != nil && numbers[f] == 0; f = f.parent {
			frames = append(frames, f)
			size += 32 + len(f.Message) + len(f.Domain) + len(f.Fields)
		}
		size += 12 + 2*len(node.ParamSizes)
		if size > maxRestatedGraph {
			break
		}
		for _, f := range slices.Backward(frames) {
			e.Ranges = append(e.Ranges, job.GraphRange{Parent: numbers[f.parent], Annotation: f.Annotation})
			numbers[f] = uint64(len(e.Ranges))
		}
		e.Nodes = append(e.Nodes, job.GraphNode{ID: nodeID, Range: numbers[node.frame], Position: node.position, ParamSizes: node.ParamSizes})
	}
	return e
}

// restoreGraph learns of a graph from before the stream began.
func (p *process) restoreGraph(e *job.LiveGraph) {
	if p.byID[e.ID] != nil {
		return
	}
	p.changeGraph(nil, &event.Graph{Header: event.Header{Time: e.Created}, Change: event.GraphCreated, ID: e.ID})
	g := p.byID[e.ID]
	if g == nil {
		return
	}
	g.changed, g.count = e.Changed, e.Count

	ranges := []*rangeNode{nil} // by number; one that is filtered out stands for its parent
	numbered := func(n uint64) *rangeNode {
		if n >= uint64(len(ranges)) {
			return nil
		}
		return ranges[n]
	}
	for i := range e.Ranges {
		from := &e.Ranges[i]
		r, label := numbered(from.Parent), p.c.labels.Of(from.Domain, from.Message)
		if !p.c.filter.drops(from.Domain, label.Name) {
			r = &rangeNode{Range: model.Range{Start: e.Created, Label: label, Annotation: from.Annotation}, parent: r}
			frameOf(r, g)
		}
		ranges = append(ranges, r)
	}
	for _, n := range e.Nodes {
		node := &graphNode{Node: model.Node{ParamSizes: n.ParamSizes}, frame: frameOf(numbered(n.Range), g), position: n.Position}
		if node.frame != nil {
			node.Range = &node.frame.CapturedRange
		}
		p.keepNode(g, n.ID, node)
	}
}
