package otlp

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestAWrongVariableIsIgnoredOnlyWhereThatIsSafe(t *testing.T) {
	collector := testkit.NewCollector(t)
	outcome := func(err error) string {
		switch {
		case err == nil:
			return "sent"
		case errors.As(err, new(Unusable)):
			return "unusable"
		case errors.Is(err, ErrNoCollector), errors.Is(err, ErrNoMetrics):
			return "off"
		}
		return err.Error()
	}
	for _, c := range []struct{ variables, endpoint, spans, metrics, warns string }{
		{"", "", "sent", "sent", ""},
		{"~TIMEOUT=10s", "", "sent", "sent", "whole milliseconds"},
		{"~COMPRESSION=zstd", "", "sent", "sent", "gzip or none"},
		{"~PROTOCOL=http/proto", "", "sent", "sent", "use grpc"},
		{"~INSECURE=1", "", "sent", "sent", "true or false"},
		{"~METRICS_TEMPORALITY_PREFERENCE=deltas", "", "sent", "sent", "cumulative, delta"},
		{"~CLIENT_KEY=/no/such.pem", "", "sent", "sent", "does not need"},
		{"~CLIENT_KEY=/no/such.pem", strings.Replace(collector.GRPC, "http", "https", 1), "unusable", "unusable", ""},
		{"~HEADERS=a=b,", "", "sent", "sent", ""},
		{"~METRICS_HEADERS=a", "", "sent", "unusable", ""},
		{"~ENDPOINT=unix:///collector", "", "unusable", "unusable", ""},
		{"OTEL_METRICS_EXPORTER=otpl", "", "sent", "sent", "use otlp or none"},
		{"OTEL_METRICS_EXPORTER=prometheus", "", "sent", "off", "is prometheus"},
		{"OTEL_METRICS_EXPORTER=console,OTLP", "", "sent", "sent", ""},
		{"OTEL_METRICS_EXPORTER=none", collector.GRPC, "sent", "off", ""},
		{"OTEL_TRACES_EXPORTER=zipkin", "", "off", "sent", ""},
		{"OTEL_SDK_DISABLED=TRUE", "", "off", "off", ""},
		{"OTEL_SDK_DISABLED=maybe", "", "sent", "sent", "true or false"},
		{"OTEL_SDK_DISABLED=true", collector.GRPC, "sent", "sent", "--endpoint wins"},
	} {
		t.Run(c.variables, func(t *testing.T) {
			t.Setenv(envPrefix+"ENDPOINT", collector.GRPC)
			setenv(t, strings.ReplaceAll(c.variables, "~", envPrefix))
			var warnings string
			config := Config{Endpoint: c.endpoint, Warn: func(err error) { warnings += err.Error() }}
			client, ofSpans := NewTraces(t.Context(), config)
			if ofSpans == nil {
				defer client.Close()
				ofSpans = client.ExportSpans(t.Context(), someSpans(1))
			}
			exporter, ofMetrics := NewMetrics(t.Context(), config, false)
			if ofMetrics == nil {
				ofMetrics = errors.Join(exporter.Export(t.Context(), somePoints(1)), exporter.Shutdown(t.Context()))
			}
			if outcome(ofSpans) != c.spans || outcome(ofMetrics) != c.metrics || !strings.Contains(warnings, c.warns) || (warnings == "") != (c.warns == "") {
				t.Errorf("got %v and %v, with the warnings %q", ofSpans, ofMetrics, warnings)
			}
		})
	}
}

func TestTheGeneralVariableStandsInForAWrongOneOfASignal(t *testing.T) {
	setenv(t, envPrefix+"TRACES_TIMEOUT=soon "+envPrefix+"TIMEOUT=1234")
	client, err := NewTraces(t.Context(), Config{Endpoint: testkit.NewCollector(t).GRPC, Warn: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if client.Timeout() != 1234*time.Millisecond {
		t.Errorf("the timeout is %v", client.Timeout())
	}
}
