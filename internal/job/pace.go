package job

import "github.com/gpuspan/gpuspan/cupti/event"

// Stop reports that a process was found stopped, as by SIGSTOP or a debugger, or running again. If its
// Process is 0, the whole job was suspended or continued, as by Ctrl-Z and fg.
type Stop struct {
	event.Header
	Stopped bool
}

// Pace says what the watchdog has learnt of a process. Each part of a rotated recording begins with one
// for every watched process, since the steps that showed its pace may be deleted. Its Time is that of the
// process's latest progress.
type Pace struct {
	event.Header
	Step     int64           // the duration of a usual step, or 0 if there has been no step
	Survived int64           // the longest hang from which the process has come back
	Ranges   []RepeatedRange // in the order of their patterns
}

// A RepeatedRange is an outermost range that a process has had several times.
type RepeatedRange struct {
	Pattern string
	Usual   int64 // its usual duration
}

// Saved says that the flight recorder has saved its ring for the trouble that a span reports. It comes directly before
// the event that finishes that span, so that a replay names the file too.
type Saved struct {
	event.Header
	Span uint64
	Path string
}
