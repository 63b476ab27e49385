package cupti

import (
	"time"

	"github.com/gpuspan/gpuspan/internal/capture/core"
)

// Now returns the current time on the clock that events use, in nanoseconds of CLOCK_MONOTONIC.
func Now() int64 { return core.ReadClocks(false).Time }

// A wallClock notices when the system's date is set. A gradual correction, as by NTP, moves the
// monotonic clock too, so it leaves the offset between the two clocks unchanged.
type wallClock struct{ offset int64 }

// check delivers a Clock event at its first call, and whenever the offset has since jumped by more than
// a millisecond. It reads the date between two monotonic readings, and tries again if those lie far apart.
func (c *wallClock) check(handle func(Event)) {
	const precision, step = 20 * time.Microsecond, time.Millisecond
	for range 10 {
		before, date, after := Now(), time.Now().UnixNano(), Now()
		if time.Duration(after-before) > precision && c.offset != 0 {
			continue
		}
		offset := date - after
		if time.Duration(offset-c.offset).Abs() > step {
			c.offset = offset
			handle(&Clock{Header: Header{Time: after}, Unix: date})
		}
		if time.Duration(after-before) <= precision {
			return
		}
	}
}
