package job

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/tracecontext"
)

// TraceparentForm tells a user what a value should have been.
const TraceparentForm = "a W3C traceparent is 00-<32 hex digits>-<16 hex digits>-<2 hex digits>, in lower case"

// ParseTraceparent reads W3C trace context. A malformed state is left out.
func ParseTraceparent(parent, state string) (span event.SpanContext, ok bool) {
	return convert(tracecontext.Parse(parent, state))
}

func convert(s trace.SpanContext) (span event.SpanContext, ok bool) {
	if !s.IsValid() {
		return span, false
	}
	return event.SpanContext{TraceID: s.TraceID(), SpanID: s.SpanID(), Sampled: s.IsSampled(), State: s.TraceState().String()}, true
}

// FindCaller sets s.Caller to the span in ctx, or else to that in TRACEPARENT and TRACESTATE.
// The error tells of a value that it ignored.
func (s *Start) FindCaller(ctx context.Context) error {
	var ok bool
	parent, state := os.Getenv("TRACEPARENT"), strings.TrimSpace(os.Getenv("TRACESTATE"))
	if s.Caller, ok = convert(trace.SpanContextFromContext(ctx)); ok || parent == "" {
		return nil
	}
	if s.Caller, ok = ParseTraceparent(parent, state); !ok {
		return fmt.Errorf("ignoring TRACEPARENT=%.80q: %s", parent, TraceparentForm)
	}
	if state != "" && s.Caller.State == "" {
		return fmt.Errorf("ignoring TRACESTATE=%.80q: it must read key=value,key=value", state)
	}
	return nil
}
