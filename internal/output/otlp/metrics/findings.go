package metrics

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/internal/analysis"
)

type findingKey struct {
	kind string
	rank int
}

// collectFindings gives zero to each finding that has gone away. A backend would otherwise show its last value for minutes.
func (m *Meter) collectFindings(c *collection, findings []analysis.Finding) {
	if m.found == nil {
		m.found = map[findingKey]bool{}
	}
	stakes := map[findingKey]int64{}
	for _, f := range findings {
		key := findingKey{f.Kind, rank(f.Of)}
		m.found[key], stakes[key] = true, f.Stake
	}
	var gauge metricdata.Gauge[float64]
	for key := range m.found {
		attributes := withRank(key.rank, []attribute.KeyValue{attribute.String("gpuspan.finding.kind", key.kind)})
		gauge.DataPoints = append(gauge.DataPoints, metricdata.DataPoint[float64]{
			Attributes: attribute.NewSet(attributes...), StartTime: c.start, Time: c.now, Value: seconds(stakes[key]),
		})
	}
	if len(gauge.DataPoints) > 0 {
		c.add("gpuspan.finding.stake", "An estimate of the time that each finding has cost so far.", "s", gauge)
	}
}
