package model

import (
	"iter"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// An Activity is what a running process is in the middle of.
type Activity struct {
	Process *Process
	Paused  bool
	UsesGPU bool // the process has used CUDA
	GPUOff  bool // it has turned CUPTI's records off

	Ranges   iter.Seq[Ongoing] // the open ranges, from the oldest
	Calls    iter.Seq[Ongoing] // the driver call that each thread is in, in any order
	Launches iter.Seq[Ongoing] // the launches that are not known to have finished, from the oldest
	// Away has each thread that was sampled since it last left CUDA, with its latest sample, in any order.
	Away iter.Seq2[Ongoing, *event.Sample]
}

// Ongoing is a range, a call, a launch or an absence from CUDA that has not been seen to end.
type Ongoing struct {
	Thread *Thread
	Name   string
	Range  string // the innermost range around a launch, if any
	Since  int64
	Stack  *event.Stack // nil if none was taken
}
