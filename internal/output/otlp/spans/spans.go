// Package spans turns shaped traces into spans. Every span's attributes are decided here, and
// docs/spans.md describes them.
package spans

import (
	"iter"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// maxCached bounds the bytes of each table of encoded attributes.
const maxCached = 4 << 20

// foldPrefix tells a fold from a single span. It comes first because Jaeger cuts off the end of a long name.
const foldPrefix = "folded: "

// A Builder is not safe for concurrent use.
type Builder struct {
	// SingleService keeps GPU work in the program's own service.
	SingleService bool
	// Recording, if set, is named by the next span that is made, and then cleared.
	Recording string

	processes  memo.Table[*model.Process, *process]
	work       memo.Table[workKey, exporter.Attributes]
	recentWork memo.Cache[workKey, exporter.Attributes]
	fields     memo.Table[payloads, encodedFields]
	codes      codes

	// These are the current trace, and the span that is being made of it.
	trace    *model.Trace
	process  *process
	yield    func(*exporter.Span) bool
	findings []analysis.Finding // until a span has them
	span     exporter.Span
	marks    exporter.Attributes // backs the attributes of span.Events
}

// Spans returns the spans of root, which is t's, parents first. Each is valid until the next is
// asked for. Its weight is the number of events that it stands for. Any findings become events of the first span.
func (b *Builder) Spans(t *model.Trace, root *shape.Node, findings ...analysis.Finding) iter.Seq[*exporter.Span] {
	return func(yield func(*exporter.Span) bool) {
		b.trace, b.process, b.yield, b.findings = t, b.lookUp(t.Process), yield, findings
		b.span.TraceID, b.span.TraceState = t.ID.Bytes(), t.State
		b.codes.beginTrace()
		b.tree(root, t.Parent)
		if t.Root.Kind == model.ProcessSpan {
			b.processes.Delete(t.Process)
		}
	}
}

// tree yields n and everything below it, and reports whether to go on.
func (b *Builder) tree(n *shape.Node, parent model.SpanID) bool {
	if n.IsSpan() && !b.yield(b.build(n, parent)) {
		return false
	}
	if n.Apart {
		b.span.TraceID = apartID(b.trace, n).Bytes()
		return b.tree(n.Children[0], 0)
	}
	for _, child := range n.Children {
		if !b.tree(child, n.ID) {
			return false
		}
	}
	return true
}

// build makes n's span in b.span, whose buffers it keeps.
func (b *Builder) build(n *shape.Node, parent model.SpanID) *exporter.Span {
	s, end := &b.span, n.End
	if n.Fold.Count > 0 && len(n.Children) == 0 {
		// If a fold ran from its first member to its last, a thousand brief kernels would look like one long one.
		end = min(end, n.Start+n.Fold.Sum)
	}
	s.Resource, s.SpanID, s.Parent, s.Name = b.process.host, n.ID.Bytes(), parent.Bytes(), n.Name
	if n.Fold.Count > 0 && n.Kind != shape.Other {
		s.Name = foldPrefix + n.Name
	}
	// Jaeger warns about a span of no length.
	s.Start, s.End = n.Start+b.trace.Epoch, max(end, n.Start+1)+b.trace.Epoch
	s.Attributes, s.Events, s.Links, s.Error, s.Weight = s.Attributes[:0], s.Events[:0], s.Links[:0], "", n.Events
	switch n.Kind {
	case shape.Host:
		b.host(s, n)
	case shape.Mark:
		b.mark(s, n)
	case shape.Stall:
		b.stall(s, n)
	case shape.Untimed:
		b.untimed(s, n)
	case shape.Group:
		b.group(s, n)
	case shape.Idle, shape.ShortGaps:
		idle(s, n)
	case shape.Rank:
		b.rank(s, n)
	case shape.Collective:
		b.collective(s, n)
	case shape.Other:
		s.Attributes = s.Attributes.String("gpuspan.kind", "other")
	default:
		s.Resource = b.process.gpu
		b.onGPU(s, n)
	}
	s.Attributes = b.codes.addOf(s.Attributes, n)
	if n.Launch != nil && !n.Fold.Forwards {
		s.Attributes = optional(s.Attributes, "gpuspan.forward.operator", n.Launch.Forward)
	}
	b.events(s, n)
	addFindings(s, b.findings)
	b.findings = nil
	s.Attributes, b.Recording = optional(s.Attributes, recordingKey, b.Recording), ""
	s.Attributes = b.addCounters(totals(s.Attributes, n), n)
	return s
}

func totals(a exporter.Attributes, n *shape.Node) exporter.Attributes {
	if n.Ops > 0 && n.Kind != shape.Work {
		// Part of a range's busy time would be taken for all of it.
		a = a.Int("gpuspan.gpu.ops", int64(n.Ops))
		if !n.Fold.Untraced && (n.Kind != shape.Host || !n.Range.Untraced) {
			a = a.Int("gpuspan.gpu.busy_ns", n.Busy)
		}
	}
	if n.Omitted > 0 {
		a = a.Int("gpuspan.omitted", int64(n.Omitted))
	}
	f := &n.Fold
	if f.Count == 0 {
		return a
	}
	a = a.Int("gpuspan.fold.count", int64(f.Count)).Int("gpuspan.fold.extent_ns", n.End-n.Start)
	if n.Kind == shape.Other {
		return a.Int("gpuspan.fold.gpu_ns", n.GPUTime)
	}
	return a.Int("gpuspan.fold.sum_ns", f.Sum).Int("gpuspan.fold.min_ns", f.Min).Int("gpuspan.fold.max_ns", f.Max)
}

func link(to model.Ref) exporter.Link {
	return exporter.Link{TraceID: to.Trace.Bytes(), SpanID: to.Span.Bytes()}
}

func flag(a exporter.Attributes, key string, set bool) exporter.Attributes {
	if set {
		return a.Bool(key, true)
	}
	return a
}

func optional(a exporter.Attributes, key, value string) exporter.Attributes {
	if value != "" {
		return a.String(key, value)
	}
	return a
}
