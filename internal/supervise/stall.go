package supervise

import (
	"time"

	"golang.org/x/sys/unix"
)

// A stallDetector distinguishes a pipeline that has stalled from one that is slow. It counts ticks instead
// of reading the clock, so that a job that was suspended is not taken to have stalled.
//
// A throttled process may be late in reporting its progress, and some steps have none to report until
// they end. So using the CPU counts as progress too, but only for a minute, which ends an endless loop.
type stallDetector struct {
	tick   time.Duration
	cpu    time.Duration // the CPU time that the pipeline has used so far
	silent time.Duration // the time since the pipeline last reported progress
	idle   time.Duration // the time since it last reported progress or used the CPU
}

func (w *stallDetector) progressed() { w.silent, w.idle = 0, 0 }

// ticked notes that a tick has passed, given the CPU time that the pipeline has used so far.
func (w *stallDetector) ticked(cpu time.Duration) {
	const busyTick, longestSilence = time.Millisecond, time.Minute
	w.silent, w.idle = w.silent+w.tick, w.idle+w.tick
	if cpu-w.cpu >= busyTick && w.silent < longestSilence {
		w.idle = 0
	}
	w.cpu = cpu
}

// cpuTime returns the CPU time that a process has used, or 0 if that cannot be read.
func cpuTime(pid int) time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &used) // the id that clock_getcpuclockid gives
	return time.Duration(used.Nano())
}
