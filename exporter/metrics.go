package exporter

import (
	"context"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

// ErrNoMetrics means that metrics have nowhere to go, or that the backend there takes none.
var ErrNoMetrics = otlp.ErrNoMetrics

// NewMetrics returns an exporter of metrics to the collector that [New] would send spans to, unless
// OTEL_EXPORTER_OTLP_METRICS_ENDPOINT names another. It does not retry, and over HTTP it always
// sends protobuf.
//
// It fails with [ErrNoMetrics] if OTEL_METRICS_EXPORTER is "none", or if the only endpoint takes spans
// alone. The exporter's Export fails with the same error if the backend turns out to take no metrics.
func NewMetrics(ctx context.Context, options ...Option) (sdkmetric.Exporter, error) {
	c := newConfig(options)
	if c.lines != nil {
		return nil, ErrNoMetrics
	}
	return otlp.NewMetrics(ctx, c.collector(), c.sdk != nil)
}
