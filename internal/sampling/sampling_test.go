package sampling

import (
	"math/rand/v2"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

func TestDecisionsAreTheSDKs(t *testing.T) {
	ratio := sdktrace.TraceIDRatioBased(0.3)
	random := rand.NewChaCha8([32]byte{})
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", " 0.3")
	for name, sdk := range map[string]sdktrace.Sampler{
		"": sdktrace.ParentBased(sdktrace.AlwaysSample()), "always_on": sdktrace.AlwaysSample(), "ALWAYS_OFF": sdktrace.NeverSample(),
		"traceidratio": ratio, "parentbased_traceidratio": sdktrace.ParentBased(ratio), "parentbased_always_off": sdktrace.ParentBased(sdktrace.NeverSample()),
	} {
		t.Setenv("OTEL_TRACES_SAMPLER", name)
		s, err := FromEnvironment()
		for i := range 300 {
			p := sdktrace.SamplingParameters{ParentContext: t.Context()}
			_, _ = random.Read(p.TraceID[:])
			got := s.Root(p.TraceID)
			flags := trace.TraceFlags(i % 3)
			if flags < 2 {
				parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: p.TraceID, SpanID: [8]byte{1}, TraceFlags: flags})
				p.ParentContext, got = trace.ContextWithSpanContext(t.Context(), parent), s.Child(p.TraceID, flags.IsSampled())
			}
			if want := sdk.ShouldSample(p).Decision == sdktrace.RecordAndSample; got != want || err != nil {
				t.Fatalf("%q gave %v, %v for %v", name, got, err, p.TraceID)
			}
		}
	}
}

func TestABadRatioIsReportedAndKeepsEverything(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "traceidratio")
	for _, arg := range []string{"10%", "-1", "2", "NaN"} {
		t.Setenv("OTEL_TRACES_SAMPLER_ARG", arg)
		if s, err := FromEnvironment(); err == nil || s.shed != 0 {
			t.Errorf("%s gave %+v, %v", arg, s, err)
		}
	}
}
