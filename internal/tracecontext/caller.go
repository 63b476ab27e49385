package tracecontext

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// Caller returns the span that a run is part of: the one in ctx, or else the one that the variables
// TRACEPARENT and TRACESTATE name. It returns the zero Span if there is none.
//
// The error is a warning about a malformed variable, which was ignored. The Span is usable even then.
func Caller(ctx context.Context) (Span, error) {
	span, ok := spanOf(trace.SpanContextFromContext(ctx))
	parent, state := os.Getenv("TRACEPARENT"), strings.TrimSpace(os.Getenv("TRACESTATE"))
	if ok || parent == "" {
		return span, nil
	}
	span, ok = Parse(parent, state)
	if !ok {
		return span, fmt.Errorf("ignoring TRACEPARENT=%.80q: %s", parent, Form)
	}
	if state != "" && span.State == "" {
		return span, fmt.Errorf("ignoring TRACESTATE=%.80q: it must read key=value,key=value", state)
	}
	return span, nil
}
