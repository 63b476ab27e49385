package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file names the code behind work that a framework launches long after the program asked for it. A thread's
// own stack says little then. PyTorch's backward pass gets the forward call (backward.go, forward.go) or else the
// line that began the pass (backward_callers.go). JAX's compiled functions get the lines that XLA gives (xla.go).

// An attribution is the code that a call is put down to.
type attribution struct {
	stack    *event.Stack
	byChance bool
	forward  string // the operator, if stack is that of a forward call
	awaits   bool   // the line that began the backward pass is to replace stack, once that line is certain
}

// An openRef refers to one of a thread's ranges for as long as that is open. Its node may be reused after that.
type openRef struct {
	node  *rangeNode
	order uint64
}

func refTo(r *rangeNode) openRef { return openRef{r, r.order} }

func (ref openRef) openOn(t *thread) bool {
	return ref.node != nil && ref.node.isOpen && ref.node.order == ref.order && ref.node.thread == t
}

// attributeRange may replace the stack of a range that has just begun.
func (p *process) attributeRange(r *rangeNode) {
	if r.Domain == naming.XLADomain {
		p.beginXLARange(r)
	} else if len(r.Name) < len(r.Message) {
		p.beginOperator(r)
	}
}

// attribute returns the code behind a call that t is making.
func (p *process) attribute(t *thread, e *event.Call) attribution {
	compiled := t.compiledFrom()
	if compiled != nil {
		return attribution{stack: compiled}
	}
	a, linked := t.forwardCallOf(e)
	if !t.isAutograd() {
		p.backwardCallers.noteCall(t, e)
	} else if !linked {
		a = p.backwardCallers.attribute(p, a)
	}
	p.noteOperatorsCall(t, e, a)
	return a
}
