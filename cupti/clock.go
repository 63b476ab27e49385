package cupti

import (
	"time"

	"github.com/gpuspan/gpuspan/internal/capture/core"
)

// Now returns the current time on the clock that events use.
func Now() int64 { return core.ReadClocks(false).Time }

// calendar notices when the date is set. Gradual corrections move both clocks alike.
type calendar struct{ offset int64 }

func (c *calendar) check(handle func(Event)) {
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
