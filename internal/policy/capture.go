package policy

import (
	"math"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A Capture follows whether one process's GPU work is being captured. It goes by the events alone, so a
// replay agrees with the live run. In the zero value, capture is on. Correlation ids are widened to 64 bits.
type Capture struct {
	Rhythm

	paused, gpuOff bool
	reason         offReason // why capture last went off
	offSince       int64
	wasOff         bool
	// Work whose launch was not seen, and whose correlation id is at most this, was launched while capture was off.
	offUntil uint64

	offTime, pausedTime int64

	estimator estimator
}

// An offReason says why GPU work is not being captured.
type offReason uint8

const (
	offForPause offReason = iota
	offForBudget
	offForMemory // the core has stopped CUPTI's memory from growing
)

// untilNextCall is the value of offUntil until a call has been seen again.
const untilNextCall = math.MaxInt64

// Off reports whether calls and their work are being left out, for any reason.
func (c *Capture) Off() bool { return c.paused || c.gpuOff }

// Paused reports whether the process is paused, which leaves its ranges out too.
func (c *Capture) Paused() bool { return c.paused }

// GPUOff reports whether the process has said that it has turned CUPTI's records off.
func (c *Capture) GPUOff() bool { return c.gpuOff }

// OffTime returns the total length of the finished times without capture, and the part that was a pause.
func (c *Capture) OffTime() (total, paused int64) { return c.offTime, c.pausedTime }

// Switch takes a switch that happens at the given time, and reports whether it changed [Capture.Off].
func (c *Capture) Switch(e *event.Switch, now int64) bool {
	wasOff := c.Off()
	if e.GPU {
		c.gpuOff = !e.On
	} else {
		c.paused = !e.On
	}
	switch {
	case c.Off() == wasOff:
		return false
	case wasOff:
		c.countOffTime(now)
		c.cameOn(now)
	default:
		c.reason = offForBudget
		if c.paused {
			c.reason = offForPause
		}
		c.offSince, c.offUntil, c.wasOff = now, untilNextCall, true
	}
	return true
}

// StoppedForMemory must be called when the core counts launches that it did not time, to limit CUPTI's
// memory. A Switch event does not say why capture went off, so until then it is taken to be the budget's.
func (c *Capture) StoppedForMemory() {
	if c.reason == offForBudget && c.gpuOff {
		c.reason = offForMemory
	}
}

func (c *Capture) countOffTime(now int64) {
	length := now - c.offSince
	c.offTime += length
	if c.reason == offForPause {
		c.pausedTime += length
	}
	c.estimator.skip(length, c.reason == offForBudget)
}

// Called takes each call that is made while capture is on.
func (c *Capture) Called(correlation uint64, at int64) {
	// Calls on other threads may have begun just before capture did, and still have later ids.
	const concurrent = 1024
	if c.offUntil == untilNextCall {
		c.offUntil = correlation + concurrent
	}
	c.estimator.call(correlation, at)
}

// Ran takes each piece of work that is kept, with the time of its launch.
func (c *Capture) Ran(launched, duration int64) { c.estimator.ran(launched, duration) }

// CalledWhileOff reports whether a call that was not seen was made while capture was off.
func (c *Capture) CalledWhileOff(correlation uint64) bool {
	return c.wasOff && int64(correlation) <= int64(c.offUntil)
}

// StartedWhileOff reports whether work that has no call started in the latest time without capture.
func (c *Capture) StartedWhileOff(start int64) bool {
	return c.wasOff && start >= c.offSince && (c.Off() || start < c.onSince)
}

// Finish ends the process at the given time, and adds the estimate of its work to a run's total.
func (c *Capture) Finish(now int64, total *model.Estimate) {
	if c.Off() {
		c.countOffTime(now)
	}
	c.estimator.addTo(total)
}
