package exporter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// ErrNoMetrics means that metrics have nowhere to go, or that the backend there takes none.
var ErrNoMetrics = errors.New("no backend for metrics")

// NewMetrics returns an exporter of metrics to the collector that [New] would send spans to, unless
// OTEL_EXPORTER_OTLP_METRICS_ENDPOINT names another. It does not retry, and over HTTP it always
// sends protobuf.
//
// It fails with [ErrNoMetrics] if OTEL_METRICS_EXPORTER is "none", or if the only endpoint is one
// for spans alone. So does the exporter's Export, if the backend turns out to be such a one.
func NewMetrics(ctx context.Context, options ...Option) (sdkmetric.Exporter, error) {
	var c config
	for _, o := range options {
		o(&c)
	}
	kinds := strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv("OTEL_METRICS_EXPORTER")), ",", " "))
	if c.lines != nil || len(kinds) > 0 && !slices.Contains(kinds, "otlp") {
		return nil, ErrNoMetrics
	}
	t, err := resolveMetrics(c)
	if err != nil {
		return nil, err
	}
	if t.defaulted && !listens(ctx, t) {
		return nil, ErrNoMetrics
	}
	if err := metrics.checkSettings(); err != nil {
		return nil, err
	}
	var e sdkmetric.Exporter
	if t.protocol == protocolGRPC {
		options := []otlpmetricgrpc.Option{otlpmetricgrpc.WithEndpointURL(t.url.String()), otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{})}
		if t.url.Scheme == "http" {
			options = append(options, otlpmetricgrpc.WithTLSCredentials(insecure.NewCredentials()))
		}
		e, err = otlpmetricgrpc.New(ctx, options...)
	} else {
		options := []otlpmetrichttp.Option{otlpmetrichttp.WithEndpointURL(t.url.String()), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{})}
		if t.url.Scheme == "http" {
			options = append(options, otlpmetrichttp.WithTLSClientConfig(nil))
		}
		e, err = otlpmetrichttp.New(ctx, options...)
	}
	if err != nil {
		return nil, fmt.Errorf("exporting metrics to %s: %w", t.url, err)
	}
	return metricExporter{e}, nil
}

func resolveMetrics(c config) (target, error) {
	if os.Getenv(envPrefix+"METRICS_ENDPOINT") != "" {
		return metrics.resolve(config{})
	}
	t, err := metrics.resolve(c)
	spansAlone := t.defaulted && os.Getenv(envPrefix+"TRACES_ENDPOINT") != "" ||
		err == nil && t.protocol != protocolGRPC && !strings.HasSuffix(t.url.Path, metrics.path)
	if c.sdk != nil || spansAlone {
		return t, ErrNoMetrics
	}
	return t, err
}

type metricExporter struct{ sdkmetric.Exporter }

// The HTTP client reports a status only as text.
var noSuchRoute = lazy.Regexp(`failed to send metrics to \S+: (404|405|501) `)

func (e metricExporter) Export(ctx context.Context, m *metricdata.ResourceMetrics) error {
	err := e.Exporter.Export(ctx, m)
	if err != nil && (status.Code(err) == codes.Unimplemented || noSuchRoute().MatchString(err.Error())) {
		return fmt.Errorf("%w: %w", ErrNoMetrics, err)
	}
	if err != nil {
		return metrics.redact(err)
	}
	return nil
}
