package metrics

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// include adds the deltas of an earlier collection, which the backend has not taken, so that c
// covers both periods. Gauges and running totals need nothing of the kind.
func (c *collection) include(earlier *collection) {
	scope := &c.ScopeMetrics[0]
	for _, old := range earlier.ScopeMetrics[0].Metrics {
		i := slices.IndexFunc(scope.Metrics, func(m metricdata.Metrics) bool { return m.Name == old.Name })
		var current metricdata.Aggregation
		if i >= 0 {
			current = scope.Metrics[i].Data
		}
		var merged metricdata.Aggregation
		switch data := old.Data.(type) {
		case metricdata.Histogram[float64]:
			merged = mergeHistograms(c, data, current)
		case metricdata.Sum[float64]:
			merged = mergeSums(c, data, current)
		case metricdata.Sum[int64]:
			merged = mergeSums(c, data, current)
		}
		switch {
		case merged == nil:
		case i >= 0:
			scope.Metrics[i].Data = merged
		default:
			c.add(old.Name, old.Description, old.Unit, merged)
		}
	}
}

// mergeSums returns nil unless old holds deltas. The current aggregation may be nil.
func mergeSums[N int64 | float64](c *collection, old metricdata.Sum[N], current metricdata.Aggregation) metricdata.Aggregation {
	if old.Temporality != metricdata.DeltaTemporality {
		return nil
	}
	index := map[attribute.Distinct]int{}
	for i := range old.DataPoints {
		old.DataPoints[i].Time = c.now
		index[old.DataPoints[i].Attributes.Equivalent()] = i
	}
	added, _ := current.(metricdata.Sum[N])
	for _, point := range added.DataPoints {
		i, found := index[point.Attributes.Equivalent()]
		if found {
			old.DataPoints[i].Value += point.Value
		} else {
			old.DataPoints = append(old.DataPoints, point)
		}
	}
	return old
}

// mergeHistograms takes a current aggregation that may be nil.
func mergeHistograms(c *collection, old metricdata.Histogram[float64], current metricdata.Aggregation) metricdata.Aggregation {
	index := map[attribute.Distinct]int{}
	for i := range old.DataPoints {
		old.DataPoints[i].Time = c.now
		index[old.DataPoints[i].Attributes.Equivalent()] = i
	}
	added, _ := current.(metricdata.Histogram[float64])
	for _, point := range added.DataPoints {
		i, found := index[point.Attributes.Equivalent()]
		if found {
			addPoint(&old.DataPoints[i], &point)
		} else {
			old.DataPoints = append(old.DataPoints, point)
		}
	}
	return old
}

// addPoint keeps the later point's exemplars, so that a long outage does not heap them up.
func addPoint(to, later *metricdata.HistogramDataPoint[float64]) {
	value := func(e metricdata.Extrema[float64]) float64 { v, _ := e.Value(); return v }
	to.Count, to.Sum, to.Exemplars = to.Count+later.Count, to.Sum+later.Sum, later.Exemplars
	to.Min = metricdata.NewExtrema(min(value(to.Min), value(later.Min)))
	to.Max = metricdata.NewExtrema(max(value(to.Max), value(later.Max)))
	for i, n := range later.BucketCounts {
		to.BucketCounts[i] += n
	}
}
