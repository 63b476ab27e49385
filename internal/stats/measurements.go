package stats

import (
	"math"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A Series is something of a GPU that timelines show over time.
type Series struct {
	Name  string
	Group *SeriesGroup
}

// A SeriesGroup is some series that belong on one chart.
type SeriesGroup struct {
	Name, Unit string
	Rank       int // the most telling has the lowest
}

var (
	counterGroup     = &SeriesGroup{"Hardware counters", "%", 0}
	useGroup         = &SeriesGroup{"Use, by NVML", "%", 1}
	linkGroup        = &SeriesGroup{"Links", "GB/s", 2}
	clockGroup       = &SeriesGroup{"Clocks", "MHz", 3}
	powerGroup       = &SeriesGroup{"Power", "W", 4}
	temperatureGroup = &SeriesGroup{"Temperature", "°C", 5}
)

// A Measurement is a value of a series. It is the mean from Start to End or, if those are equal, the value from then on.
type Measurement struct {
	Series     Series
	Start, End int64
	Value      float64
}

// EachMeasurement passes on the known values of an [event.Reading] or an [event.Counters].
func EachMeasurement(ev event.Event, each func(uuid string, m Measurement)) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Counters:
		for i := range e.Samples {
			s := &e.Samples[i]
			value := func(name string, thousandths uint32) {
				each(e.UUID, Measurement{Series{name, counterGroup}, s.Start, s.End, float64(thousandths) / 10})
			}
			value("SMs active", s.SMActive)
			value("tensor cores", s.TensorActive)
			value("DRAM throughput", s.DRAMThroughput)
			value("instruction issue", s.SMIssue)
		}
	case *event.Reading:
		eachOfReading(e, each)
	}
}

func eachOfReading(e *event.Reading, each func(uuid string, m Measurement)) {
	value := func(s Series, since int64, value float64) {
		if value >= 0 && value < 1e18 {
			each(e.UUID, Measurement{s, since, e.Time, math.Round(value*100) / 100})
		}
	}
	share := func(name string, share float32) {
		value(Series{"mean " + name, useGroup}, e.Since, 100*float64(share))
	}
	share("SMs active", e.SMActive)
	share("tensor cores", e.TensorActive)
	share("DRAM throughput", e.DRAMThroughput)
	share("occupancy", e.Occupancy)
	traffic := func(name string, bytes int64) { value(Series{name, linkGroup}, e.Since, float64(bytes)/1e9) }
	traffic("PCIe sent", e.PCIeSent)
	traffic("PCIe received", e.PCIeReceived)
	traffic("NVLink sent", e.NVLinkSent)
	traffic("NVLink received", e.NVLinkReceived)
	value(Series{"SM clock", clockGroup}, e.Time, float64(e.SMClock))
	value(Series{"memory clock", clockGroup}, e.Time, float64(e.MemoryClock))
	value(Series{"power", powerGroup}, e.Time, float64(e.Watts))
	value(Series{"power limit", powerGroup}, e.Time, float64(e.PowerLimit))
	value(Series{"temperature", temperatureGroup}, e.Time, float64(e.Celsius))
}
