// Package job has the two events that frame a run. With package cupti's, they make up the
// stream from which everything else is computed.
package job

import "github.com/gpuspan/gpuspan/cupti"

// Start comes before any process's events.
type Start struct {
	cupti.Header
	Seed       [2]uint64 // random; every trace and span id derives from it
	PID        int       // of the command
	Executable string    // the command's file name
	Program    string    // the script that it runs, or else Executable
	Resource   []Attribute
}

// Attribute is a resource attribute. ServiceName is always among a job's.
type Attribute struct{ Key, Value string }

// ServiceName is the key of the service's name.
const ServiceName = "service.name"

// End is the last event.
type End struct {
	cupti.Header
	Exit Exit
}

// Exit is how the command ended.
type Exit struct {
	Known  bool
	Code   int // 128 + Signal if it was killed, as in a shell
	Signal int
}
