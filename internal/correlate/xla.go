package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file gives the work of JAX's compiled functions the lines from which XLA compiled it.

// maxXLADepth bounds how many of a thread's nested ranges are followed. Loops and branches nest them.
const maxXLADepth = 64

// xlaRanges holds a thread's open ranges of modules and thunks, from the outermost.
type xlaRanges struct{ open []openXLARange }

type openXLARange struct {
	openRef
	module string       // the payload of the module that it is, or is in
	stack  *event.Stack // nil if XLA names no line of the program
}

// xlaStacks caches the stacks of a run's modules and thunks.
type xlaStacks struct {
	table memo.Table[xlaKey, *event.Stack]
}

type xlaKey struct{ module, thunk string }

// innermost drops the ranges that have ended. It returns the zero value if none is left.
func (x *xlaRanges) innermost(t *thread) openXLARange {
	for n := len(x.open); n > 0; n-- {
		if x.open[n-1].openOn(t) {
			return x.open[n-1]
		}
		x.open[n-1], x.open = openXLARange{}, x.open[:n-1]
	}
	return openXLARange{}
}

// compiledFrom returns the lines of the compiled code that t is running, or nil.
func (t *thread) compiledFrom() *event.Stack {
	if len(t.xla.open) == 0 {
		return nil
	}
	return t.xla.innermost(t).stack
}

// beginXLARange takes a range of XLA's domain. The range of a module keeps its own stack, which is the
// program's call of the function.
func (p *process) beginXLARange(r *rangeNode) {
	x := &r.thread.xla
	next, key := x.innermost(r.thread), xlaKey{module: r.Fields}
	isModule := naming.IsExecution(r.Label)
	if !isModule {
		key = xlaKey{next.module, r.Fields}
	}
	if key.module == "" || len(x.open) == maxXLADepth {
		return
	}
	stacks := &p.run.xlaStacks.table
	stack, known := stacks.Get(key)
	if !known {
		stack = naming.XLAStack(key.module, key.thunk)
		// The frames are cut from the payloads, and take less than twice their room.
		stacks.Put(key, stack, 3*(len(key.module)+len(key.thunk)), maxKernelText)
	}
	if stack == nil && !isModule {
		stack = next.stack
	}
	if stack != nil && (!isModule || r.Stack.Site() == nil) {
		r.Stack = stack
	}
	x.open = append(x.open, openXLARange{refTo(r), key.module, stack})
}
