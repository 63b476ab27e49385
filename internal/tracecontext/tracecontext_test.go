package tracecontext

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

func TestValuesAreReadAsOpenTelemetryReadsThem(t *testing.T) {
	values := []string{""}
	for _, choices := range [][]string{
		{"00", "01", "fe", "ff", "0A", "0", "+1", ""},
		{"-" + strings.Repeat("ab", 16), "-" + strings.Repeat("AB", 16), "-" + strings.Repeat("0", 32), "-abc"},
		{"-00000000000000ca", "-0000000000000000", "-ca", ""},
		{"-00", "-01", "-02", "-03", "-0F", "-1", "-001", ""},
		{"", "-", "--", "-more"},
	} {
		var longer []string
		for _, value := range values {
			for _, choice := range choices {
				longer = append(longer, value+choice)
			}
		}
		values = longer
	}
	for _, value := range values {
		for _, state := range []string{"", "a=b,c=d", "nonsense"} {
			carrier := propagation.MapCarrier{"traceparent": value, "tracestate": state}
			want, valid := spanOf(trace.SpanContextFromContext(propagation.TraceContext{}.Extract(t.Context(), carrier)))
			got, ok := Parse(value, state)
			if got != want || ok != valid {
				t.Fatalf("%q with %q gave %v, want %v", value, state, got, want)
			}
		}
	}
}

// OpenTelemetry's propagator refuses these, though W3C defines the flags as a bit field.
func TestUnknownFlagsAreIgnored(t *testing.T) {
	for flags, want := range map[string]bool{"09": true, "ff": true, "08": false} {
		got, ok := Parse("00-"+strings.Repeat("ab", 16)+"-00000000000000ca-"+flags, "")
		if !ok || got.Sampled != want {
			t.Errorf("flags %s gave %v", flags, got)
		}
	}
}
