package recording

import (
	"math"

	"github.com/gpuspan/gpuspan/cupti/event"
)

func (c *coder) deviceReading(e *event.Reading) {
	c.text(&e.UUID)
	c.time(&e.Since, e.Time)
	if c.reading {
		e.MemoryReserved = 0
	}
	for _, n := range []*int64{
		&e.MemoryUsed, &e.MemoryTotal, &e.SMClock, &e.MaxSMClock, &e.MemoryClock, &e.DRAMPeak,
		&e.PCIeSent, &e.PCIeReceived, &e.NVLinkSent, &e.NVLinkReceived,
	} {
		delta(c, n, 0)
	}
	for _, f := range []*float32{
		&e.Utilization, &e.Watts, &e.PowerLimit, &e.Celsius, &e.SMActive, &e.Occupancy, &e.TensorActive, &e.DRAMThroughput,
	} {
		*f = math.Float32frombits(uint32(c.code(uint64(math.Float32bits(*f)))))
	}
	number(c, &e.Throttle)
	number(c, &e.Others)
	list(c, &e.Users, func(c *coder, u *event.User) {
		number(c, &u.Process)
		number(c, &u.PID)
		delta(c, &u.Memory, 0)
	})
}

func (c *coder) counters(e *event.Counters) {
	c.text(&e.UUID)
	end, length := e.Time, int64(0)
	list(c, &e.Samples, func(c *coder, s *event.CounterSample) {
		c.time(&s.Start, end)
		c.time(&s.End, s.Start+length)
		end, length = s.End, s.End-s.Start
		number(c, &s.SMActive)
		number(c, &s.TensorActive)
		number(c, &s.DRAMThroughput)
		number(c, &s.SMIssue)
	})
}
