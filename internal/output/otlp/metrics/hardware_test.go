package metrics

import (
	"maps"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// hardwareAt collects m's gauges of GPUs, and adds up the points of each.
func hardwareAt(m *Meter, now int64) map[string]float64 {
	c := &collection{ResourceMetrics: metricdata.ResourceMetrics{ScopeMetrics: make([]metricdata.ScopeMetrics, 1)}}
	m.collectHardware(c, State{Command: &model.Process{Job: new(job.Start), Epoch: new(int64)}, Now: now, Devices: []*stats.Device{{}}})
	sums := map[string]float64{}
	for _, metric := range c.ScopeMetrics[0].Metrics {
		switch data := metric.Data.(type) {
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				sums[metric.Name] += p.Value
			}
		case metricdata.Sum[int64]:
			sums[metric.Name] = float64(data.DataPoints[0].Value)
		}
	}
	return sums
}

func sparseReading() *event.Reading {
	return &event.Reading{
		MemoryUsed: 1, MemoryTotal: -1, Watts: -1, PowerLimit: -1, Celsius: 2, SMClock: -1, MaxSMClock: -1, MemoryClock: -1,
		SMActive: -1, Occupancy: -1, TensorActive: -1, DRAMThroughput: -1, PCIeSent: -1, PCIeReceived: -1, NVLinkSent: -1, NVLinkReceived: -1,
	}
}

func TestGaugesThatAGPUDoesNotTellAreLeftOut(t *testing.T) {
	var m Meter
	m.Read(sparseReading())
	got := hardwareAt(&m, 1)
	if !maps.Equal(got, map[string]float64{"hw.gpu.utilization": 0, "hw.gpu.memory.usage": 1, "hw.temperature": 2}) {
		t.Errorf("got %v", got)
	}
	got = hardwareAt(&m, model.StaleReading)
	if len(got) > 0 {
		t.Errorf("long after the last reading, got %v", got)
	}
}

func TestMeansCoverTheTimeSinceTheLastCollection(t *testing.T) {
	var m Meter
	read := func(since, at int64, tensor float32, throttle event.Throttle) {
		r := sparseReading()
		r.Since, r.Time, r.TensorActive, r.SMClock, r.Throttle = since, at, tensor, 1000, throttle
		m.Read(r)
	}
	read(0, 1, 1, event.ThrottleThermal)
	read(1, 4, 0, 0)
	first := hardwareAt(&m, 4)
	read(4, 5, 0.5, 0)
	second := hardwareAt(&m, 5)
	const tensor, throttled = "gpuspan.gpu.tensor_active", "gpuspan.gpu.throttled"
	if first[tensor] != 0.25 || first[throttled] != 0.5 || second[tensor] != 0.5 || second[throttled] != 0 {
		t.Errorf("got %v, and then %v", first, second)
	}
}
