package model

import "github.com/gpuspan/gpuspan/cupti/event"

// A Call is a call into the CUDA driver. It is a [Launch], a [Stall], or both, as a copy that blocks is.
type Call struct {
	ID         SpanID
	Time       int64
	Returned   int64        // 0 while the call lasts
	Thread     *Thread      // nil if the call was not seen; Time is then when its work began
	Stack      *event.Stack // nil if none was taken
	Op         event.Op
	ByChance   bool // as in [event.Call]
	Inferred   bool // the range that it is in is a guess
	Unfinished bool // its return was not seen
}

// A Launch is a call that gives the GPU work, with the work that was reported for it.
type Launch struct {
	Call
	Work []Work

	Outcome Outcome // not 0 if some of the work will never be timed
	Stream  uint32  // as in [event.Call]; see StreamID
	Name    string  // of the work that has an Outcome

	KernelParamSizes []uint32 // of a single kernel; see ParamSizes

	// Forward is set for a launch of a backward pass whose forward call is known. It is the name of that
	// call's operator. Stack is then that call's stack too.
	Forward string

	Collective *Collective // that the kernel carries out, if it is NCCL's; see CollectiveOf
	Replay     uint64      // which launch of its graph this is, from 1; 0 if that is unknown, or the process has no NCCL
}

// StackOf returns the code behind w, which is among l.Work. For a graph's node, that is the code that captured it.
// It returns nil if that code is unknown.
func (l *Launch) StackOf(w *Work) *event.Stack {
	if w.Node != nil && w.Node.Stack != nil {
		return w.Node.Stack
	}
	return l.Stack
}

// WorkID returns the id of l.Work[i].
func (l *Launch) WorkID(i int) SpanID { return l.ID.Derive(uint64(i)) }

// ParamSizes returns the sizes of the parameters of a kernel among l.Work, or nil if they are unknown.
func (l *Launch) ParamSizes(w *Work) []uint32 {
	if w.Node != nil {
		return w.Node.ParamSizes
	}
	return l.KernelParamSizes
}

// StreamID returns CUPTI's number for the stream that l was launched on, and whether that is known.
func (l *Launch) StreamID() (uint32, bool) {
	return l.Stream, l.Stream != 0 && l.Stream < event.NoStream
}

// An Outcome is what is known of a launch whose work will never be timed.
type Outcome uint8

// The outcomes.
const (
	Finished Outcome = iota + 1 // a wait for the work has returned
	Unknown                     // nothing shows whether the work finished
	Suspect                     // unknown, and the oldest such launch on its stream, so it may have hung or faulted
)

// A Stall is a call that held its thread up, because it waited for the GPU, allocated memory or loaded code.
type Stall struct {
	Call
	Kind   StallKind
	Launch *Launch // the same call, if it also launched work
}

// Duration returns how long the thread was held up.
func (s *Stall) Duration() int64 { return s.Returned - s.Time }

// A StallKind is a way in which a call holds its thread up.
type StallKind uint8

// The kinds of [Stall]: first the waits, then allocations, then the loads.
const (
	StreamSync StallKind = iota + 1
	EventSync
	DeviceSync
	BlockingCopy
	BlockingFree
	Allocation // of device or pinned memory
	ModuleLoad
	JIT
)

var stallNames = [...]string{
	StreamSync: "stream sync", EventSync: "event sync", DeviceSync: "device sync", BlockingCopy: "blocking copy",
	BlockingFree: "blocking free", Allocation: "allocation", ModuleLoad: "module load", JIT: "jit",
}

func (k StallKind) String() string { return stallNames[k] }

// Waits reports whether the thread was waiting for the GPU.
func (k StallKind) Waits() bool { return k != 0 && k <= BlockingFree }

// Loads reports whether the thread was loading or compiling code.
func (k StallKind) Loads() bool { return k >= ModuleLoad }

// Group returns the word that outputs use for k and the kinds like it: "sync", "alloc" or "compile".
func (k StallKind) Group() string {
	switch {
	case k.Waits():
		return "sync"
	case k.Loads():
		return "compile"
	}
	return "alloc"
}
