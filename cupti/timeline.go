package cupti

import "time"

type clockPair struct {
	stamp uint64
	time  int64
}

// A timeline converts a process's stamps to CLOCK_MONOTONIC, which NTP keeps speeding up and
// slowing down. It joins successive readings of both clocks by straight lines.
type timeline struct {
	from, to      clockPair
	slope, before float64 // nanoseconds per tick after and before from
}

func (l *timeline) extend(to clockPair) {
	if to.stamp <= l.to.stamp || to.time <= l.to.time {
		return
	}
	l.from, l.to = l.to, to
	l.before, l.slope = l.slope, float64(to.time-l.from.time)/float64(to.stamp-l.from.stamp)
	if l.before == 0 {
		l.before = l.slope
	}
}

func (l *timeline) time(stamp uint64) int64 {
	ticks := int64(stamp - l.from.stamp)
	if ticks < 0 {
		return l.from.time + int64(float64(ticks)*l.before)
	}
	return l.from.time + int64(float64(ticks)*l.slope)
}

// Now returns the current time on the clock that events use.
func Now() int64 { return readClocks(false).time }

// calendar notices when the date is set. Gradual corrections move both clocks alike.
type calendar struct{ offset int64 }

func (c *calendar) check(handle func(Event)) {
	const precision, step = 20 * time.Microsecond, time.Millisecond
	for range 10 {
		before, date, after := Now(), time.Now().UnixNano(), Now()
		if time.Duration(after-before) > precision && c.offset != 0 {
			continue
		}
		if offset := date - after; time.Duration(offset-c.offset).Abs() > step {
			c.offset = offset
			handle(&Clock{Header{Time: after}, date})
		}
		if time.Duration(after-before) <= precision {
			return
		}
	}
}
