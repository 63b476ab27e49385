package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/graphs"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file connects a process's launches to its table of collectives.

// noteCollective takes a launch that has just begun.
func (p *process) noteCollective(c *launches.Call, e *event.Call) {
	switch e.Op {
	case event.OpKernel:
		c.Collective = p.collectives.Launch(e)
	case event.OpGraph:
		c.ReplayTicket = p.collectives.Replay(e.Graph, e.Time)
	}
}

// captureCollective takes a launch that has made a graph's node.
func (p *process) captureCollective(c *launches.Call, node graphs.Added) {
	if c.Collective != nil {
		p.graphs.SetCollective(node, c.Collective)
		p.collectives.Captured(c.Collective)
		c.Collective = nil
	}
}

// collectiveRan takes a piece of c's work.
func (p *process) collectiveRan(c *launches.Call, w *model.Work) {
	if c.ReplayTicket != 0 && w.Graph != 0 {
		c.Replay, c.ReplayTicket = p.collectives.NumberReplay(c.Graph(), c.ReplayTicket, w.Graph), 0
	}
	if w.Node != nil && w.Node.Collective != nil {
		p.collectives.Replayed(c.Graph(), w.Node.Collective)
	}
	p.collectives.Ran(&c.Launch, w)
}

// collectiveOf returns the collective that a launch carries out, or what stands for those of a graph, or nil.
func (p *process) collectiveOf(c *launches.Call) *model.Collective {
	if c.Op == event.OpGraph {
		return p.collectives.ReplayOf(c.Graph(), c.Replay, c.ReplayTicket)
	}
	return c.Collective
}
