package exporter

import (
	"go.opentelemetry.io/otel/trace"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
)

// A Resource is what produced some spans. Spans that share one are batched together.
type Resource struct {
	message *resourcepb.Resource
	size    int
}

// NewResource returns the Resource with these attributes.
func NewResource(attributes Attributes) *Resource {
	r := &Resource{new(resourcepb.Resource), len(attributes)}
	r.message.ProtoReflect().SetUnknown(attributes.appendAs(nil, tagResourceAttribute))
	return r
}

// A Span is a finished span of the kind "internal".
type Span struct {
	Resource   *Resource // required
	TraceID    trace.TraceID
	SpanID     trace.SpanID
	Parent     trace.SpanID // zero for a root
	TraceState string
	Name       string
	Start, End int64 // nanoseconds since 1970
	Attributes Attributes
	Events     []Event
	Links      []Link
	Error      string // if not empty, the span's status is an error with this message

	// Weight is added up in [Stats]. It lets a caller account for spans in a unit of its own, such as events.
	Weight uint64
}

// An Event is an instant within a span.
type Event struct {
	Name       string
	Time       int64 // nanoseconds since 1970
	Attributes Attributes
}

// A Link points to a span, usually in another trace.
type Link struct {
	TraceID trace.TraceID
	SpanID  trace.SpanID
}

// appendTo appends the fields of an OTLP Span.
func (s *Span) appendTo(b []byte) []byte {
	b = appendID(b, tagSpanTraceID, s.TraceID[:])
	b = appendID(b, tagSpanID, s.SpanID[:])
	if s.TraceState != "" {
		b = appendString(b, tagSpanState, valid(s.TraceState))
	}
	if s.Parent.IsValid() {
		b = appendID(b, tagSpanParent, s.Parent[:])
	}
	b = appendString(b, tagSpanName, valid(s.Name))
	b = append(b, tagSpanKind, kindInternal)
	b = appendTime(b, tagSpanStart, s.Start)
	b = appendTime(b, tagSpanEnd, s.End)
	b = append(b, s.Attributes...)
	for i := range s.Events {
		e := &s.Events[i]
		name := valid(e.Name)
		b = appendHead(b, tagSpanEvent, sizeFixed64+sizeBytes(len(name))+len(e.Attributes))
		b = appendString(appendTime(b, tagEventTime, e.Time), tagEventName, name)
		b = e.Attributes.appendAs(b, tagEventAttribute)
	}
	for i := range s.Links {
		l := &s.Links[i]
		b = appendHead(b, tagSpanLink, sizeBytes(len(l.TraceID))+sizeBytes(len(l.SpanID)))
		b = appendID(appendID(b, tagLinkTraceID, l.TraceID[:]), tagLinkSpanID, l.SpanID[:])
	}
	if s.Error != "" {
		message := valid(s.Error)
		b = appendHead(b, tagSpanStatus, sizeBytes(len(message))+sizeInt(statusError))
		b = append(appendString(b, tagStatusMessage, message), tagStatusCode, statusError)
	}
	return b
}
