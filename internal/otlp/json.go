package otlp

import (
	"encoding/hex"
	"encoding/json"
	"strconv"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Decode returns a copy of spans in which every field can be read. Package exporter passes spans as encoded
// bytes in a message's unknown fields, so they become readable only by encoding the message and decoding it.
func Decode(spans []*tracepb.ResourceSpans) ([]*tracepb.ResourceSpans, error) {
	encoded, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return nil, err
	}
	var decoded tracepb.TracesData
	err = proto.Unmarshal(encoded, &decoded)
	return decoded.ResourceSpans, err
}

// MarshalJSON returns a request in OTLP's JSON, with the fields that package exporter can set.
// Protobuf's own JSON encoder is slower, and writes ids in base64 where OTLP wants hex.
func MarshalJSON(spans []*tracepb.ResourceSpans) ([]byte, error) {
	decoded, err := Decode(spans)
	if err != nil {
		return nil, err
	}
	w := &jsonWriter{text: []byte{'{'}}
	list(w, "resourceSpans", decoded, w.resourceSpans)
	return append(w.text, '}'), w.err
}

// A jsonWriter appends members to an open object. As in protobuf's JSON, empty ones are left out.
type jsonWriter struct {
	text []byte
	err  error
}

func (w *jsonWriter) resourceSpans(r *tracepb.ResourceSpans) {
	w.object("resource", func() { list(w, "attributes", r.Resource.GetAttributes(), w.attribute) })
	list(w, "scopeSpans", r.ScopeSpans, func(s *tracepb.ScopeSpans) {
		w.object("scope", func() { w.string("name", s.Scope.GetName()) })
		list(w, "spans", s.Spans, w.span)
	})
}

func (w *jsonWriter) span(s *tracepb.Span) {
	w.id("traceId", s.TraceId)
	w.id("spanId", s.SpanId)
	w.string("traceState", s.TraceState)
	w.id("parentSpanId", s.ParentSpanId)
	w.string("name", s.Name)
	w.number("kind", uint32(s.Kind))
	w.time("startTimeUnixNano", s.StartTimeUnixNano)
	w.time("endTimeUnixNano", s.EndTimeUnixNano)
	list(w, "attributes", s.Attributes, w.attribute)
	w.number("droppedAttributesCount", s.DroppedAttributesCount)
	list(w, "events", s.Events, func(e *tracepb.Span_Event) {
		w.time("timeUnixNano", e.TimeUnixNano)
		w.string("name", e.Name)
		list(w, "attributes", e.Attributes, w.attribute)
		w.number("droppedAttributesCount", e.DroppedAttributesCount)
	})
	w.number("droppedEventsCount", s.DroppedEventsCount)
	list(w, "links", s.Links, func(l *tracepb.Span_Link) {
		w.id("traceId", l.TraceId)
		w.id("spanId", l.SpanId)
	})
	w.number("droppedLinksCount", s.DroppedLinksCount)
	if s.Status != nil {
		w.object("status", func() {
			w.string("message", s.Status.Message)
			w.number("code", uint32(s.Status.Code))
		})
	}
}

func (w *jsonWriter) attribute(a *commonpb.KeyValue) {
	w.string("key", a.Key)
	w.object("value", func() { w.value(a.Value) })
}

func (w *jsonWriter) value(value *commonpb.AnyValue) {
	switch v := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		w.key("stringValue")
		w.quote(v.StringValue)
	case *commonpb.AnyValue_IntValue:
		w.key("intValue")
		w.text = append(strconv.AppendInt(append(w.text, '"'), v.IntValue, 10), '"')
	case *commonpb.AnyValue_ArrayValue:
		w.object("arrayValue", func() { list(w, "values", v.ArrayValue.GetValues(), w.value) })
	default: // the rarer types
		object, err := protojson.Marshal(value)
		if err != nil {
			w.err = err
			return
		}
		w.text = append(w.text, object[1:len(object)-1]...)
	}
}

func (w *jsonWriter) key(name string) {
	if w.text[len(w.text)-1] != '{' {
		w.text = append(w.text, ',')
	}
	w.text = append(append(append(w.text, '"'), name...), '"', ':')
}

func (w *jsonWriter) object(name string, members func()) {
	w.key(name)
	w.text = append(w.text, '{')
	members()
	w.text = append(w.text, '}')
}

// list writes an array with an object for each item.
func list[T any](w *jsonWriter, name string, items []T, members func(T)) {
	if len(items) == 0 {
		return
	}
	w.key(name)
	separator := byte('[')
	for _, item := range items {
		w.text, separator = append(w.text, separator, '{'), ','
		members(item)
		w.text = append(w.text, '}')
	}
	w.text = append(w.text, ']')
}

func (w *jsonWriter) id(name string, id []byte) {
	if len(id) > 0 {
		w.key(name)
		w.text = append(hex.AppendEncode(append(w.text, '"'), id), '"')
	}
}

func (w *jsonWriter) number(name string, n uint32) {
	if n != 0 {
		w.key(name)
		w.text = strconv.AppendUint(w.text, uint64(n), 10)
	}
}

func (w *jsonWriter) time(name string, unixNano uint64) {
	if unixNano != 0 {
		w.key(name)
		w.text = append(strconv.AppendUint(append(w.text, '"'), unixNano, 10), '"')
	}
}

func (w *jsonWriter) string(name, s string) {
	if s != "" {
		w.key(name)
		w.quote(s)
	}
}

func (w *jsonWriter) quote(s string) {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == '"' || s[i] == '\\' {
			quoted, _ := json.Marshal(s) // a string cannot fail
			w.text = append(w.text, quoted...)
			return
		}
	}
	w.text = append(append(append(w.text, '"'), s...), '"')
}
