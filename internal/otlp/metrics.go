package otlp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// NewMetrics returns an exporter that makes one attempt to send each report of metrics. It fails as
// [NewTraces] does, but with [ErrNoMetrics] if metrics have nowhere to go. If ownEndpointOnly is set,
// they are sent only if OTEL_EXPORTER_OTLP_METRICS_ENDPOINT names an endpoint.
//
// The exporter's errors wrap ErrNoMetrics if the backend takes no metrics, and a [*Partial] if the backend
// has taken any part of the report.
func NewMetrics(ctx context.Context, c Config, ownEndpointOnly bool) (sdkmetric.Exporter, error) {
	env := environment{metrics, c.Warn}
	other := env.otherExporter()
	if other != "" && !strings.HasSuffix(other, " none") {
		c.Warn(Ignored("no metrics are sent, since " + other + " and gpuspan has only otlp"))
	}
	if other != "" || env.sdkDisabled() != "" && c.Endpoint == "" {
		return nil, ErrNoMetrics
	}
	t, err := env.resolveMetrics(c, ownEndpointOnly)
	if err != nil {
		return nil, err
	}
	client, err := newClient(ctx, env, t)
	if errors.Is(err, ErrNoCollector) {
		return nil, ErrNoMetrics
	} else if err != nil {
		return nil, err
	}
	// The SDK's exporter reads this variable itself, but keeps quiet about a wrong value.
	env.choice([]string{envPrefix + "METRICS_TEMPORALITY_PREFERENCE"}, "use cumulative, delta or lowmemory", "cumulative", "delta", "lowmemory")
	e := &metricExporter{client: client}
	e.Exporter, err = otlpmetrichttp.New(ctx,
		otlpmetrichttp.WithHTTPClient(&http.Client{Transport: e}), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{}),
		otlpmetrichttp.WithEndpointURL("https://unused.invalid/"), otlpmetrichttp.WithCompression(otlpmetrichttp.NoCompression))
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("exporting metrics to %s: %w", t, err)
	}
	return e, nil
}

func (e environment) resolveMetrics(c Config, ownEndpointOnly bool) (target, error) {
	if getenv(envPrefix+"METRICS_ENDPOINT") != "" {
		return e.resolve(Config{})
	}
	if ownEndpointOnly {
		return target{}, ErrNoMetrics
	}
	t, err := e.resolve(c)
	spansAlone := t.defaulted && getenv(envPrefix+"TRACES_ENDPOINT") != "" ||
		err == nil && t.protocol != protocolGRPC && !strings.HasSuffix(t.url.Path, metrics.path)
	if spansAlone {
		return t, ErrNoMetrics
	}
	return t, err
}

// A metricExporter uses the SDK's exporter to encode each report, and sends the result through a Client.
// The SDK offers its encoder only behind an HTTP client, so a metricExporter also acts as that client's transport.
type metricExporter struct {
	sdkmetric.Exporter
	client *Client
}

// encodedKey is the context key of the request that RoundTrip fills in.
type encodedKey struct{}

func (*metricExporter) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = proto.Unmarshal(body, r.Context().Value(encodedKey{}).(proto.Message))
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (e *metricExporter) Export(ctx context.Context, m *metricdata.ResourceMetrics) error {
	var request collectorpb.ExportMetricsServiceRequest
	// After an error, the request may still hold the metrics that could be encoded.
	err := e.Exporter.Export(context.WithValue(ctx, encodedKey{}, &request), m)
	if len(request.ResourceMetrics) == 0 {
		return err
	}
	sending := e.send(ctx, &request)
	failure, failed := errors.AsType[*Failure](sending)
	switch {
	case failed && failure.unsupported:
		return fmt.Errorf("%w: %w", ErrNoMetrics, sending)
	case sending != nil:
		return fmt.Errorf("sending metrics to %s: %w", e.client, sending)
	}
	return err
}

func (e *metricExporter) Shutdown(ctx context.Context) error {
	defer e.client.Close()
	return e.Exporter.Shutdown(ctx)
}

// send splits a request that is too large until its parts pass.
func (e *metricExporter) send(ctx context.Context, request *collectorpb.ExportMetricsServiceRequest) error {
	var answer collectorpb.ExportMetricsServiceResponse
	err := e.client.call(ctx, request, &answer)
	if err == nil {
		return e.client.partial(answer.PartialSuccess.GetRejectedDataPoints(), "point", answer.PartialSuccess.GetErrorMessage())
	}
	points := countPoints(request)
	if !IsTooLarge(err) || points < 2 {
		return err
	}
	first := e.send(ctx, slicePoints(request, 0, points/2))
	if errors.As(first, new(*Failure)) {
		return first
	}
	second := e.send(ctx, slicePoints(request, points/2, points))
	switch {
	case errors.As(second, new(*Failure)):
		return &Partial{text: "it took only a part of a report: " + second.Error()}
	case second != nil:
		return second
	}
	return first
}

// pointsOf returns the list of a metric's data points, whatever its type.
func pointsOf(metric *metricspb.Metric) protoreflect.List {
	m := metric.ProtoReflect()
	data := m.Mutable(m.WhichOneof(m.Descriptor().Oneofs().ByName("data"))).Message()
	return data.Mutable(data.Descriptor().Fields().ByName("data_points")).List()
}

// countPoints returns the number of data points in a request. Like slicePoints, it expects the request to
// have one resource, as those of the SDK do.
func countPoints(request *collectorpb.ExportMetricsServiceRequest) (n int) {
	for _, scope := range request.ResourceMetrics[0].ScopeMetrics {
		for _, metric := range scope.Metrics {
			n += pointsOf(metric).Len()
		}
	}
	return n
}

// slicePoints returns a copy of a request with only its points from one index up to another.
func slicePoints(request *collectorpb.ExportMetricsServiceRequest, from, to int) *collectorpb.ExportMetricsServiceRequest {
	part, index := proto.CloneOf(request), 0
	for _, scope := range part.ResourceMetrics[0].ScopeMetrics {
		all := scope.Metrics
		scope.Metrics = nil
		for _, metric := range all {
			points, kept := pointsOf(metric), 0
			for i := range points.Len() {
				if from <= index && index < to {
					points.Set(kept, points.Get(i))
					kept++
				}
				index++
			}
			points.Truncate(kept)
			if kept > 0 {
				scope.Metrics = append(scope.Metrics, metric)
			}
		}
	}
	return part
}
