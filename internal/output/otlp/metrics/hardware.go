package metrics

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// maxGPUs bounds the GPUs whose readings are kept.
const maxGPUs = 256

// gpuReadings holds a GPU's latest reading, and sums up those since the last collection.
type gpuReadings struct {
	latest event.Reading
	stats.Means
}

// Read takes a GPU's next reading.
func (m *Meter) Read(r *event.Reading) {
	if m.gpus == nil || len(m.gpus) > maxGPUs {
		m.gpus = map[string]*gpuReadings{}
	}
	if m.gpus[r.UUID] == nil {
		m.gpus[r.UUID] = new(gpuReadings)
	}
	m.gpus[r.UUID].latest = *r
	m.gpus[r.UUID].Add(r)
}

// hardwareGauges makes metrics that have points for each GPU that the job has used.
type hardwareGauges struct {
	c    *collection
	gpus []*gpuReadings
	ids  [][]attribute.KeyValue
}

// A pointsOf passes each of a GPU's values to point, with its further attributes. A negative value is unknown.
type pointsOf func(g *gpuReadings, point newPoint)

type newPoint func(value float64, more ...attribute.KeyValue)

func points[N int64 | float64](h *hardwareGauges, of pointsOf) (all []metricdata.DataPoint[N]) {
	for i, g := range h.gpus {
		of(g, func(value float64, more ...attribute.KeyValue) {
			if value >= 0 {
				set := attribute.NewSet(slices.Concat(h.ids[i], more)...)
				all = append(all, metricdata.DataPoint[N]{Attributes: set, StartTime: h.c.start, Time: h.c.now, Value: N(value)})
			}
		})
	}
	return all
}

func (h *hardwareGauges) gauge(name, description, unit string, of pointsOf) {
	all := points[float64](h, of)
	if len(all) > 0 {
		h.c.add(name, description, unit, metricdata.Gauge[float64]{DataPoints: all})
	}
}

func (h *hardwareGauges) bytes(name, description string, of pointsOf) {
	all := points[int64](h, of)
	if len(all) > 0 {
		h.c.add(name, description, "By", metricdata.Sum[int64]{DataPoints: all, Temporality: metricdata.CumulativeTemporality})
	}
}

// collectHardware adds the gauges of the GPUs that the job has used. It leaves out a GPU whose readings have stopped.
func (m *Meter) collectHardware(c *collection, s State) {
	h := hardwareGauges{c: c}
	for _, d := range s.Devices {
		g := m.gpus[d.UUID]
		if g != nil && s.Now-s.Command.Date(g.latest.Time) < model.StaleReading {
			h.gpus = append(h.gpus, g)
			h.ids = append(h.ids, append(identity(d.Device), attribute.String("hw.type", "gpu"), attribute.String("hw.vendor", "NVIDIA")))
		}
	}
	h.addConventional()
	h.addClocks()
	h.addMeans()
	for _, g := range m.gpus {
		g.Means = stats.Means{}
	}
}

// addConventional adds the gauges that OpenTelemetry's conventions name.
func (h *hardwareGauges) addConventional() {
	h.gauge("hw.gpu.utilization", "Share of the time in which any process ran a kernel.", "1", func(g *gpuReadings, point newPoint) {
		point(float64(g.latest.Utilization), attribute.String("hw.gpu.task", "general"))
	})
	h.bytes("hw.gpu.memory.usage", "GPU memory in use by all processes.", func(g *gpuReadings, point newPoint) { point(float64(g.latest.MemoryUsed)) })
	h.bytes("hw.gpu.memory.limit", "All of the GPU's memory.", func(g *gpuReadings, point newPoint) { point(float64(g.latest.MemoryTotal)) })
	h.gauge("hw.gpu.memory.utilization", "Share of the GPU's memory in use.", "1", func(g *gpuReadings, point newPoint) {
		if g.latest.MemoryTotal > 0 {
			point(float64(g.latest.MemoryUsed) / float64(g.latest.MemoryTotal))
		}
	})
	h.gauge("hw.power", "Power drawn.", "W", func(g *gpuReadings, point newPoint) { point(float64(g.latest.Watts)) })
	h.gauge("hw.temperature", "The chip's temperature.", "Cel", func(g *gpuReadings, point newPoint) { point(float64(g.latest.Celsius)) })
}

func (h *hardwareGauges) addClocks() {
	h.gauge("gpuspan.gpu.power.limit", "The power to which the driver keeps the GPU.", "W", func(g *gpuReadings, point newPoint) {
		point(float64(g.latest.PowerLimit))
	})
	h.gauge("gpuspan.gpu.clock", "The frequency of a clock.", "Hz", func(g *gpuReadings, point newPoint) {
		clock := attribute.Key("gpuspan.clock")
		point(float64(g.latest.SMClock)*1e6, clock.String("sm"))
		point(float64(g.latest.MaxSMClock)*1e6, clock.String("sm_max"))
		point(float64(g.latest.MemoryClock)*1e6, clock.String("memory"))
	})
	h.gauge("gpuspan.gpu.throttled", "Share of the readings in which a reason held the clocks down.", "1", func(g *gpuReadings, point newPoint) {
		for i, reason := range naming.Throttles {
			point(g.Throttled[i].Value(), attribute.String("gpuspan.reason", reason.Key))
		}
	})
}

// addMeans adds the means since the last collection.
func (h *hardwareGauges) addMeans() {
	h.gauge("gpuspan.gpu.sm_active", "Share of the time in which an SM had a warp.", "1", func(g *gpuReadings, point newPoint) { point(g.SMActive.Value()) })
	h.gauge("gpuspan.gpu.occupancy", "Warps on the SMs, as a share of the most that they hold.", "1", func(g *gpuReadings, point newPoint) { point(g.Occupancy.Value()) })
	h.gauge("gpuspan.gpu.tensor_active", "Share of the time in which the tensor cores worked.", "1", func(g *gpuReadings, point newPoint) { point(g.TensorActive.Value()) })
	h.gauge("gpuspan.gpu.dram_throughput", "Traffic of the GPU's memory, as a share of its peak.", "1", func(g *gpuReadings, point newPoint) { point(g.DRAMThroughput.Value()) })
	h.gauge("gpuspan.gpu.link.throughput", "Traffic between the GPU and the host or other GPUs.", "By/s", func(g *gpuReadings, point newPoint) {
		pcie, nvlink := attribute.String("gpuspan.link", "pcie"), attribute.String("gpuspan.link", "nvlink")
		sent, received := attribute.String("network.io.direction", "transmit"), attribute.String("network.io.direction", "receive")
		point(g.PCIeSent.Value(), pcie, sent)
		point(g.PCIeReceived.Value(), pcie, received)
		point(g.NVLinkSent.Value(), nvlink, sent)
		point(g.NVLinkReceived.Value(), nvlink, received)
	})
}
