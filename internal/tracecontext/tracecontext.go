// Package tracecontext reads W3C trace context, so that package nvtx and the agent agree on which
// values count. OpenTelemetry's own propagator would bring net/http into every user of nvtx.
package tracecontext

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// Parse gives an invalid span context for a malformed parent, and leaves out a malformed state.
func Parse(parent, state string) trace.SpanContext {
	fields := strings.Split(strings.TrimSpace(parent), "-")
	if len(fields) < 4 {
		return trace.SpanContext{}
	}
	version, versionOK := hexByte(fields[0])
	traceID, traceErr := trace.TraceIDFromHex(fields[1])
	spanID, spanErr := trace.SpanIDFromHex(fields[2])
	flags, flagsOK := hexByte(fields[3])
	if !versionOK || version == 0xff || traceErr != nil || spanErr != nil || !flagsOK {
		return trace.SpanContext{}
	}
	// Only later versions may add fields. The flags are a bit field, whose unknown bits are ignored.
	if version == 0 && strings.Join(fields[4:], "-") != "" {
		return trace.SpanContext{}
	}
	members, _ := trace.ParseTraceState(state)
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: traceID, SpanID: spanID, TraceFlags: trace.TraceFlags(flags) & trace.FlagsSampled, TraceState: members, Remote: true,
	})
}

func hexByte(s string) (uint64, bool) {
	n, err := strconv.ParseUint(s, 16, 8)
	return n, err == nil && len(s) == 2 && s == strings.ToLower(s)
}
