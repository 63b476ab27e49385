package exporter

import (
	"context"
	"fmt"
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

	"github.com/gpuspan/gpuspan/internal/otlp"
)

// An sdkClient hands decoded messages to one of the SDK's exporters.
type sdkClient struct {
	exporter sdktrace.SpanExporter
	turn     chan struct{} // a semaphore, so that the exporter gets one call at a time
}

func newSDKClient(e sdktrace.SpanExporter) *sdkClient { return &sdkClient{e, make(chan struct{}, 1)} }

func (*sdkClient) String() string { return "the program's span exporter" }
func (*sdkClient) Close()         {}

// ExportSpans returns when ctx is done, even if the exporter does not.
func (c *sdkClient) ExportSpans(ctx context.Context, encoded []*tracepb.ResourceSpans) error {
	groups, err := otlp.Decode(encoded)
	if err != nil {
		return err
	}
	var spans []sdktrace.ReadOnlySpan
	for _, group := range groups {
		from := resource.NewSchemaless(sdkAttributes(group.Resource.GetAttributes())...)
		for _, scope := range group.ScopeSpans {
			for _, s := range scope.Spans {
				spans = append(spans, sdkSpan(s, from))
			}
		}
	}
	result := make(chan error, 1)
	select {
	case c.turn <- struct{}{}:
		go func() {
			defer func() { <-c.turn }()
			result <- c.exporter.ExportSpans(ctx, spans)
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("its ExportSpans had not returned when the wait for it ended: %w", ctx.Err())
	}
}

// sdkSpan converts a span for the SDK. It uses a test stub, the only way to make a ReadOnlySpan outside the SDK.
func sdkSpan(s *tracepb.Span, from *resource.Resource) sdktrace.ReadOnlySpan {
	at := func(unixNano uint64) time.Time { return time.Unix(0, int64(unixNano)) }
	state, _ := trace.ParseTraceState(s.TraceState)
	stub := tracetest.SpanStub{
		Name: s.Name, SpanContext: sdkContext(s.TraceId, s.SpanId).WithTraceState(state), SpanKind: trace.SpanKindInternal,
		StartTime: at(s.StartTimeUnixNano), EndTime: at(s.EndTimeUnixNano), Attributes: sdkAttributes(s.Attributes),
		Resource: from, InstrumentationScope: instrumentation.Scope{Name: scope.Name},
		DroppedAttributes: int(s.DroppedAttributesCount), DroppedEvents: int(s.DroppedEventsCount), DroppedLinks: int(s.DroppedLinksCount),
	}
	if len(s.ParentSpanId) > 0 {
		stub.Parent = sdkContext(s.TraceId, s.ParentSpanId)
	}
	for _, e := range s.Events {
		stub.Events = append(stub.Events, sdktrace.Event{
			Name: e.Name, Time: at(e.TimeUnixNano), Attributes: sdkAttributes(e.Attributes), DroppedAttributeCount: int(e.DroppedAttributesCount),
		})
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

// sdkAttributes converts attributes for the SDK. It handles only the types that [Attributes] can encode.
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
