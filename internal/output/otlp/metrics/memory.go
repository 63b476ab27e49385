package metrics

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/internal/model"
)

// An accountKey leaves the process out, since processes may come and go without end. Those that share a key add up.
type accountKey struct {
	store  model.Store
	device string
	rank   int
}

type accountSums struct {
	usage, peak, unexplained int64
	measured, incomplete     bool
}

func (m *Meter) collectMemory(c *collection, command *model.Process) {
	sums := map[accountKey]*accountSums{}
	for _, a := range command.Accounts {
		key := accountKey{store: a.Store, rank: rank(a.Process)}
		if a.Store <= model.InTensors {
			device, _ := a.Process.Device(a.Device)
			key.device = device.UUID
		}
		if sums[key] == nil {
			sums[key] = new(accountSums)
		}
		s := sums[key]
		s.peak, s.incomplete = max(s.peak, a.Peak), s.incomplete || a.Incomplete
		if !a.Ended {
			s.usage += a.Bytes
		}
		if a.Balance != nil && !a.Balance.Mixed {
			s.unexplained, s.measured = max(s.unexplained, a.Balance.Rest), true
		}
	}
	gauge := func(name, description string, value func(*accountSums) (int64, bool)) {
		var points []metricdata.DataPoint[int64]
		for key, s := range sums {
			attributes := withRank(key.rank, optional("hw.id", key.device, attribute.String("gpuspan.memory.store", key.store.String())))
			if s.incomplete {
				attributes = append(attributes, attribute.Bool("gpuspan.memory.incomplete", true))
			}
			bytes, known := value(s)
			if known {
				points = append(points, metricdata.DataPoint[int64]{Attributes: attribute.NewSet(attributes...), Time: c.now, Value: bytes})
			}
		}
		if len(points) > 0 {
			c.add(name, description, "By", metricdata.Gauge[int64]{DataPoints: points})
		}
	}
	gauge("gpuspan.memory.usage", "Memory that the job has allocated and not freed.", func(s *accountSums) (int64, bool) { return s.usage, true })
	gauge("gpuspan.memory.peak", "The most memory that one process has held.", func(s *accountSums) (int64, bool) { return s.peak, true })
	gauge("gpuspan.memory.unexplained", "What NVML counts for a process beyond its allocations.", func(s *accountSums) (int64, bool) { return s.unexplained, s.measured })
}
