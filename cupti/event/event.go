package event

// An Event is a pointer to one of this package's types that embed [Header]. More may be added.
//
// Events are reused, so an Event is valid only until the function that received it returns. Its
// strings are valid UTF-8 and may be kept.
type Event interface {
	Head() *Header
}

// Header says where and when an event happened.
type Header struct {
	Process uint32 // the Listener numbers processes from 1, and a fork or an exec gets a new number; 0 for none
	Thread  uint32 // the kernel's thread id; 0 for none
	Time    int64  // nanoseconds of CLOCK_MONOTONIC, like every time here
}

// Head returns h.
func (h *Header) Head() *Header { return h }

// Clock relates event times to the date. It is the first event, and comes again whenever the system's date is set.
type Clock struct {
	Header
	Unix int64 // Time as nanoseconds since 1970
}

// ProcessStart is a process's first event. It marks its first use of NVTX or CUDA.
type ProcessStart struct {
	Header
	PID        int
	Executable string
	// Variables holds, as NAME=value, the process's environment variables that give it a rank and a job id.
	// Launchers such as torchrun, MPI and Slurm set them.
	Variables []string
}

// ProcessEnd is a process's last event.
type ProcessEnd struct {
	Header
}

// Detach reports that tracing stopped while the process was still running. The process's ProcessEnd follows it.
type Detach struct {
	Header
}

// ThreadStart is a thread's first event. An earlier thread may have had the same id.
type ThreadStart struct {
	Header
	Name string // the name that the kernel has for the thread
}

// ThreadEnd is the last event of a thread that exits before its process.
type ThreadEnd struct {
	Header
}

// Annotation holds the attributes that the program gave a range or a mark.
type Annotation struct {
	Message   string
	Domain    string // empty for the default domain
	Payload   Payload
	Fields    string // the payloads that have a schema, as a JSON object; empty if there are none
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
	Depth   int // 0 for an outermost range; a forked child continues from its parent's depth
	Context SpanContext
	Stack   *Stack // nil unless all stacks are taken
}

// Pop closes the pushed range at Depth.
type Pop struct {
	Header
	Domain string
	Depth  int
	Fields string // payloads given at the range's end, in the form of [Annotation.Fields]
	Lost   bool   // the real pop was lost, and happened after Time; the pops of all deeper ranges were lost too

	Message   string // if not empty, it replaces the range's [Annotation.Message]
	Truncated bool   // some of Message or Fields was left out
}

// RangeStart opens a range that any thread may end.
type RangeStart struct {
	Header
	Annotation
	ID      uint64
	Context SpanContext
	Roams   bool   // a goroutine started the range, so its thread's next events may come from another goroutine
	Stack   *Stack // nil unless all stacks are taken
}

// RangeEnd closes a started range. The program may pass any ID, and may repeat it.
type RangeEnd struct {
	Header
	ID     uint64
	Fields string // payloads given at the range's end, in the form of [Annotation.Fields]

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
	Stack *Stack // nil unless all stacks are taken
}

// Name reports that the program named a thread, a category, a device or a stream. It may come
// before or after the events that refer to that thing.
type Name struct {
	Header
	Of     Named
	ID     uint64
	Domain string // the category's domain, for NamedCategory
	Text   string
}

// Named is the kind of thing that a [Name] is for.
type Named uint8

// These are the kinds of thing that can be named. Each comment says what [Name.ID] holds for that kind.
const (
	NamedThread   Named = iota + 1 // the thread id
	NamedCategory                  // the category
	NamedDevice                    // the device index
	NamedStream                    // [Work.Context]<<32 | [Work.Stream]
)

// Watermark reports that the process's events before Time have been delivered. A thread that was
// interrupted while writing may still add one earlier event, but nothing already delivered depends on it.
type Watermark struct {
	Header
	GPU int64 // all Work of the calls that returned before this time has been delivered
}

// Switch reports that capture was turned off or on. When a process starts, all capture is on.
type Switch struct {
	Header
	GPU bool // only driver calls and GPU work are affected; if false, a pause begins or ends
	On  bool
}

// Gap reports that some of its thread's events were lost since the thread's previous event.
type Gap struct {
	Header
	LostEnd bool // a RangeEnd was among the lost events
}

// Loss counts what was not captured since the process's previous Loss with the same reason.
type Loss struct {
	Header
	Reason LossReason
	Count  uint64
}

// LossReason says what was lost and why.
type LossReason uint8

// The reasons for a [Loss]. The first four mean that the buffer was full.
const (
	LostRanges        LossReason = iota + 1 // ranges
	LostMarks                               // marks
	LostWork                                // kernels, copies and memsets
	LostDetail                              // range ends, calls, returns, graph nodes and names
	LostStrings                             // names that did not fit their table
	LostInCUPTI                             // work that CUPTI dropped
	LostCorrupted                           // stretches of the buffer that the program overwrote
	LostUnsupported                         // NVTX events that gpuspan cannot show, such as the samples of counters
	LostToCUPTIMemory                       // kernels that were not timed, because CUPTI kept too much memory: an earlier kernel was still running, or it had begun to leak
	LostStacks                              // stacks that did not fit their table
)

// Notice is something that the user should be told, such as why GPU work is not being traced.
type Notice struct {
	Header
	Text    string
	Warning bool
}
