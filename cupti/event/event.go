package event

// An Event is a pointer to one of this package's types that embed [Header]. More may be added.
//
// Events are reused: one is valid until the function that received it returns. Its strings are
// valid UTF-8 and may be kept.
type Event interface {
	Head() *Header
}

// Header says where and when an event happened.
type Header struct {
	Process uint32 // numbered from 1 by the Listener, anew after a fork or exec; 0 for none
	Thread  uint32 // the kernel's thread id; 0 for none
	Time    int64  // nanoseconds of CLOCK_MONOTONIC, like every time here
}

// Head returns h.
func (h *Header) Head() *Header { return h }

// Clock relates event times to the calendar. One comes first, and another if the date is reset.
type Clock struct {
	Header
	Unix int64 // Time as nanoseconds since 1970
}

// ProcessStart is a process's first event. It marks its first use of NVTX or CUDA.
type ProcessStart struct {
	Header
	PID        int
	Executable string
	// Variables has NAME=value for those of its variables that launchers such as torchrun, MPI and
	// Slurm set, to give it a rank and a job.
	Variables []string
}

// ProcessEnd is a process's last event.
type ProcessEnd struct {
	Header
}

// Detach precedes the ProcessEnd of a process that is still running.
type Detach struct {
	Header
}

// ThreadStart is a thread's first event. An earlier thread may have had the same id.
type ThreadStart struct {
	Header
	Name string // the system's name for it
}

// ThreadEnd is the last event of a thread that exits before its process.
type ThreadEnd struct {
	Header
}

// Annotation is what the program said of a range or mark.
type Annotation struct {
	Message   string
	Domain    string // empty for the default domain
	Payload   Payload
	Fields    string // its payloads that have a schema, as a JSON object; empty if there are none
	Category  uint32 // 0 for none
	Color     uint32 // ARGB, if HasColor
	HasColor  bool
	Truncated bool // some of the message or of the payloads was left out
}

// Payload is a number attached to a range or mark. 32-bit values are widened.
type Payload struct {
	Bits uint64 // a uint64, an int64 or the bits of a float64
	Type PayloadType
}

// PayloadType says how to read a [Payload].
type PayloadType uint8

// The types of [Payload].
const (
	PayloadNone PayloadType = iota
	PayloadUint
	PayloadInt
	PayloadFloat
)

// SpanContext holds the ids that package nvtx gave a range. It is zero for other ranges.
type SpanContext struct {
	TraceID        [16]byte
	SpanID, Parent [8]byte // Parent is zero for a root
	Sampled        bool
	State          string // W3C tracestate
}

// Push opens a range on the stack that its thread has for its domain.
type Push struct {
	Header
	Annotation
	Depth   int // from 0; a forked child goes on from its parent's depth
	Context SpanContext
}

// Pop closes the pushed range at Depth.
type Pop struct {
	Header
	Domain string
	Depth  int
	Fields string // more of the range's [Annotation.Fields]
	Lost   bool   // the real pop was lost and came later; so were those of all deeper ranges

	Message   string // if not empty, it replaces the range's [Annotation.Message]
	Truncated bool   // some of Message or Fields was left out
}

// RangeStart opens a range that any thread may end.
type RangeStart struct {
	Header
	Annotation
	ID      uint64
	Context SpanContext
	Roams   bool // a goroutine started it, so what its thread does next may be another's doing
}

// RangeEnd closes a started range. The program may pass any ID, and may repeat it.
type RangeEnd struct {
	Header
	ID     uint64
	Fields string // more of the range's [Annotation.Fields]

	Message   string // if not empty, it replaces the range's [Annotation.Message]
	Truncated bool   // some of Message or Fields was left out
}

// Deferred is a range or a mark that the program submitted afterwards, with times of its own.
// Its header tells when it was submitted.
type Deferred struct {
	Header
	Annotation
	Start, End int64 // equal for a mark
	Mark       bool
}

// DomainEnd reports that a domain was destroyed, which ends its ranges on every thread.
type DomainEnd struct {
	Header
	Domain string
}

// Mark is an instant that the program annotated.
type Mark struct {
	Header
	Annotation
}

// Name reports that the program named something. It may come before or after the thing's use.
type Name struct {
	Header
	Of     Named
	ID     uint64
	Domain string // of a category
	Text   string
}

// Named is the kind of thing that a [Name] is for.
type Named uint8

// What can be named, and what the ID is then.
const (
	NamedThread   Named = iota + 1 // the thread id
	NamedCategory                  // the category
	NamedDevice                    // the device index
	NamedStream                    // [Work.Context]<<32 | [Work.Stream]
)

// Watermark reports progress. A thread that was interrupted while writing may still add one
// event from before Time, but nothing already delivered depends on it.
type Watermark struct {
	Header
	GPU int64 // all Work of the calls that returned before this time has been delivered
}

// Switch reports that capture was turned off or on. A process starts with all of it on.
type Switch struct {
	Header
	GPU bool // it is about calls and GPU work alone; otherwise it is a pause or its end
	On  bool
}

// Gap reports that its thread lost events since its previous one.
type Gap struct {
	Header
	LostEnd bool // a RangeEnd was among them
}

// Loss counts what was not captured, since the process's previous Loss with that reason.
type Loss struct {
	Header
	Reason LossReason
	Count  uint64
}

// LossReason says what was lost and why.
type LossReason uint8

// The reasons for a [Loss]. The first four mean that the buffer was full.
const (
	LostRanges       LossReason = iota + 1
	LostMarks                   // marks
	LostWork                    // kernels, copies and memsets
	LostDetail                  // range ends, calls, returns, graph nodes and names
	LostStrings                 // names that did not fit their table
	LostInCUPTI                 // work that CUPTI dropped
	LostCorrupted               // stretches of the buffer that the program overwrote
	LostUnsupported             // NVTX events that gpuspan cannot show, such as the samples of counters
	LostBehindKernel            // kernels that were not timed, to bound CUPTI's memory while an earlier one ran on
)

// Notice is something that the user should be told, such as why GPU work is not being traced.
type Notice struct {
	Header
	Text    string
	Warning bool
}
