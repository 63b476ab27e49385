package correlate

import (
	"fmt"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/tracecontext"
)

const (
	callerPrefix = "traceparent="
	linkPrefix   = "link="
)

// A context is a place in a trace that the program, or its caller, has chosen.
type context struct {
	trace   model.TraceID // zero for none
	parent  model.SpanID
	sampled bool
	state   string
}

func (c *context) valid() bool { return c.trace != model.TraceID{} }

func (t *traceNode) place(c context) {
	t.ID, t.Parent, t.Sampled, t.State = c.trace, c.parent, c.sampled, c.state
	t.Placed, t.SampleKey = true, model.Scramble(c.trace[0]^c.trace[1])
}

// under returns the context of a caller's children.
func (c *Correlator) under(caller *event.SpanContext) context {
	return context{traceID(caller.TraceID), spanID(caller.SpanID), c.sampler.Child(caller.TraceID, caller.Sampled), caller.State}
}

// wanted decides about a trace that begins in this run.
func (c *Correlator) wanted(id model.TraceID) bool {
	if c.caller.valid() {
		return c.sampler.Child(id.Bytes(), c.command.Job.Caller.Sampled)
	}
	return c.sampler.Root(id.Bytes())
}

// parse reads the W3C value after a message's prefix into span. It returns false if the message is to be ignored.
func (c *Correlator) parse(span *event.SpanContext, prefix, message string) (ok bool) {
	parsed, ok := tracecontext.Parse(message[len(prefix):], "")
	*span = event.SpanContext(parsed)
	if !ok && c.firstTime(prefix) {
		c.warn(fmt.Sprintf("ignoring %.80q and any more like it: %s", message, tracecontext.Form))
	}
	return ok
}

// placeGiven places a range by the ids that the program gave it. Inside its parent's tree, if
// that is open here, its GPU work counts towards the parent's.
func (p *process) placeGiven(r *rangeNode, ids *event.SpanContext) {
	c := context{traceID(ids.TraceID), spanID(ids.Parent), ids.Sampled, ids.State}
	r.ID, r.context, r.Given = spanID(ids.SpanID), c, true
	if parent := p.given[model.Ref{Trace: c.trace, Span: c.parent}]; parent != nil && parent.context.sampled == c.sampled {
		p.placeRange(r, parent)
	}
	if ref := (model.Ref{Trace: c.trace, Span: r.ID}); p.given[ref] == nil {
		p.given[ref] = r
		p.requests[c.trace]++
	}
}

func (p *process) forgetGiven(r *rangeNode) {
	if ref := (model.Ref{Trace: r.context.trace, Span: r.ID}); r.context.valid() && p.given[ref] == r {
		delete(p.given, ref)
		if p.requests[ref.Trace]--; p.requests[ref.Trace] == 0 {
			delete(p.requests, ref.Trace)
		}
	}
}

// join reports whether that many spans may go below parent, in the trace of the run's caller.
// Once some have not fitted, none do.
func (c *Correlator) join(parent model.Ref, spans int) bool {
	if !c.caller.valid() || parent.Trace != c.caller.trace {
		return false
	}
	limit := c.config.MaxTraceSpans
	c.joined = min(c.joined+spans, limit+1)
	return limit < 0 || c.joined <= limit
}

// locate decides which trace root belongs to, and what it links to. size gives its spans at most.
func (p *process) locate(t *traceNode, root *rangeNode, h *home, size func() int) {
	if !root.Proxy {
		t.Sequence, t.SampleKey = p.nextRoot(root)
	}
	around := h.ref
	if around == (model.Ref{}) {
		around = p.ref
	}
	switch c := p.c; {
	case root.context.valid():
		if t.place(root.context); t.Parent == 0 {
			t.Links = append(t.Links, p.ref)
		}
	case h.context.valid():
		t.place(h.context)
	case c.caller.valid() && c.join(around, size()):
		t.place(c.caller)
		t.Parent = around.Span
	default:
		// Samplers that go by ratio compare this word, so they too keep the same steps of every rank.
		const high = 0xFFFFFFFF << 32
		t.ID = rootRef(p.Job.Seed, root.ID).Trace
		t.ID[1] = t.SampleKey&high | t.ID[1]&^high
		t.Sampled = c.wanted(t.ID) && !h.unwanted
		if t.Links = append(t.Links, p.ref); around != p.ref {
			t.Links = append(t.Links, around)
		}
	}
}
