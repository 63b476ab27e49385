// Package job has the events that frame a run. With package cupti's, they make up the
// stream from which everything else is computed.
package job

import (
	"syscall"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// Start comes before any process's events.
type Start struct {
	event.Header
	Seed       [2]uint64 // random; every trace and span id derives from it
	PID        int       // of the command
	Executable string    // the command's file name
	Program    string    // the script that it runs, or else Executable
	Resource   []Attribute
	Variables  []string          // as in a [event.ProcessStart]
	Caller     event.SpanContext // the span that the run is part of, if any; its Parent is not set
}

// Attribute is a resource attribute. ServiceName is always among a job's.
type Attribute struct{ Key, Value string }

// ServiceName is the key of the service's name.
const ServiceName = "service.name"

// End is the last event.
type End struct {
	event.Header
	Exit Exit
}

// Break stands for events that a recording lacks. It is never in one.
type Break struct{ event.Header }

// Exit is how the command ended.
type Exit struct {
	Stopped bool // tracing ended in good order, and the program went on
	Known   bool // the rest is
	Code    int  // 128 + Signal if it was killed, as in a shell
	Signal  int
}

// ExitOf reads the status of a process that has ended.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Known: true, Code: 128 + int(status.Signal()), Signal: int(status.Signal())}
	}
	return Exit{Known: true, Code: status.ExitStatus()}
}
