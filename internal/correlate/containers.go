package correlate

import (
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// promoteLongRanges keeps spans leaving, and memory bounded, under ranges that stay open.
// A parent is begun before its children, and so is promoted first.
func (p *process) promoteLongRanges() {
	crowded := p.crowded()
	for p.young != nil && (crowded || p.tooLong(p.young.Start, p.now)) {
		r := p.young
		p.young = r.links[inProcess].next
		p.charge(r, containerBytes)
		p.promote(r)
	}
}

func (p *process) tooLong(start, end int64) bool {
	return end-start > int64(p.c.config.MaxTraceDuration)
}

// promote makes r a container.
func (p *process) promote(r *rangeNode) {
	if r.parent.containerDepth() >= maxContainerDepth {
		p.lift(r)
	}
	r.home = &home{container: r, depth: r.parent.containerDepth() + 1, trace: &traceNode{Trace: model.Trace{Anchor: true}, totals: &totals{container: r}}}
	if !r.inDoubt() {
		p.locateContainer(r)
	}
	p.moveContents(r, r)
}

// containerDepth counts the containers from r outwards, as they were when r became one. r may be nil.
func (r *rangeNode) containerDepth() int32 {
	if r == nil || r.home == nil {
		return 0
	}
	return r.home.depth
}

// locateContainer gives a container its trace, the first time that it is called.
func (p *process) locateContainer(r *rangeNode) {
	h := r.home
	if h.located {
		return
	}
	around := p.homeOf(r.parent)
	p.locate(h.trace, r, around, func() int { return 1 })
	h.located, h.name, h.ref, h.underDoubt = true, r.Name, model.Ref{Trace: h.trace.ID, Span: r.ID}, around.doubtful
	if r.context.valid() || around.context.valid() {
		h.context = context{h.trace.ID, r.ID, h.trace.Sampled, h.trace.State}
	}
	if r.Proxy {
		h.name = p.outside.name
	}
}

// homeOf returns the home of what happens directly in a container, or outside any range.
func (p *process) homeOf(container *rangeNode) *home {
	switch {
	case container == nil || container.home == nil:
		return &p.outside
	case container.inDoubt():
		return p.homeInDoubt(container)
	}
	p.locateContainer(container)
	return container.home
}

// finish takes a closed range that has no parent, or only a container.
func (p *process) finish(r *rangeNode) {
	if r.home == nil && p.tooLong(r.Start, r.End) {
		p.promote(r)
	}
	h := p.homeOf(r.parent)
	switch {
	case r.home != nil:
		p.finishContainer(r, h)
	case r.Source == naming.Compiler && h == &p.outside && !r.context.valid():
		p.rangeInWindow(&p.compiling, r)
	case r.Source != naming.Program && !r.context.valid():
		p.rangeInWindow(h, r) // there are too many of those for a trace each
	default:
		p.capture.StepEnded(&r.Range)
		p.seal(r, h)
	}
}

func (p *process) finishContainer(r *rangeNode, around *home) {
	p.locateContainer(r)
	p.closeDoubt(r.home)
	p.closeWindow(r.home)
	// It has ended inside its parent, so its work was rightly counted there.
	if r.home.trace.totals.guessed && around.container != nil {
		around.container.home.trace.totals.certain = true
	}
	p.seal(r, around)
}
