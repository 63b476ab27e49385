package shm

// An Instant is one moment on two clocks.
type Instant struct {
	Stamp uint64 // as the core stamps its records
	Time  int64  // nanoseconds of CLOCK_MONOTONIC
}

// A timeline converts a process's stamps to CLOCK_MONOTONIC, which NTP keeps speeding up and
// slowing down. It joins successive readings of both clocks by straight lines.
type timeline struct {
	from, to      Instant
	slope, before float64 // nanoseconds per tick after and before from
}

// extend adds a reading of both clocks. It ignores one in which either clock has not advanced.
func (l *timeline) extend(to Instant) {
	if to.Stamp <= l.to.Stamp || to.Time <= l.to.Time {
		return
	}
	l.from, l.to = l.to, to
	l.before, l.slope = l.slope, float64(to.Time-l.from.Time)/float64(to.Stamp-l.from.Stamp)
	if l.before == 0 {
		l.before = l.slope
	}
}

// time converts a stamp to nanoseconds of CLOCK_MONOTONIC.
func (l *timeline) time(stamp uint64) int64 {
	ticks := int64(stamp - l.from.Stamp)
	if ticks < 0 {
		return l.from.Time + int64(float64(ticks)*l.before)
	}
	return l.from.Time + int64(float64(ticks)*l.slope)
}
