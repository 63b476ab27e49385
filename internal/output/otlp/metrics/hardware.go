package metrics

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// Hardware reads the GPUs' gauges. A Sender uses it from one goroutine.
type Hardware interface {
	Read(uuid string) Reading
	Close()
}

// A Reading is a GPU's state at one time. It has -1 for what the GPU does not tell.
type Reading struct {
	Utilization             float64 // from 0 to 1
	MemoryUsed, MemoryTotal int64   // bytes
	Watts, Celsius          float64
}

// addHardware adds the gauges of the GPUs that the job has used, by OpenTelemetry's conventions.
func (c *collection) addHardware(hardware Hardware) {
	var utilization, share, power, temperature []metricdata.DataPoint[float64]
	var used, total []metricdata.DataPoint[int64]
	for _, d := range c.devices {
		r, id := hardware.Read(d.UUID), append(identity(d), attribute.String("hw.type", "gpu"), attribute.String("hw.vendor", "NVIDIA"))
		utilization = appendKnown(utilization, c.start, r.Utilization, append(id, attribute.String("hw.gpu.task", "general")))
		used, total = appendKnown(used, c.start, r.MemoryUsed, id), appendKnown(total, c.start, r.MemoryTotal, id)
		if r.MemoryUsed >= 0 && r.MemoryTotal > 0 {
			share = appendKnown(share, c.start, float64(r.MemoryUsed)/float64(r.MemoryTotal), id)
		}
		power, temperature = appendKnown(power, c.start, r.Watts, id), appendKnown(temperature, c.start, r.Celsius, id)
	}
	gauge := func(name, description, unit string, points []metricdata.DataPoint[float64]) {
		if len(points) > 0 {
			c.add(name, description, unit, metricdata.Gauge[float64]{DataPoints: points})
		}
	}
	bytes := func(name, description string, points []metricdata.DataPoint[int64]) {
		if len(points) > 0 {
			c.add(name, description, "By", metricdata.Sum[int64]{DataPoints: points, Temporality: metricdata.CumulativeTemporality})
		}
	}
	gauge("hw.gpu.utilization", "Share of the time in which any process ran a kernel.", "1", utilization)
	bytes("hw.gpu.memory.usage", "GPU memory in use by all processes.", used)
	bytes("hw.gpu.memory.limit", "All of the GPU's memory.", total)
	gauge("hw.gpu.memory.utilization", "Share of the GPU's memory in use.", "1", share)
	gauge("hw.power", "Power drawn.", "W", power)
	gauge("hw.temperature", "The chip's temperature.", "Cel", temperature)
}

func appendKnown[N int64 | float64](points []metricdata.DataPoint[N], start time.Time, value N, attributes []attribute.KeyValue) []metricdata.DataPoint[N] {
	if value < 0 {
		return points
	}
	set := attribute.NewSet(append([]attribute.KeyValue(nil), attributes...)...) // which it sorts
	return append(points, metricdata.DataPoint[N]{Attributes: set, StartTime: start, Time: time.Now(), Value: value})
}
