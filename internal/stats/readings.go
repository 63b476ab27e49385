package stats

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Mean is a weighted mean of values that may be unknown. The zero value has none.
type Mean struct{ sum, weight float64 }

// Add adds a value. It ignores one that is negative, which means unknown, or too large to be a measurement.
func (m *Mean) Add(value, weight float64) {
	if value >= 0 && value < 1e18 && weight > 0 {
		m.sum, m.weight = m.sum+value*weight, m.weight+weight
	}
}

// Weight returns the sum of the weights.
func (m Mean) Weight() float64 { return m.weight }

// Value returns the mean, or -1 if there has been no value.
func (m Mean) Value() float64 {
	if m.weight == 0 {
		return -1
	}
	return m.sum / m.weight
}

// Means sums up some readings of one GPU. Its fields are those of [event.Reading].
type Means struct {
	// These are weighted by time.
	SMActive, Occupancy, TensorActive, DRAMThroughput  Mean
	PCIeSent, PCIeReceived, NVLinkSent, NVLinkReceived Mean

	// In these each reading counts the same.
	SMClock, Watts Mean
	Throttled      [len(naming.Throttles)]Mean // the share of the readings with each reason
}

// Add adds a reading.
func (m *Means) Add(r *event.Reading) {
	ns := float64(r.Time - r.Since)
	m.SMActive.Add(float64(r.SMActive), ns)
	m.Occupancy.Add(float64(r.Occupancy), ns)
	m.TensorActive.Add(float64(r.TensorActive), ns)
	m.DRAMThroughput.Add(float64(r.DRAMThroughput), ns)
	m.PCIeSent.Add(float64(r.PCIeSent), ns)
	m.PCIeReceived.Add(float64(r.PCIeReceived), ns)
	m.NVLinkSent.Add(float64(r.NVLinkSent), ns)
	m.NVLinkReceived.Add(float64(r.NVLinkReceived), ns)
	m.SMClock.Add(float64(r.SMClock), 1)
	m.Watts.Add(float64(r.Watts), 1)
	if r.SMClock < 0 {
		return // a GPU that does not tell its clock does not tell the reasons either
	}
	for i, reason := range naming.Throttles {
		m.Throttled[i].Add(float64(min(r.Throttle&reason.Bits, 1)), 1)
	}
}
