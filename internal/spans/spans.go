// Package spans turns traces into spans. Every span's name and attributes are decided here, and
// docs/spans.md describes them.
package spans

import (
	"iter"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
)

// A Builder is not safe for concurrent use.
type Builder struct {
	// SingleService keeps GPU work in the program's own service.
	SingleService bool

	processes map[*correlate.Process]*process
	work      map[workKey]*workInfo
	names     map[string]kernelName

	// The trace in hand, and the span being made of it.
	trace   *correlate.Trace
	process *process
	yield   func(*exporter.Span) bool
	span    exporter.Span
	marks   exporter.Attributes // backs the attributes of span.Events
}

// process holds what is encoded once for each process.
type process struct {
	host, gpu *exporter.Resource
	streams   map[correlate.Stream]exporter.Attributes
	version   int // of the names in streams
}

// Spans returns t's spans, parents first. Each is valid until the next is asked for. Its weight
// is the number of ranges, marks and GPU operations that it stands for.
func (b *Builder) Spans(t *correlate.Trace) iter.Seq[*exporter.Span] {
	return func(yield func(*exporter.Span) bool) {
		b.trace, b.process, b.yield = t, b.lookUp(t.Process), yield
		b.tree(t.Root, t.Parent)
		if t.Root.Kind == correlate.ProcessSpan {
			delete(b.processes, t.Process)
		}
	}
}

func (b *Builder) lookUp(p *correlate.Process) *process {
	if known := b.processes[p]; known != nil {
		return known
	}
	resource := func(service string) *exporter.Resource {
		a := exporter.Attributes(nil).String(job.ServiceName, service)
		for _, attribute := range p.Job.Resource {
			if attribute.Key != job.ServiceName && attribute.Key != "process.pid" {
				a = a.String(attribute.Key, attribute.Value)
			}
		}
		return exporter.NewResource(a.Int("process.pid", int64(p.PID)))
	}
	known := &process{host: resource(p.Job.Service())}
	if known.gpu = known.host; !b.SingleService {
		known.gpu = resource(p.Job.Service() + "-gpu")
	}
	b.processes = cache(b.processes, p, known)
	return known
}

// cache sets m[key], in a fresh map if m is nil or has grown large.
func cache[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil || len(m) >= 1<<13 {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// begin resets b.span, and keeps its buffers.
func (b *Builder) begin(resource *exporter.Resource, id, parent correlate.SpanID, name string, start, end int64) *exporter.Span {
	s := &b.span
	*s = exporter.Span{
		Resource: resource, TraceID: b.trace.ID.Bytes(), TraceState: b.trace.State, SpanID: id.Bytes(), Parent: parent.Bytes(), Name: name,
		// Jaeger warns about a span of no length.
		Start: start + b.trace.Epoch, End: max(end, start+1) + b.trace.Epoch,
		Attributes: s.Attributes[:0], Events: s.Events[:0], Links: s.Links[:0], Weight: 1,
	}
	return s
}

func link(to correlate.Ref) exporter.Link {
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
