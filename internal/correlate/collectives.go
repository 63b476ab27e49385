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
		c.ReplayTicket = p.collectives.Replay(e.Graph)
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
	p.collectives.Ran(&c.Launch, w)
}
