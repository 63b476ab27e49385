package exporter

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// An sdkClient hands decoded messages to one of the SDK's exporters.
type sdkClient struct {
	mu       sync.Mutex
	exporter sdktrace.SpanExporter
}

func (*sdkClient) Start(context.Context) error { return nil }
func (*sdkClient) Stop(context.Context) error  { return nil }

func (c *sdkClient) UploadTraces(ctx context.Context, request []*tracepb.ResourceSpans) error {
	var spans []sdktrace.ReadOnlySpan
	for _, group := range request {
		from := resource.NewSchemaless(sdkAttributes(group.Resource.Attributes)...)
		for _, s := range group.ScopeSpans[0].Spans {
			spans = append(spans, sdkSpan(s, from))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.exporter.ExportSpans(ctx, spans)
}

// sdkSpan goes by way of a stub, which is the only way to make a ReadOnlySpan outside the SDK.
func sdkSpan(s *tracepb.Span, from *resource.Resource) sdktrace.ReadOnlySpan {
	at := func(unixNano uint64) time.Time { return time.Unix(0, int64(unixNano)) }
	state, _ := trace.ParseTraceState(s.TraceState)
	stub := tracetest.SpanStub{
		Name: s.Name, SpanContext: sdkContext(s.TraceId, s.SpanId).WithTraceState(state), SpanKind: trace.SpanKindInternal,
		StartTime: at(s.StartTimeUnixNano), EndTime: at(s.EndTimeUnixNano), Attributes: sdkAttributes(s.Attributes),
		Resource: from, InstrumentationScope: instrumentation.Scope{Name: scope.Name},
	}
	if len(s.ParentSpanId) > 0 {
		stub.Parent = sdkContext(s.TraceId, s.ParentSpanId)
	}
	for _, e := range s.Events {
		stub.Events = append(stub.Events, sdktrace.Event{Name: e.Name, Time: at(e.TimeUnixNano), Attributes: sdkAttributes(e.Attributes)})
	}
	for _, l := range s.Links {
		stub.Links = append(stub.Links, sdktrace.Link{SpanContext: sdkContext(l.TraceId, l.SpanId)})
	}
	if s.Status != nil {
		stub.Status = sdktrace.Status{Code: codes.Error, Description: s.Status.Message}
	}
	return stub.Snapshot()
}

func sdkContext(traceID, spanID []byte) trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID(traceID), SpanID: trace.SpanID(spanID), TraceFlags: trace.FlagsSampled})
}

// sdkAttributes knows the types that [Attributes] can encode.
func sdkAttributes(list []*commonpb.KeyValue) []attribute.KeyValue {
	out := make([]attribute.KeyValue, len(list))
	for i, kv := range list {
		switch v := kv.Value.GetValue().(type) {
		case *commonpb.AnyValue_IntValue:
			out[i] = attribute.Int64(kv.Key, v.IntValue)
		case *commonpb.AnyValue_DoubleValue:
			out[i] = attribute.Float64(kv.Key, v.DoubleValue)
		case *commonpb.AnyValue_BoolValue:
			out[i] = attribute.Bool(kv.Key, v.BoolValue)
		case *commonpb.AnyValue_ArrayValue:
			var ints []int64
			for _, element := range v.ArrayValue.Values {
				ints = append(ints, element.GetIntValue())
			}
			out[i] = attribute.Int64Slice(kv.Key, ints)
		default:
			out[i] = attribute.String(kv.Key, kv.Value.GetStringValue())
		}
	}
	return out
}
