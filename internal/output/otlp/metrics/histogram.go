package metrics

import (
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// maxSeries bounds each instrument. What comes later shares one series, marked as OpenTelemetry asks.
const maxSeries = 1000

var overflow = attribute.NewSet(attribute.Bool("otel.metric.overflow", true))

// A scale holds the upper bounds of a histogram's buckets.
type scale struct {
	ns      []int64
	seconds []float64
}

func (s *scale) add(bounds ...int64) {
	for _, ns := range bounds {
		s.ns, s.seconds = append(s.ns, ns), append(s.seconds, seconds(ns))
	}
}

// coarse has 1, 2 and 5 times each power of ten, from 1 µs to 50 s.
var coarse = func() *scale {
	s := new(scale)
	for power := int64(time.Microsecond); power <= int64(10*time.Second); power *= 10 {
		s.add(power, 2*power, 5*power)
	}
	return s
}()

// fine has bounds that are at most a tenth apart, from 100 µs to 100 s, so a change of a tenth always
// moves a duration to another bucket. They have three digits.
var fine = func() *scale {
	const perDecade = 26
	s := new(scale)
	for unit := int64(time.Microsecond); unit < int64(time.Second); unit *= 10 {
		for i := range perDecade {
			s.add(unit * int64(math.Round(100*math.Pow(10, float64(i)/perDecade))))
		}
	}
	s.add(int64(100 * time.Second))
	return s
}()

func seconds(ns int64) float64 { return float64(ns) / 1e9 }

func (s *scale) bucket(ns int64) int {
	i := 0
	for i < len(s.ns) && s.ns[i] < ns { // most durations are short
		i++
	}
	return i
}

// A histogram is one series of durations.
type histogram struct {
	attributes attribute.Set
	stats.Tally
	scale     *scale
	buckets   []uint64
	exemplars []exemplar // since the last collection, at most one for each bucket
}

type exemplar struct {
	span     model.Ref
	time, ns int64
	bucket   int
}

func newHistogram(s *scale, attributes attribute.Set) *histogram {
	return &histogram{attributes: attributes, scale: s, buckets: make([]uint64, len(s.ns)+1)}
}

func (h *histogram) add(ns int64) {
	h.Add(ns)
	h.buckets[h.scale.bucket(ns)]++
}

// exemplify keeps the longest of each bucket.
func (h *histogram) exemplify(span model.Ref, at, ns int64) {
	e := exemplar{span, at, ns, h.scale.bucket(ns)}
	i := slices.IndexFunc(h.exemplars, func(old exemplar) bool { return old.bucket == e.bucket })
	switch {
	case i < 0:
		h.exemplars = append(h.exemplars, e)
	case ns > h.exemplars[i].ns:
		h.exemplars[i] = e
	}
}

// histograms is an instrument.
type histograms[K comparable] struct {
	byKey map[K]*histogram
	all   []*histogram
}

// get calls describe, which must copy any text that key shares, for a series that is new.
func (hs *histograms[K]) get(s *scale, key K, describe func(K) (K, []attribute.KeyValue)) *histogram {
	if h, ok := hs.byKey[key]; ok {
		return h
	}
	switch len(hs.all) {
	case maxSeries:
	case maxSeries - 1:
		hs.all = append(hs.all, newHistogram(s, overflow))
	default:
		if hs.byKey == nil {
			hs.byKey = map[K]*histogram{}
		}
		key, attributes := describe(key)
		hs.byKey[key] = newHistogram(s, attribute.NewSet(attributes...))
		hs.all = append(hs.all, hs.byKey[key])
	}
	return hs.all[len(hs.all)-1]
}

func (hs *histograms[K]) collect(c *collection, name, description string) {
	data := metricdata.Histogram[float64]{Temporality: c.temporality}
	for _, h := range hs.all {
		if h.Count == 0 {
			continue
		}
		point := metricdata.HistogramDataPoint[float64]{
			Attributes: h.attributes, StartTime: c.start, Time: c.now, Count: h.Count, Sum: seconds(h.Sum),
			Min: metricdata.NewExtrema(seconds(h.Min)), Max: metricdata.NewExtrema(seconds(h.Max)),
			Bounds: h.scale.seconds, BucketCounts: slices.Clone(h.buckets),
		}
		for _, e := range h.exemplars {
			trace, span := e.span.Trace.Bytes(), e.span.Span.Bytes()
			point.Exemplars = append(point.Exemplars, metricdata.Exemplar[float64]{Time: time.Unix(0, e.time), Value: seconds(e.ns), TraceID: trace[:], SpanID: span[:]})
		}
		data.DataPoints, h.exemplars = append(data.DataPoints, point), h.exemplars[:0]
		if c.temporality == metricdata.DeltaTemporality {
			h.Tally = stats.Tally{}
			clear(h.buckets)
		}
	}
	if len(data.DataPoints) > 0 {
		c.add(name, description, "s", data)
	}
}
