package correlate

import (
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
)

// A traceNode is a sealed tree, with what it waits for.
type traceNode struct {
	model.Trace
	root      *rangeNode
	home      *home            // of root
	pending   int              // launches and inner traces still to come
	deadline  int64            // when to stop waiting for them
	within    []*totals        // of the containers around it
	totals    *totals          // its own, if it is a container's
	shortages []markedShortage // that its marks are of
	load      load
}

type markedShortage struct {
	mark *model.Mark
	*shortage
}

func (t *traceNode) listContainers() {
	doubted := t.home.doubtful
	for c := t.home.container; c != nil && c.home != nil; c = c.parent {
		if doubted && c.Kind == model.Started {
			continue
		}
		if !c.Proxy {
			t.Containers = append(t.Containers, &c.Range)
		}
		doubted = c.home.underDoubt
	}
}

// A rangeNode is a range whose tree is still being built.
type rangeNode struct {
	model.Range
	thread   *thread
	children []*rangeNode
	calls    []*callNode
	context  context
	parent   *rangeNode
	frame    *frame // what it is in the latest graph that was built inside it
	home     *home  // set once it is a container, whose contents form traces of their own
	whileOpen
}

// showsOutcome reports whether any launch directly in r has one.
func (r *rangeNode) showsOutcome() bool {
	return slices.ContainsFunc(r.calls, func(l *callNode) bool { return l.Outcome != 0 })
}

// A callNode is a call into the driver, with the work that it caused.
type callNode struct {
	model.Launch
	Stall       model.StallKind
	onlyStalls  bool
	optional    bool // it may rightly cause no work
	reported    bool // some work has come, with or without times
	settled     bool // no more is expected
	untimed     bool // some has come without
	queued      bool
	calling     bool
	released    bool
	synchronous bool // as in the call
	correlation uint64
	trace       *traceNode // once sealed, until released
	first       [1]model.Work

	thread *thread
	in     string   // the name of its range
	node   uint64   // that symbol is of
	symbol string   // as in the call
	queue  queueKey // likewise
	graph  uint64   // likewise
	late   *home    // where work goes once released
}

// A thread is a thread of a traced process.
type thread struct {
	model.Thread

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
	adopters, looseAdopters []*rangeNode

	// See callers.go.
	callers   callers
	suspended map[model.Ref]*suspension

	// See helpers.go.
	helper, autograd bool
	candidate        int          // its place in helpers.candidates, from 1; or 0
	queue            queueKey     // of its latest kernel or graph
	launchers        *launchers   // of that stream
	used             []*launchers // of the streams that a helper has launched on
}

// public returns the model's part of r, which may be nil.
func (r *rangeNode) public() *model.Range {
	if r == nil {
		return nil
	}
	return &r.Range
}
