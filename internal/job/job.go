// Package job describes a run: the program's name, its resource attributes, each process's rank, and how
// the command ended.
//
// It declares the events that carry this description, and those that a recording adds. Together with the
// events of package event, they make up the stream from which everything else is computed.
package job

import (
	"syscall"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// Start describes the run. It comes before the events of any process.
type Start struct {
	event.Header
	Seed       [2]uint64 // random; every trace and span id derives from it
	PID        int       // the command's pid
	Executable string    // the command's file name
	Program    string    // the script that the command runs, or else Executable
	Resource   []Attribute
	Variables  []string          // the command's launcher variables, as in [event.ProcessStart]
	Caller     event.SpanContext // the span that the run is part of, if any; its Parent is not set
	HangAfter  int64             // how long a process may make no progress; 0 to go by its steps
}

// Attribute is an OpenTelemetry resource attribute. A job always has one with the key ServiceName.
type Attribute struct{ Key, Value string }

// ServiceName is the key of the service's name.
const ServiceName = "service.name"

// End is the last event.
type End struct {
	event.Header
	Exit Exit
}

// Break marks a place where a recording lacks events. The reader adds it to the stream, and it is never written.
type Break struct{ event.Header }

// Exit is how the command ended.
type Exit struct {
	Stopped bool // tracing ended in good order, and the program went on
	Known   bool // Code and Signal are known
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
