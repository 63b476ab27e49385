package model

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// DefaultMaxTraceSpans is the usual limit on the spans of one trace.
const DefaultMaxTraceSpans = 2000

// A Trace is a finished tree: a whole trace, or a branch of one. It is valid until the function that
// received it returns, because its parts are then reused.
type Trace struct {
	ID        TraceID
	Parent    SpanID // Root's parent, if the trace began elsewhere
	State     string // W3C tracestate
	Process   *Process
	Root      *Range
	Links     []Ref  // to the process span, and to the range that Root happened in, if any
	Sequence  uint64 // how many earlier roots of the process had the same name
	SampleKey uint64 // random, but the same for one step on every rank of a job
	Epoch     int64  // add this to a time to get nanoseconds since 1970

	// Step is set if Root is a StepRoot. StepRange is then the child of Root that is the program's own range
	// for the step, if it has one. That range stands for the step: the trace's ids and Sequence are its own.
	// Step has no Places, Spells, Copiers or Exchanges.
	Step      *Stretch
	StepRange *Range

	// Share is set if Root is a ShareSpan. Such a trace holds no events, so only the export gets it.
	Share *Share

	// Containers are the ranges known to be around Root, from the innermost. A container is a range that
	// stayed open for so long that its contents became traces of their own. It arrives after them, as the
	// Root of its own trace and at the same address.
	Containers []*Range

	Sampled    bool // the caller's trace flags and the sampler both want the trace
	Placed     bool // the program or a caller chose ID, so other branches may share it
	Anchor     bool // Root is a process or a container, so other traces link to it
	AwaitsWork bool // some GPU work has not been reported, and may follow in traces that link to this one
}

// A Receipt says how much of a trace was left out of the export, so that work which is reported later
// links only to spans that exist. The zero value says that nothing was. It matters only for a trace that
// has AwaitsWork set, and is read before the next trace is made.
type Receipt struct {
	Dropped bool            // the whole trace was left out
	Hidden  map[*Range]bool // true for each range that got no span of its own
}

// Kind says what a [Range] stands for.
type Kind uint8

// The kinds of [Range]. Only the first two are found below a root.
const (
	Pushed      Kind = iota // an NVTX push and pop
	Started                 // an NVTX start and end
	Window                  // a stretch of what happened outside any range's own trace
	LoneMark                // a mark outside any range
	ProcessSpan             // the life of Trace.Process
	StepRoot                // all that happened in Trace.Step, with the step's times on the GPU
	ShareSpan               // Trace.Share, from the start of the request's work on the GPU to its end
)

// A Range is an NVTX range, or another root of a trace. Its lists are in time order.
type Range struct {
	ID         SpanID
	Start, End int64
	Thread     *Thread // nil for a window or a process
	naming.Label
	event.Annotation
	EndFields string       // like Fields, but given when the range ended
	Stack     *event.Stack // where the range was begun, if that is known

	Ranges   []*Range
	Launches []*Launch
	Stalls   []*Stall
	Marks    []Mark
	Link     Ref // what a LoneMark links to, like [Mark.Link]

	Busy int64  // the time for which the work in the subtree kept any GPU busy
	Ops  uint64 // the number of pieces of that work

	Kind       Kind
	Proxy      bool // the range makes no span, but stands for a caller's span, whose ID it has
	Crosses    bool // the range outlasted one that was open when it began
	Given      bool // the program chose its ID, and may have made other spans its children
	Inferred   bool // its parent is a guess: on another thread, or perhaps another goroutine's
	Unfinished bool // its end was not seen
	Incomplete bool // some of what happened directly in it is not in this trace
	Untraced   bool // GPU work was not being captured, for some or all of its time
}

// IsRange reports whether r is an NVTX range that has a span.
func (r *Range) IsRange() bool { return r.Kind <= Started && !r.Proxy }

// IsEvent reports whether r stands for one of the ledger's events: a range with a span, or a mark.
func (r *Range) IsEvent() bool { return r.IsRange() || r.Kind == LoneMark }

// Events returns the number of ranges, marks, stalls and pieces of GPU work in r's subtree.
func (r *Range) Events() uint64 {
	n := uint64(len(r.Marks) + len(r.Stalls))
	if r.IsEvent() {
		n++
	}
	for _, l := range r.Launches {
		n += uint64(len(l.Work))
	}
	for _, child := range r.Ranges {
		n += child.Events()
	}
	return n
}

// A Mark is an instant inside a range.
type Mark struct {
	ID      SpanID
	Time    int64
	Thread  *Thread
	Link    Ref            // if not zero, the mark is there to link its range to this span
	Terms   LinkTerms      // of the link
	Failure *event.Failure // if not nil, the mark is of this failed call
	Stack   *event.Stack   // nil if none was taken
	Name    string
	event.Annotation

	Recovered bool // the call found no GPU memory, but that is not known to have ended the program
}

// Failed reports whether m is of a failed call that makes its range a failure.
func (m *Mark) Failed() bool { return m.Failure != nil && !m.Recovered }
