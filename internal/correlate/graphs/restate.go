package graphs

import (
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// maxRestated bounds the bytes of a [job.LiveGraph], which must fit in a block of a recording.
// That is enough for about 300,000 nodes.
const maxRestated = 4 << 20

// Restate returns the events from which another table learns what this one knows.
func (t *Table) Restate(process uint32, now int64) (events []event.Event) {
	for _, id := range slices.Sorted(maps.Keys(t.byID)) {
		e := t.describe(t.byID[id])
		e.Header, e.ID = event.Header{Process: process, Time: now}, id
		events = append(events, e)
	}
	for _, e := range t.destroyed {
		e.Time = now
		events = append(events, &e)
	}
	return events
}

func (t *Table) describe(g *graph) *job.LiveGraph {
	e := &job.LiveGraph{Created: g.created, Changed: g.changed, Count: g.count}
	numbers, size := map[*captured]uint64{nil: 0}, 0
	for _, id := range g.known {
		n := t.nodes[id].node
		if n == nil {
			continue
		}
		var unnumbered []*captured
		for c := n.captured; c != nil && numbers[c] == 0; c = c.parent {
			unnumbered = append(unnumbered, c)
			size += 32 + len(c.Message) + len(c.Domain) + len(c.Fields)
		}
		size += 12 + 2*len(n.ParamSizes)
		if size > maxRestated {
			break
		}
		for _, c := range slices.Backward(unnumbered) {
			e.Ranges = append(e.Ranges, job.GraphRange{Parent: numbers[c.parent], Annotation: c.Annotation})
			numbers[c] = uint64(len(e.Ranges))
		}
		e.Nodes = append(e.Nodes, job.GraphNode{ID: id, Range: numbers[n.captured], Position: n.position, ParamSizes: n.ParamSizes, Stack: n.Stack})
	}
	return e
}

// Restore learns of a graph from before the stream began. It calls name for each of the graph's ranges, to
// get the range's name and whether it is to be kept.
func (t *Table) Restore(e *job.LiveGraph, name func(*event.Annotation) (name string, keep bool)) {
	if t.byID[e.ID] != nil {
		return
	}
	g := t.create(e.ID, e.Created)
	if g == nil {
		return
	}
	g.changed, g.count = e.Changed, e.Count

	ranges := []*captured{nil} // by number; a range that is not kept stands for its parent
	numbered := func(n uint64) *captured {
		if n >= uint64(len(ranges)) {
			return nil
		}
		return ranges[n]
	}
	for i := range e.Ranges {
		from := &e.Ranges[i]
		c := numbered(from.Parent)
		text, keep := name(&from.Annotation)
		if keep {
			c = g.newCaptured(c, text, &from.Annotation)
		}
		ranges = append(ranges, c)
	}
	for _, from := range e.Nodes {
		n := newNode(numbered(from.Range), from.Position)
		n.ParamSizes, n.Stack = from.ParamSizes, from.Stack
		t.keep(g, from.ID, n)
	}
}
