package correlate

import (
	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
)

// A Trace is a finished tree: a whole trace, or a branch of one. It is valid until the function that received it returns.
type Trace struct {
	ID       TraceID
	Parent   SpanID // of Root, if it continues a trace that began elsewhere
	State    string // W3C tracestate
	Sampled  bool
	Process  *Process
	Root     *Range
	Links    []Ref  // to the process span, and to the range that Root happened in, if any
	Sequence uint64 // how many earlier roots of the process had the same name
	Epoch    int64  // add this to a time to get nanoseconds since 1970

	home     *home    // of Root
	pending  int      // launches and inner traces still to come
	deadline int64    // when to stop waiting for them
	within   []*Trace // of the containers around it

	// The work in a container.
	busy *interval.Union
	ops  uint64
}

// Kind says what a [Range] stands for.
type Kind uint8

// The kinds of [Range]. Only the first two are found below a root.
const (
	Pushed      Kind = iota
	Started          //
	Window           // holds what has no range
	LoneMark         // a mark outside any range
	ProcessSpan      // the life of Trace.Process
)

// A Range is an NVTX range, or another root of a trace. Its lists are in time order.
type Range struct {
	ID         SpanID
	Start, End int64
	Thread     *Thread // nil for a window or a process
	cupti.Annotation

	Ranges   []*Range
	Launches []*Launch
	Marks    []Mark
	Link     Ref // of a LoneMark, as of a Mark

	Busy int64  // the time for which the work in its subtree kept any GPU busy
	Ops  uint64 // the number of pieces of that work

	Kind       Kind
	Proxy      bool // it makes no span, but stands for another's, which has its ID
	Inferred   bool // its parent is a guess: on another thread, or perhaps another goroutine's
	Unfinished bool // its end was not seen
	Incomplete bool // some of what happened directly in it is not in this trace

	context  context
	open     bool
	roams    bool
	key      uint64 // the depth of a pushed range, the id of a started one
	parent   *Range
	openKids int
	home     *home // set once it is a container, whose contents form traces of their own
}

// Events returns the number of ranges, marks and pieces of GPU work in r's subtree.
func (r *Range) Events() uint64 {
	n := uint64(len(r.Marks))
	if r.Kind != Window && r.Kind != ProcessSpan && !r.Proxy {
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
	ID     SpanID
	Time   int64
	Thread *Thread
	Link   Ref // if not zero, the mark is there to link its range to this span
	cupti.Annotation
}

// A Launch is a call into the driver, with the work that it caused.
type Launch struct {
	ID       SpanID
	Time     int64
	Thread   *Thread // nil if the call was not seen; Time is then when the work began
	Work     []Work
	Inferred bool // as of a Range

	op          cupti.Op
	optional    bool // it may rightly cause no work
	reported    bool // some work has come, with or without times
	settled     bool // no more is expected
	queued      bool
	released    bool
	correlation uint32
	returned    int64  // 0 while the call lasts
	trace       *Trace // once sealed, until released
	late        *home  // where work goes once released
	first       [1]Work
}

// WorkID returns the id of l.Work[i].
func (l *Launch) WorkID(i int) SpanID { return l.ID.Derive(uint64(i)) }

// Work is one kernel, copy or memset.
type Work struct {
	Start, End int64
	Bytes      uint64
	Kernel     *cupti.Kernel // shared among equal launches, so fit to be a cache key
	Stream     Stream
	Op         cupti.Op
	Copy       cupti.Copy
}

// Stream identifies a stream within a process.
type Stream struct{ Device, Context, ID uint32 }

// A Thread is a thread of a traced process.
type Thread struct {
	ID   uint32
	Name string

	helper  bool
	ended   bool
	tangled int64    // the start of its first range that overlapped another without nesting
	open    []*Range // in the order begun
	ids     sequence
}

// A Process is a traced program image, or the run's command.
type Process struct {
	Job        *job.Start
	PID        int
	Executable string // the file's name, without its folder
	Exit       job.Exit
	Ledger     ledger.Ledger // up to the making of traces
	Names
}
