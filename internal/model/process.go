package model

import (
	"fmt"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
)

// A Process is a traced program image, or the run's command.
type Process struct {
	Job         *job.Start
	PID         int
	Start       int64  // when it first used NVTX or CUDA; not set for the command
	End         int64  // when it ended, or its events did; 0 until then, and for the command
	Executable  string // the file's name, without its folder
	Place       job.Place
	Exit        job.Exit
	Ledger      ledger.Ledger // the counts up to the making of traces
	Untraced    int64         // the time for which GPU work was not captured; for the command, the longest of any process
	Paused      int64         // the part of that time that was a pause; for the command, the longest of any process
	Estimate    Estimate      // set for the command only, and covers the whole run
	Suspects    []*Pending    // set for the command only, and covers the whole run
	Epoch       *int64        // the run's latest difference between the calendar and event times
	GPUs        *GPUs         // what has been measured of the run's GPUs so far
	UsedDevices uint64        // has a bit for each of the first 64 devices that has run its work
	// LastSample says where the thread that last used CUDA went then. It is set when the process ends, if there is one.
	LastSample event.Sample
	// Communicators lists those that the process has made or used so far, in that order.
	Communicators []*Communicator
	// These two are of the process itself. Those of the command cover the whole run.
	Accounts    []*Account
	OutOfMemory []*OutOfMemory // set once it is known that a failed allocation was fatal; from the earliest
	Names
}

// Date turns a time of p's into nanoseconds since 1970.
func (p *Process) Date(at int64) int64 { return at + *p.Epoch }

// String names p for a person.
func (p *Process) String() string {
	if p.Place.Ranked {
		return fmt.Sprintf("rank %d", p.Place.Rank)
	}
	return fmt.Sprintf("%s (pid %d)", p.Job.ProgramOf(p.Executable), p.PID)
}

// A Thread is a thread of a traced process.
type Thread struct {
	ID       uint32
	Name     string
	Compiler bool // the thread has run a compiler's passes
}

// An Estimate covers all of a run's GPU work, though a budget let only some of it be captured.
type Estimate struct {
	Skipped int64 // the longest time for which the budget kept a process's capture off
	Ops     uint64
	Time    int64
}

// A Pending is a launch that is not known to have finished.
type Pending struct {
	Name    string
	Range   string // the innermost range at the launch, if any
	Process string
	Stack   *event.Stack // of the launch; nil if none was taken
	Later   uint64       // the number of later launches on its stream, whose outcome is unknown too
	Age     int64
}
