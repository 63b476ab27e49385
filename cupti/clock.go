package cupti

// #include "clock.h"
import "C"

const envClock = C.GS_ENV_CLOCK

// clockOffset returns that of this process's time namespace, in nanoseconds.
func clockOffset() int64 {
	var offset C.int64_t
	C.gs_read_clock_offset(&offset)
	return int64(offset)
}
