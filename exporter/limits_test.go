package exporter

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

func keep[T any](list []T, most int) (kept []T, dropped uint32) {
	return list[:min(len(list), most)], uint32(max(len(list)-most, 0))
}

func TestLimitsKeepTheFirstAndCountTheOthers(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		limit := func() int { return rapid.SampledFrom([]int{0, 1, 2, 5, 115, 125, otlp.Unlimited}).Draw(t, "limit") }
		l := &limiter{Limits: otlp.Limits{Attributes: limit(), Events: limit(), Links: limit(), EventAttributes: limit(), ValueLength: limit()}}
		trim := func(attributes []*commonpb.KeyValue, most int) ([]*commonpb.KeyValue, uint32) {
			for _, a := range attributes {
				if text, ok := a.Value.Value.(*commonpb.AnyValue_StringValue); ok {
					characters, _ := keep([]rune(text.StringValue), l.ValueLength)
					text.StringValue = string(characters)
				}
			}
			return keep(attributes, most)
		}
		s, want := drawSpan(t)
		want.Attributes, want.DroppedAttributesCount = trim(want.Attributes, l.Attributes)
		want.Events, want.DroppedEventsCount = keep(want.Events, l.Events)
		want.Links, want.DroppedLinksCount = keep(want.Links, l.Links)
		for _, e := range want.Events {
			e.Attributes, e.DroppedAttributesCount = trim(e.Attributes, l.EventAttributes)
		}
		var got tracepb.Span
		if err := proto.Unmarshal(l.appendSpan(nil, s), &got); err != nil || !proto.Equal(&got, want) {
			t.Fatalf("%v\ngot  %v\nwant %v", err, &got, want)
		}
	})
}

func TestLimitsComeFromTheVariablesAndCostNoAllocation(t *testing.T) {
	received := tracetest.NewInMemoryExporter()
	if mustNew(t, WithSpanExporter(received)).limits != nil {
		t.Error("there are limits that nobody has set")
	}
	t.Setenv("OTEL_ATTRIBUTE_COUNT_LIMIT", "1")
	t.Setenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "2")
	t.Setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "2")
	t.Setenv("OTEL_SPAN_EVENT_COUNT_LIMIT", "1")
	t.Setenv("OTEL_SPAN_LINK_COUNT_LIMIT", "-1")
	var warnings string
	e := mustNew(t, WithSpanExporter(received), WithErrorHandler(func(err error) { warnings += err.Error() }))
	attributes := Attributes(nil).String("a", "äöü").Int("b", 1).Int("c", 2)
	s := &Span{Resource: testResource, Attributes: attributes, Events: []Event{{Attributes: attributes}, {}}, Links: make([]Link, 3)}
	e.Export(slices.Values([]*Span{s}))
	finish(t, e, Stats{Sent: Count{1, 0}})
	got := received.GetSpans()[0]
	if got.Attributes[0].Value.AsString() != "äö" || got.DroppedAttributes != 1 || got.DroppedEvents != 1 || got.Events[0].DroppedAttributeCount != 2 ||
		len(got.Links) != 3 || !strings.Contains(warnings, "ignoring OTEL_SPAN_LINK_COUNT_LIMIT") {
		t.Errorf("got %+v, with the warnings %q", got, warnings)
	}
	buffer := make([]byte, 0, 1000)
	n := testing.AllocsPerRun(10, func() { e.limits.appendSpan(buffer, s) })
	if n > 0 {
		t.Errorf("a span takes %v allocations", n)
	}
}
