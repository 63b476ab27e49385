package supervise

import (
	"time"

	"golang.org/x/sys/unix"
)

// A watch tells a pipeline that has stalled from one that is slow. It counts ticks, and not time,
// so that a job that was suspended is not taken to have stalled.
//
// A throttled process may not get round to reporting its progress, and some steps have none to
// report until they end. So using the CPU counts too, up to a bound that ends an endless loop.
type watch struct {
	tick   time.Duration
	cpu    time.Duration // that the pipeline has used so far
	silent time.Duration // since it last reported progress
	idle   time.Duration // since it last did that, or was seen to work
}

func (w *watch) progressed() { w.silent, w.idle = 0, 0 }

// ticked is given the CPU time that the pipeline has used so far.
func (w *watch) ticked(cpu time.Duration) {
	const busyTick, longestSilence = time.Millisecond, time.Minute
	w.silent, w.idle = w.silent+w.tick, w.idle+w.tick
	if cpu-w.cpu >= busyTick && w.silent < longestSilence {
		w.idle = 0
	}
	w.cpu = cpu
}

// cpuTime returns what a process has used, or 0 if that cannot be read.
func cpuTime(pid int) time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &used) // the id that clock_getcpuclockid gives
	return time.Duration(used.Nano())
}
