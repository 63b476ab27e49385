package correlate

import (
	"fmt"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/tracecontext"
)

// This file decides which trace a tree belongs to.

// A range whose message begins with callerPrefix stands for a caller's span. A mark whose message begins
// with linkPrefix links its range to a span.
const (
	callerPrefix = "traceparent="
	linkPrefix   = "link="
)

// A context is a place in a trace that the program, or its caller, has chosen.
type context struct {
	trace   model.TraceID // zero for no context
	parent  model.SpanID
	sampled bool
	state   string
}

func (c *context) valid() bool { return c.trace != model.TraceID{} }

func (c *context) ref() model.Ref { return model.Ref{Trace: c.trace, Span: c.parent} }

// place makes t a branch of c's trace.
func (c *context) place(t *model.Trace) {
	t.ID, t.Parent, t.Sampled, t.State = c.trace, c.parent, c.sampled, c.state
	t.Placed, t.SampleKey = true, model.Scramble(c.trace[0]^c.trace[1])
}

// parseContext reads the W3C value after a message's prefix into span. If the value is malformed, it warns
// and returns false, and the message is to be ignored.
func (c *Correlator) parseContext(span *event.SpanContext, prefix, message string) bool {
	parsed, ok := tracecontext.Parse(message[len(prefix):], "")
	*span = event.SpanContext(parsed)
	if !ok {
		c.warnings.once(prefix, func() string {
			return fmt.Sprintf("ignoring %.80q and any more like it: %s", message, tracecontext.Form)
		})
	}
	return ok
}

// runCaller knows the span, if any, under which the whole run was started, and which traces are sampled.
type runCaller struct {
	sampler  sampling.Sampler
	maxSpans int

	span    context // not valid if the run has no caller
	flagged bool    // the caller's own trace flags say that it is sampled
	joined  int     // the spans that have joined the caller's trace
}

func newRunCaller(sampler sampling.Sampler, maxSpans int) runCaller {
	return runCaller{sampler: sampler, maxSpans: maxSpans}
}

// begin takes the run's caller, which may be zero, and returns the context of the command's span.
func (c *runCaller) begin(caller *event.SpanContext) context {
	c.span, c.flagged, c.joined = c.contextUnder(caller), caller.Sampled, 1
	return c.span
}

// context returns the context of the command's span, which is not valid if the run has no caller.
func (c *runCaller) context() *context { return &c.span }

// contextUnder returns the context for the children of any caller's span.
func (c *runCaller) contextUnder(caller *event.SpanContext) context {
	return context{traceID(caller.TraceID), spanID(caller.SpanID), c.sampler.Child(caller.TraceID, caller.Sampled), caller.State}
}

// wants reports whether a trace that begins in this run is sampled.
func (c *runCaller) wants(id model.TraceID) bool {
	if c.span.valid() {
		return c.sampler.Child(id.Bytes(), c.flagged)
	}
	return c.sampler.Root(id.Bytes())
}

// join reports whether that many spans may go below parent, in the trace of the run's caller, and counts
// them. Once some spans have not fitted, no more do.
func (c *runCaller) join(parent model.Ref, spans int) bool {
	if !c.span.valid() || parent.Trace != c.span.trace {
		return false
	}
	c.joined = min(c.joined+spans, c.maxSpans+1)
	return c.maxSpans < 0 || c.joined <= c.maxSpans
}

// givenRanges holds a process's open ranges whose ids the program chose.
type givenRanges struct {
	byRef   map[model.Ref]*rangeNode
	byTrace map[model.TraceID]int // how many of them each trace has
}

func newGivenRanges() givenRanges {
	return givenRanges{map[model.Ref]*rangeNode{}, map[model.TraceID]int{}}
}

// traces returns the number of different traces that the ranges are in.
func (g *givenRanges) traces() int { return len(g.byTrace) }

// find returns the open range with those ids, or nil.
func (g *givenRanges) find(ref model.Ref) *rangeNode { return g.byRef[ref] }

// add does nothing if a range with the same ids is open.
func (g *givenRanges) add(r *rangeNode) {
	ref := model.Ref{Trace: r.context.trace, Span: r.ID}
	if g.byRef[ref] == nil {
		g.byRef[ref] = r
		g.byTrace[ref.Trace]++
	}
}

func (g *givenRanges) remove(r *rangeNode) {
	ref := model.Ref{Trace: r.context.trace, Span: r.ID}
	if g.byRef[ref] != r {
		return
	}
	delete(g.byRef, ref)
	g.byTrace[ref.Trace]--
	if g.byTrace[ref.Trace] == 0 {
		delete(g.byTrace, ref.Trace)
	}
}

// placeGiven places a range by the ids that the program gave it. If its parent is open in this process, it
// joins the parent's tree, so that its GPU work counts towards the parent's.
func (p *process) placeGiven(r *rangeNode, ids *event.SpanContext) {
	r.ID, r.Given = spanID(ids.SpanID), true
	r.context = context{traceID(ids.TraceID), spanID(ids.Parent), ids.Sampled, ids.State}
	if parent, ok := p.given.byRef[r.context.ref()]; ok && parent.context.sampled == ids.Sampled {
		p.placeRange(r, parent)
	}
	p.given.add(r)
}

// locate decides which trace a root belongs to and what it links to, and writes that into t. If it needs
// to know, it calls size for the most spans that the root can make.
func (p *process) locate(t *model.Trace, root *rangeNode, owner *windowOwner, size func() int) {
	if !root.Proxy {
		t.Sequence, t.SampleKey = p.roots.next(&root.Range)
	}
	around, caller := &owner.ref, &p.run.caller
	if around.Span == 0 {
		around = &p.ref
	}
	switch {
	case root.context.valid():
		root.context.place(t)
		if t.Parent == 0 {
			t.Links = append(t.Links, p.ref)
		}
	case owner.context.valid():
		owner.context.place(t)
	case caller.span.valid() && caller.join(*around, size()):
		caller.span.place(t)
		t.Parent = around.Span
	default:
		// Samplers that go by ratio compare the second word, so they too keep the same steps of every rank.
		const high = 0xFFFFFFFF << 32
		id := rootRef(p.Job.Seed, root.ID).Trace
		t.ID[0], t.ID[1] = id[0], t.SampleKey&high|id[1]&^high
		if t.IsJobStep() {
			key := t.Step.Job.Key
			t.ID, t.SampleKey = model.TraceID{uint64(key.Derive(1)), uint64(key.Derive(2))}, uint64(key)
		}
		t.Sampled = caller.wants(t.ID) && !owner.unwanted
		t.Links = append(t.Links, p.ref)
		if *around != p.ref {
			t.Links = append(t.Links, *around)
		}
	}
}
