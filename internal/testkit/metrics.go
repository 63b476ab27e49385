package testkit

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	metricscollectorpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
)

type metricsService struct {
	metricscollectorpb.UnimplementedMetricsServiceServer
	c *Collector
}

func (s metricsService) Export(_ context.Context, r *metricscollectorpb.ExportMetricsServiceRequest) (*metricscollectorpb.ExportMetricsServiceResponse, error) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.c.metrics = append(s.c.metrics, r.ResourceMetrics...)
	return new(metricscollectorpb.ExportMetricsServiceResponse), nil
}

// Metrics returns the metrics so far.
func (c *Collector) Metrics() Metrics {
	c.mu.Lock()
	defer c.mu.Unlock()
	return DecodeMetrics(c.metrics)
}

// A Point is what is known of one series.
type Point struct {
	Name            string
	Attrs, Resource map[string]any
	Value           float64 // a histogram's sum
	Peak            float64 // the highest Value of any report
	Count           int
	Exemplars       []string // the refs of their spans, from every report
	Reports         int
}

// Metrics has a Point for each series.
type Metrics []*Point

// DecodeMetrics keeps the latest value of a series, or adds its deltas up.
func DecodeMetrics(messages []*metricspb.ResourceMetrics) (points Metrics) {
	const delta = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	series := map[string]*Point{}
	note := func(next Point, isDelta bool) *Point {
		key := fmt.Sprint(next.Name, next.Attrs, next.Resource)
		p := series[key]
		if p == nil {
			p = &Point{Name: next.Name, Attrs: next.Attrs, Resource: next.Resource}
			series[key], points = p, append(points, p)
		}
		if !isDelta {
			p.Value, p.Count = 0, 0
		}
		p.Value, p.Count, p.Reports = p.Value+next.Value, p.Count+next.Count, p.Reports+1
		p.Peak = max(p.Peak, p.Value)
		return p
	}
	for _, rm := range messages {
		resource := attributes(rm.Resource.GetAttributes())
		for _, scope := range rm.ScopeMetrics {
			for _, m := range scope.Metrics {
				for _, d := range slices.Concat(m.GetSum().GetDataPoints(), m.GetGauge().GetDataPoints()) {
					note(Point{Name: m.Name, Attrs: attributes(d.Attributes), Resource: resource, Value: d.GetAsDouble() + float64(d.GetAsInt())},
						m.GetSum().GetAggregationTemporality() == delta)
				}
				for _, d := range m.GetHistogram().GetDataPoints() {
					p := note(Point{Name: m.Name, Attrs: attributes(d.Attributes), Resource: resource, Value: d.GetSum(), Count: int(d.Count)},
						m.GetHistogram().AggregationTemporality == delta)
					for _, e := range d.Exemplars {
						p.Exemplars = append(p.Exemplars, hex.EncodeToString(e.TraceId)+"/"+hex.EncodeToString(e.SpanId))
					}
				}
			}
		}
	}
	return points
}

// Of returns a metric's series that have the attributes, given as key and value in turn.
func (points Metrics) Of(name string, attrs ...any) Metrics {
	return slices.DeleteFunc(slices.Clone(points), func(p *Point) bool {
		for pair := range slices.Chunk(attrs, 2) {
			if p.Attrs[pair[0].(string)] != pair[1] {
				return true
			}
		}
		return p.Name != name
	})
}

// Total adds series up.
func (points Metrics) Total() (total Point) {
	for _, p := range points {
		total.Value, total.Count, total.Exemplars = total.Value+p.Value, total.Count+p.Count, append(total.Exemplars, p.Exemplars...)
	}
	return total
}
