package correlate

import (
	"fmt"
	"iter"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Trace is a finished tree: a whole trace, or a branch of one. It is valid until the function that received it returns.
// That function clears Sampled if it leaves the trace out.
type Trace struct {
	ID       TraceID
	Parent   SpanID // of Root, if it continues a trace that began elsewhere
	State    string // W3C tracestate
	Sampled  bool
	Placed   bool // the program or a caller chose ID, so other branches may share it
	Anchor   bool // other traces link to it: it is of a process or a container
	Process  *Process
	Root     *Range
	Links    []Ref  // to the process span, and to the range that Root happened in, if any
	Sequence uint64 // how many earlier roots of the process had the same name
	Lot      uint64 // for sampling: random, but the same for one step on every rank of a job
	Epoch    int64  // add this to a time to get nanoseconds since 1970

	home      *home       // of Root
	pending   int         // launches and inner traces still to come
	deadline  int64       // when to stop waiting for them
	within    []*totals   // of the containers around it
	totals    *totals     // its own, if it is a container's
	shortages []*shortage // that its marks are of
	load      load
}

// Containers returns the containers that are known to be around t, from the innermost.
func (t *Trace) Containers() iter.Seq[*Range] {
	return func(yield func(*Range) bool) {
		if t.home == nil {
			return
		}
		doubted := t.home.doubtful
		for c := t.home.container; c != nil && c.home != nil; c = c.parent {
			if doubted && c.Kind == Started {
				continue
			}
			if !c.Proxy && !yield(c) {
				return
			}
			doubted = c.home.underDoubt
		}
	}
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
	naming.Label
	event.Annotation
	EndFields string // as Fields, but given when it ended

	Ranges   []*Range
	Launches []*Launch
	Marks    []Mark
	Link     Ref // of a LoneMark, as of a Mark

	Busy int64  // the time for which the work in its subtree kept any GPU busy
	Ops  uint64 // the number of pieces of that work

	Kind       Kind
	Proxy      bool // it makes no span, but stands for another's, which has its ID
	Crosses    bool // it outlasted a range that was open when it began
	Given      bool // the program chose its ID, and may have made other spans its children
	Hidden     bool // the trace's receiver gave it no span, so nothing may link to it
	Inferred   bool // its parent is a guess: on another thread, or perhaps another goroutine's
	Unfinished bool // its end was not seen
	Incomplete bool // some of what happened directly in it is not in this trace
	Untraced   bool // GPU work was not being captured, for some or all of its time

	context context
	parent  *Range
	frame   *Frame // what it is in the latest graph that was built inside it
	home    *home  // set once it is a container, whose contents form traces of their own
	whileOpen
}

// IsRange reports whether r is an NVTX range that has a span.
func (r *Range) IsRange() bool { return r.Kind <= Started && !r.Proxy }

// Events returns the number of ranges, marks, stalls and pieces of GPU work in r's subtree.
func (r *Range) Events() uint64 {
	n := uint64(len(r.Marks))
	if r.Kind != Window && r.Kind != ProcessSpan && !r.Proxy {
		n++
	}
	for _, l := range r.Launches {
		if n += uint64(len(l.Work)); l.Stall != 0 {
			n++
		}
	}
	for _, child := range r.Ranges {
		n += child.Events()
	}
	return n
}

// showsOutcome reports whether any launch directly in r has one.
func (r *Range) showsOutcome() bool {
	return slices.ContainsFunc(r.Launches, func(l *Launch) bool { return l.Outcome != 0 })
}

// A Mark is an instant inside a range.
type Mark struct {
	ID      SpanID
	Time    int64
	Thread  *Thread
	Link    Ref            // if not zero, the mark is there to link its range to this span
	Failure *event.Failure // if not nil, the mark is of this failed call
	Name    string
	event.Annotation

	shortage *shortage // if the call found no memory
}

// A Launch is a call into the driver, with the work that it caused. Tens of thousands wait for
// their work at a time, so what every pass reads comes first, in two cache lines.
type Launch struct {
	Time       int64
	Returned   int64 // 0 while the call lasts
	Work       []Work
	Op         event.Op
	Stall      Stall   // if the call held its thread up
	Outcome    Outcome // if some of its work will never be timed
	Inferred   bool    // as of a Range
	Unfinished bool    // its return was not seen

	optional    bool // it may rightly cause no work
	reported    bool // some work has come, with or without times
	settled     bool // no more is expected
	untimed     bool // some has come without
	queued      bool
	calling     bool
	released    bool
	synchronous bool // as in the call
	correlation uint64
	trace       *Trace // once sealed, until released
	first       [1]Work

	ID     SpanID
	Thread *Thread // nil if the call was not seen; Time is then when the work began
	Name   string  // of the work that has an Outcome

	paramSizes []uint32
	in         string   // the name of its range
	node       uint64   // that symbol is of
	symbol     string   // as in the call
	queue      queueKey // likewise
	graph      uint64   // likewise
	late       *home    // where work goes once released
}

// WorkID returns the id of l.Work[i].
func (l *Launch) WorkID(i int) SpanID { return l.ID.Derive(uint64(i)) }

// ParamSizes returns the sizes of the parameters of a kernel among l.Work, or nil.
func (l *Launch) ParamSizes(w *Work) []uint32 {
	if w.Node != nil {
		return w.Node.paramSizes
	}
	return l.paramSizes
}

// Work is one kernel, copy, memset or whole graph.
type Work struct {
	Start, End int64
	Bytes      uint64
	Kernel     *Kernel // shared among equal launches, so fit to be a cache key
	Node       *Node   // of a graph, if anything is known of it
	Graph      uint32
	Stream     Stream // its ID is [event.NoStream] for a migration
	Batch      uint32 // as in [event.Work]
	Op         event.Op
	Copy       event.Copy
	Migration  event.Migration
}

// Name returns what w is called.
func (w *Work) Name() string {
	if w.Kernel != nil {
		return w.Kernel.Short
	}
	if w.Migration != 0 {
		return naming.Migration(w.Copy)
	}
	return naming.Work(w.Op, w.Copy)
}

// A Kernel is a kernel and the shape of its launch.
type Kernel struct {
	event.Kernel
	*KernelNames
}

// KernelNames are a kernel's, demangled.
type KernelNames struct{ Short, Full string }

// Stream identifies a stream within a process.
type Stream struct{ Device, Context, ID uint32 }

// A Thread is a thread of a traced process.
type Thread struct {
	ID   uint32
	Name string

	compiler bool // it has run a compiler's passes
	ended    bool
	ids      sequence
	call     call
	shortage *shortage // from which it has not been seen to recover

	open        list        // in the order begun, without those that are suspended
	stacks      domainLists // of its pushed ranges
	activeSince uint64      // the order of the range that last made open not empty
	openAtGap   uint64      // the order of the latest range when it last lost events

	// See overlaps.go.
	twins                   int32
	adopters, looseAdopters []*Range

	// See callers.go.
	callers   callers
	suspended map[Ref]*suspension

	// See helpers.go.
	helper, autograd bool
	candidate        int          // its place in helpers.candidates, from 1; or 0
	queue            queueKey     // of its latest kernel or graph
	launchers        *launchers   // of that stream
	used             []*launchers // of the streams that a helper has launched on
}

// A Process is a traced program image, or the run's command.
type Process struct {
	Job        *job.Start
	PID        int
	Executable string // the file's name, without its folder
	Place      job.Place
	Exit       job.Exit
	Ledger     ledger.Ledger // up to the making of traces
	Untraced   int64         // the time for which its GPU work was not captured; of the command, the longest
	Paused     int64         // the part of that time that was a pause; of the command, the longest
	Estimate   Estimate      // of the command only
	Suspects   []*Pending    // of the command only: the whole run's
	Names

	epoch *int64
}

// Date turns a time of p's into nanoseconds since 1970.
func (p *Process) Date(at int64) int64 { return at + *p.epoch }

// String names p for a person.
func (p *Process) String() string {
	if p.Place.Ranked {
		return fmt.Sprintf("rank %d", p.Place.Rank)
	}
	return fmt.Sprintf("%s (pid %d)", p.Job.ProgramOf(p.Executable), p.PID)
}
