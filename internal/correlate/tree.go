package correlate

import (
	"github.com/gpuspan/gpuspan/internal/correlate/graphs"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A rangeNode is a range, or another root, whose tree is still being built or waits for its GPU work.
// The lists of its model.Range are filled only while its trace is emitted.
type rangeNode struct {
	model.Range
	thread    *thread
	parent    *rangeNode
	children  []*rangeNode // those that have ended
	calls     []*launches.Call
	context   context    // valid if the program or a caller said which trace the range is in
	container *container // set once the range's contents form traces of their own
	captured  graphs.Slot
	stepRole  stepRole

	// The other fields matter only while the range is open.
	links      [roles]link
	openKids   list       // the open children; those with a valid context come last
	under      *rangeNode // the latest pushed range that was begun before it on its thread, and is open
	peers      *domainList
	suspension *suspension // set if its task has given up the thread
	order      uint64      // it is the order'th range of its process
	key        uint64      // the depth of a pushed range, or the id of a started one
	overlap    rangeOverlap
	bytes      int32 // the memory that openRanges counts for it
	depth      int32 // in its tree, from 0
	anchored   int32 // how many children, from the first, are known to have a valid context
	help       rangeHelp

	isOpen        bool
	fromGoroutine bool // package nvtx started it, so its goroutine may move between threads
	threadless    bool // it is fromGoroutine, and the goroutine was not tied to its thread then
	lifted        bool // it is beside the range that it was begun in, because that is nested too deeply
	filtered      bool // the name that it was given at its end is filtered out
	isLinked      bool // it is Given, and a batch linked to it while it was open; this matters after its end too
}

// public returns the model's part of r, which may be nil.
func (r *rangeNode) public() *model.Range {
	if r == nil {
		return nil
	}
	return &r.Range
}

// holdsChildren reports whether r, which may be nil, keeps what is placed under it in its own tree.
func (r *rangeNode) holdsChildren() bool { return r != nil && r.container == nil }

// A traceNode is a sealed tree, with what it waits for.
type traceNode struct {
	model.Trace
	root      *rangeNode
	owner     *windowOwner // where root happened
	pending   int          // the number of unsettled calls, and of inner traces that have not been released
	sealed    int64        // when it began to wait for them
	within    []*totals    // of the containers around it
	totals    *totals      // its own, if root is a container
	shortages []undecidedMark
	load      load
	step      *model.Stretch // backs Trace.Step; nil until the node is first used for a step
	stepRange *rangeNode
}
