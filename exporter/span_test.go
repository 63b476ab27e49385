package exporter

import (
	"flag"
	"strings"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"
)

// drawText gives any bytes, at lengths around those where a length takes another byte,
// and what they must decode to.
func drawText(t *rapid.T) (text, want string) {
	padding := rapid.SampledFrom([]int{0, 0, 0, 110, 120, 16370}).Draw(t, "padding")
	text = strings.Repeat("x", padding) + string(rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "text"))
	return text, strings.ToValidUTF8(text, "\uFFFD")
}

func drawAttributes(t *rapid.T) (a Attributes, want []*commonpb.KeyValue) {
	integer := func(n int64) *commonpb.AnyValue {
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: n}}
	}
	for _, kind := range rapid.SliceOfN(rapid.IntRange(0, 4), 0, 6).Draw(t, "kinds") {
		key, wantKey := drawText(t)
		v := new(commonpb.AnyValue)
		switch kind {
		case 0:
			s, wantS := drawText(t)
			a, v.Value = a.String(key, s), &commonpb.AnyValue_StringValue{StringValue: wantS}
		case 1:
			n := rapid.Int64().Draw(t, "int")
			a, v = a.Int(key, n), integer(n)
		case 2:
			f := rapid.Float64().Draw(t, "float")
			a, v.Value = a.Float(key, f), &commonpb.AnyValue_DoubleValue{DoubleValue: f}
		case 3:
			b := rapid.Bool().Draw(t, "bool")
			a, v.Value = a.Bool(key, b), &commonpb.AnyValue_BoolValue{BoolValue: b}
		case 4:
			list, array := rapid.SliceOf(rapid.Int64()).Draw(t, "ints"), new(commonpb.ArrayValue)
			for _, n := range list {
				array.Values = append(array.Values, integer(n))
			}
			a, v.Value = a.Ints(key, list...), &commonpb.AnyValue_ArrayValue{ArrayValue: array}
		}
		want = append(want, &commonpb.KeyValue{Key: wantKey, Value: v})
	}
	return a, want
}

func drawSpan(t *rapid.T) (*Span, *tracepb.Span) {
	id := func(n int) []byte { return rapid.SliceOfN(rapid.ByteMin(1), n, n).Draw(t, "id") }
	at := func() uint64 { return uint64(rapid.Int64Min(0).Draw(t, "time")) }
	want := &tracepb.Span{TraceId: id(16), SpanId: id(8), Kind: tracepb.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: at(), EndTimeUnixNano: at()}
	s := &Span{TraceID: [16]byte(want.TraceId), SpanID: [8]byte(want.SpanId), Start: int64(want.StartTimeUnixNano), End: int64(want.EndTimeUnixNano)}
	s.Name, want.Name = drawText(t)
	s.TraceState, want.TraceState = drawText(t)
	s.Attributes, want.Attributes = drawAttributes(t)
	if rapid.Bool().Draw(t, "child") {
		want.ParentSpanId = id(8)
		s.Parent = [8]byte(want.ParentSpanId)
	}
	var message string
	s.Error, message = drawText(t)
	if message != "" {
		want.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: message}
	}
	for range rapid.IntRange(0, 2).Draw(t, "extras") {
		wantEvent, wantLink := &tracepb.Span_Event{TimeUnixNano: at()}, &tracepb.Span_Link{TraceId: id(16), SpanId: id(8)}
		e := Event{Time: int64(wantEvent.TimeUnixNano)}
		e.Name, wantEvent.Name = drawText(t)
		e.Attributes, wantEvent.Attributes = drawAttributes(t)
		s.Events, want.Events = append(s.Events, e), append(want.Events, wantEvent)
		s.Links, want.Links = append(s.Links, Link{[16]byte(wantLink.TraceId), [8]byte(wantLink.SpanId)}), append(want.Links, wantLink)
	}
	return s, want
}

func TestBytesDecodeToWhatTheGeneratedTypesGive(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	var b batch
	rapid.Check(t, func(t *rapid.T) {
		b.reset()
		var want, got tracepb.TracesData
		for range rapid.IntRange(1, 6).Draw(t, "resources") {
			attributes, wantAttributes := drawAttributes(t)
			resource, wantSpans := NewResource(attributes), &tracepb.ScopeSpans{Scope: scope}
			for range rapid.IntRange(1, 3).Draw(t, "spans") {
				s, wantSpan := drawSpan(t)
				s.Resource = resource
				b.add(s, nil)
				wantSpans.Spans = append(wantSpans.Spans, wantSpan)
			}
			want.ResourceSpans = append(want.ResourceSpans, &tracepb.ResourceSpans{
				Resource: &resourcepb.Resource{Attributes: wantAttributes}, ScopeSpans: []*tracepb.ScopeSpans{wantSpans},
			})
		}
		wire, err := b.request().encode()
		if err == nil {
			err = proto.Unmarshal(wire, &got)
		}
		if err != nil || !proto.Equal(&got, &want) || len(wire) > b.size {
			t.Fatalf("%d bytes, reckoned as %d: %v\ngot  %v\nwant %v", len(wire), b.size, err, &got, &want)
		}
	})
}
