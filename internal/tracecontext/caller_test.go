package tracecontext

import (
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace"
)

func TestCallerComesFromTheContextAndThenFromTheVariables(t *testing.T) {
	const parent = "00-01000000000000000000000000000000-0200000000000000-01"
	inVariable := Span{TraceID: [16]byte{1}, SpanID: [8]byte{2}, Sampled: true}
	withState := inVariable
	withState.State = "a=b"
	inContext := trace.NewSpanContext(trace.SpanContextConfig{TraceID: [16]byte{3}, SpanID: [8]byte{4}})
	for _, c := range []struct {
		context       trace.SpanContext
		parent, state string
		want          Span
		ignored       string
	}{
		{},
		{parent: parent, state: " a=b ", want: withState},
		{parent: parent, state: "nonsense", want: inVariable, ignored: "TRACESTATE"},
		{parent: "nonsense", ignored: "TRACEPARENT"},
		{context: inContext, parent: "nonsense", want: Span{TraceID: [16]byte{3}, SpanID: [8]byte{4}}},
	} {
		t.Setenv("TRACEPARENT", c.parent)
		t.Setenv("TRACESTATE", c.state)
		got, err := Caller(trace.ContextWithSpanContext(t.Context(), c.context))
		if got != c.want || (err != nil) != (c.ignored != "") || !strings.Contains(fmt.Sprint(err), c.ignored) {
			t.Errorf("%+v gave %+v, %v", c, got, err)
		}
	}
}
