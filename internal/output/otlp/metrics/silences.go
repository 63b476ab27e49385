package metrics

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/internal/model"
)

// A silenceKey is one series. All hangs of a rank share one, whose reason is zero.
type silenceKey struct {
	hang   bool
	reason model.Reason
	rank   int
}

type silences struct {
	current map[*model.Silence]silenceKey
	series  map[silenceKey]bool // all that there have been
}

// Silenced implements [model.SilenceObserver].
func (m *Meter) Silenced(s *model.Silence) {
	all := &m.silences
	if all.current == nil {
		all.current, all.series = map[*model.Silence]silenceKey{}, map[silenceKey]bool{}
	}
	if s.Over {
		delete(all.current, s)
		return
	}
	key := silenceKey{hang: s.IsHang(), rank: rank(s.Process)}
	if !key.hang {
		key.reason = s.Reason
	}
	all.current[s], all.series[key] = key, true
}

// collectSilences gives zero to each silence that is over. A backend would otherwise show its last value for minutes.
func (m *Meter) collectSilences(c *collection) {
	longest := map[silenceKey]int64{}
	for s, key := range m.silences.current {
		longest[key] = max(longest[key], s.Duration())
	}
	var hangs, others metricdata.Gauge[float64]
	for key := range m.silences.series {
		gauge, attributes := &hangs, []attribute.KeyValue(nil)
		if !key.hang {
			gauge, attributes = &others, []attribute.KeyValue{attribute.String("gpuspan.silence.reason", key.reason.String())}
		}
		gauge.DataPoints = append(gauge.DataPoints, metricdata.DataPoint[float64]{
			Attributes: attribute.NewSet(withRank(key.rank, attributes)...), StartTime: c.start, Time: c.now, Value: seconds(longest[key]),
		})
	}
	if len(hangs.DataPoints) > 0 {
		c.add("gpuspan.hang", "How long a process that hangs has made no progress.", "s", hangs)
	}
	if len(others.DataPoints) > 0 {
		c.add("gpuspan.silence", "How long a process has made no progress, where that is no hang.", "s", others)
	}
}
