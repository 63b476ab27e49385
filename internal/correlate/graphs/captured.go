package graphs

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Range is an open range in which nodes may be made.
type Range interface {
	// Capturable returns the range's description, and the slot that belongs to it.
	Capturable() (*model.Range, *Slot)
	// Outer returns the range around it, or nil.
	Outer() Range
}

// A Slot remembers what a range has become in the latest graph that was built inside it. The zero value is empty.
type Slot struct{ captured *captured }

// Rename follows r, the slot's range, which was given another message at its end.
func (s *Slot) Rename(r *model.Range) {
	c := s.captured
	if c != nil {
		c.Name, c.Message, c.Truncated = r.Name, r.Message, r.Truncated
		c.hash = c.hash.Derive(naming.Hash(r.Message))
	}
}

// A captured is a range's copy in one graph.
type captured struct {
	model.CapturedRange
	parent *captured // the same as Parent
	graph  *graph
	hash   model.SpanID // of its annotation and those of the ranges around it
}

// capture returns r's copy in g. It returns nil unless r was opened after g was created.
func (g *graph) capture(in Range) *captured {
	if in == nil {
		return nil
	}
	r, slot := in.Capturable()
	switch {
	case r.Start < g.created:
		return nil
	case r.Proxy:
		return g.capture(in.Outer())
	case slot.captured == nil || slot.captured.graph != g:
		slot.captured = g.newCaptured(g.capture(in.Outer()), r.Name, &r.Annotation)
	}
	return slot.captured
}

func (g *graph) newCaptured(parent *captured, name string, a *event.Annotation) *captured {
	c := &captured{
		CapturedRange: model.CapturedRange{Name: name, Annotation: *a, Depth: 1},
		parent:        parent, graph: g, hash: model.SpanID(naming.Hash(a.Message)),
	}
	if parent != nil {
		c.Parent, c.Depth, c.hash = &parent.CapturedRange, parent.Depth+1, parent.hash.Derive(uint64(c.hash))
	}
	c.hash = c.hash.Derive(a.Payload.Bits, naming.Hash(a.Fields))
	g.made += len(a.Message) + len(a.Fields)
	return c
}
