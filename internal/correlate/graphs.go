package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/graphs"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file connects a process's ranges to its table of graphs.

// Capturable implements [graphs.Range].
func (r *rangeNode) Capturable() (*model.Range, *graphs.Slot) { return &r.Range, &r.captured }

// Outer implements [graphs.Range].
func (r *rangeNode) Outer() graphs.Range { return r.parent.forGraphs() }

// forGraphs returns r as an interface value that is nil if r is.
func (r *rangeNode) forGraphs() graphs.Range {
	if r == nil {
		return nil
	}
	return r
}

func (p *process) changeGraph(t *thread, e *event.Graph) {
	if p.graphs.MakesNode(e) {
		t.noteNode(p.graphs.AddNode(e, p.parentFor(t).forGraphs(), t.callStack()))
	} else {
		p.graphs.Change(e)
	}
}

func (p *process) restoreGraph(e *job.LiveGraph) {
	p.graphs.Restore(e, func(a *event.Annotation) (string, bool) {
		name := p.run.names.label(a.Domain, a.Message).Name
		return name, !p.run.filter.drops(a.Domain, name)
	})
}

func (p *process) warnOfTooManyGraphs() {
	p.run.warnings.once("too many graphs", func() string {
		return p.String() + " has too many CUDA graphs or nodes to remember, so further nodes are shown without their ranges and lines; " +
			"check that the program destroys the graphs that it no longer needs"
	})
}
