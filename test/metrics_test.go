package test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// Spans and metrics pass through a real OpenTelemetry Collector, which decodes and encodes them anew.
func TestCollector(t *testing.T) {
	workload := testkit.Workloads[slices.IndexFunc(testkit.Workloads, func(w testkit.Workload) bool { return w.Name == "generate" })]
	for protocol, port := range map[string]int{"grpc": 0, "http/protobuf": 1, "http/json": 1} {
		t.Run(protocol, func(t *testing.T) {
			a, backend := testkit.FreeAddresses(t, 2), testkit.NewCollector(t)
			cmd := testkit.Command(t, testkit.Tool(t, "collector", "collector/collector"), "--config", "testdata/collector.yaml")
			cmd.Env, cmd.Stderr = append(cmd.Env, "OTLP_GRPC="+a[0], "OTLP_HTTP="+a[1], "BACKEND="+strings.TrimPrefix(backend.GRPC, "http://")), os.Stderr
			testkit.StartServer(t, cmd, a...)

			r := cli(t, "export", "--endpoint", a[port], "--protocol", protocol, "testdata/generate.gpuspan").Succeeded(t)
			r.Spans, r.Metrics = backend.Spans(), backend.Metrics()
			r.Spans.Check(t)
			workload.Verify(t, r)

			cli(t, "run", "--endpoint", a[port], "--protocol", protocol, program(t, "steps.c"), "3", "0").Succeeded(t)
			spans, total := backend.Spans().Named("step"), backend.Metrics().Of("gpuspan.range.duration", "gpuspan.name", "step").Total()
			if len(spans) != 3 || total.Count != 3 {
				t.Errorf("of a live run's 3 steps, %d came as spans and %d in the metric", len(spans), total.Count)
			}
		})
	}
}

func TestMetricsLeaveWhileTheProgramRunsAsSumsOrDeltas(t *testing.T) {
	for _, temporality := range []string{"cumulative", "delta"} {
		env := []string{"OTEL_METRIC_EXPORT_INTERVAL=20", "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=" + temporality}
		r := steps(t, env, []string{"--exclude-name=main"}, "2000", "0")
		series, events := r.Metrics.Of("gpuspan.range.duration"), r.Metrics.Of("gpuspan.events")
		if len(series) != 1 || series[0].Count != 2000 || series[0].Reports < 2 || events.Total().Value != 2001 {
			t.Errorf("%s: got %+v and %+v", temporality, series.Total(), events.Total())
		}
	}
}

func TestMetricsHaveBoundedCardinality(t *testing.T) {
	args := []string{"words"}
	for i := range 1500 {
		args = append(args, fmt.Sprint("+request ", i), "-", fmt.Sprintf("+user%d", i), "-")
	}
	series := scenario(t, args...).Metrics.Of("gpuspan.range.duration")
	numbered, rest := series.Of("gpuspan.range.duration", "gpuspan.name", "request N"), series.Of("gpuspan.range.duration", "otel.metric.overflow", true)
	if len(series) != 1000 ||
		series.Total().Count != 3000 || numbered.Total().Count != 1500 || rest.Total().Count != 502 {
		t.Errorf("%d series count %d ranges, %d of them in the overflow", len(series), series.Total().Count, rest.Total().Count)
	}
}

func TestALossOfSpansReachesAnotherBackendForMetrics(t *testing.T) {
	hanging, backend := testkit.NewCollector(t), testkit.NewCollector(t)
	hanging.SetAnswer(func(ctx context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	cmd := testkit.Command(t, gpuspan, "run", "--endpoint", hanging.GRPC, "--exit-timeout=2s", "--spool-size=0", program(t, "steps.c"), "3", "0")
	cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT="+backend.GRPC, "OTEL_METRIC_EXPORT_INTERVAL=soon")
	testkit.Run(t, cmd).Succeeded(t).Says(t, "ignoring OTEL_METRIC_EXPORT_INTERVAL")
	lost := backend.Metrics().Of("gpuspan.events", "gpuspan.reason", "undelivered").Total().Value
	if lost != 4 {
		t.Errorf("the metric has %v undelivered events", lost)
	}
}

func TestWhereMetricsGo(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	for name, c := range map[string]struct {
		env      string // with the two collectors' endpoints
		received [2]bool
		says     string
	}{
		"with the spans":      {"OTEL_EXPORTER_OTLP_ENDPOINT=%[1]s", [2]bool{true, false}, ""},
		"elsewhere":           {"OTEL_EXPORTER_OTLP_ENDPOINT=%[1]s OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=%[2]s", [2]bool{false, true}, ""},
		"not to spans' alone": {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=%[1]s", [2]bool{}, ""},
		"turned off":          {"OTEL_EXPORTER_OTLP_ENDPOINT=%[1]s OTEL_METRICS_EXPORTER=None", [2]bool{}, ""},
		"refused": {
			"OTEL_EXPORTER_OTLP_ENDPOINT=%[1]s OTEL_METRIC_EXPORT_INTERVAL=1 OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=" + refusing.URL + "/v1/metrics", [2]bool{}, "403 Forbidden",
		},
	} {
		first, second := testkit.NewCollector(t), testkit.NewCollector(t)
		cmd := testkit.Command(t, gpuspan, "run", program(t, "steps.c"), "100", "0")
		cmd.Env = append(cmd.Env, strings.Fields(fmt.Sprintf(c.env, first.GRPC, second.GRPC))...)
		r := testkit.Run(t, cmd).Succeeded(t)
		r.Says(t, "Sent 102 spans", c.says)
		warnings := strings.Count(r.Stderr, "turns metrics off")
		got := [2]bool{len(first.Metrics()) > 0, len(second.Metrics()) > 0}
		if got != c.received || warnings != min(len(c.says), 1) {
			t.Errorf("%s: received %v\n%s", name, got, r.Stderr)
		}
	}
}
