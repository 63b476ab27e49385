package pm

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	// A sample that is longer than this, or that ends further from the present, has no valid times.
	// The first one after a start is such a sample.
	longestSample, oldestSample = 8 * int64(Interval), int64(time.Minute)
	// maxJitter is how far apart CUPTI may put one instant, when it converts the GPU's times anew for each batch.
	maxJitter = int64(Interval / 10)
)

// sampleOf takes percentages. The result is false if one of them is not a measurement.
func sampleOf(sm, tensor, dram, issue float64) (event.CounterSample, bool) {
	thousandths := func(percent float64) uint32 { return uint32(math.Round(min(percent, 100) * 10)) }
	valid := min(sm, tensor, dram, issue) >= 0 && max(sm, tensor, dram, issue) < 200 // false for NaN
	return event.CounterSample{
		SMActive: thousandths(sm), TensorActive: thousandths(tensor), DRAMThroughput: thousandths(dram), SMIssue: thousandths(math.Ceil(issue*10) / 10),
	}, valid
}

// A sampleClock moves samples from CUPTI's clock, which is the date, to the events' clock.
type sampleClock struct {
	offset int64 // the date minus the events' time
	end    int64 // of the latest sample
}

// set compares the two clocks, by the tightest of a few readings. The date may be set at any time.
func (c *sampleClock) set(now, date func() int64) {
	tightest := int64(math.MaxInt64)
	for range 3 {
		before, d, after := now(), date(), now()
		if after-before < tightest {
			tightest, c.offset = after-before, d-before-(after-before)/2
		}
	}
}

// place sets a sample's times, so that samples never overlap. It returns false if the sample has no valid times.
func (c *sampleClock) place(s *event.CounterSample, start, end, now int64) bool {
	s.Start, s.End = start-c.offset, end-c.offset
	if s.End < now-oldestSample || s.End > now+longestSample || s.Start < s.End-longestSample || s.Start < c.end-maxJitter {
		return false
	}
	if s.Start < c.end+maxJitter {
		s.Start = c.end
	}
	if s.End <= s.Start {
		return false
	}
	c.end = s.End
	return true
}
