package correlate

import (
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file follows each thread through the ranges of PyTorch's operators, and gives what an autograd node
// does the code of the forward call that made the node.

// maxOperatorDepth bounds how many nested operators and nodes of one thread are followed.
const maxOperatorDepth = 64

// operatorRanges is one thread's part in this file.
type operatorRanges struct {
	open  []openOperator // its open ranges that have a sequence number or evaluate a node, from the outermost
	outer *event.Stack   // that was taken for its latest built-in operator outside any other
}

// An openOperator is either a forward call or the evaluation of a node.
type openOperator struct {
	openRef

	// These are for a forward call.
	number      uint64
	awaitsStack bool // its first launch is to give it one

	// These are for an evaluation.
	nodeName   string
	entered    bool        // the node's own range has begun
	forward    forwardCall // that made the node
	recomputes bool        // it has called operators that make new nodes, as checkpointing and a double backward do
}

// stillOpen drops the ranges that have ended, and returns the innermost evaluation among the others, or nil.
func (o *operatorRanges) stillOpen(t *thread) *openOperator {
	n := len(o.open)
	for n > 0 && !o.open[n-1].openOn(t) {
		n--
	}
	o.open = o.open[:n]
	for i := n - 1; i >= 0; i-- {
		if o.open[i].nodeName != "" {
			return &o.open[i]
		}
	}
	return nil
}

func (o *operatorRanges) push(operator openOperator) {
	if len(o.open) < maxOperatorDepth {
		o.open = append(o.open, operator)
	}
}

// shareStack makes up for the stack that --operators does not take when one built-in operator calls another.
func (o *operatorRanges) shareStack(r *rangeNode) {
	builtIn := func(r *rangeNode) bool {
		return r != nil && r.Domain == naming.PyTorchDomain && strings.HasPrefix(r.Name, "aten::")
	}
	switch {
	case !builtIn(r):
	case r.Stack == nil && builtIn(r.under):
		r.Stack = o.outer
	default:
		o.outer = r.Stack
	}
}

// beginOperator takes a range that may be an operator's, or a node's.
func (p *process) beginOperator(r *rangeNode) {
	t := r.thread
	if node, ok := naming.EvaluatedNode(r.Name); ok {
		t.operators.stillOpen(t)
		t.operators.push(openOperator{openRef: refTo(r), nodeName: node})
		p.attributeToCaller(r)
		return
	}
	t.operators.shareStack(r)
	sequence, numbered := naming.SequenceOf(r.Name, r.Message)
	in := t.operators.stillOpen(t)
	isNode := numbered && in != nil && in.runs(r.Name)
	if isNode && in.forward.operator == "" {
		in.entered, in.forward = true, p.forwardCalls.find(sequence, r.Name)
		if in.forward.stack != nil {
			in.node.Stack = in.forward.stack
		}
	}
	hasOwn := r.Stack != nil
	if in != nil {
		in.recomputes = in.recomputes || numbered && !isNode
		if !in.causes(r.Stack) || in.forward.stack == nil {
			p.attributeToCaller(r)
		} else {
			r.Stack, hasOwn = in.forward.stack, in.forward.ofRange
		}
	}
	if numbered && !isNode {
		call := forwardCall{operator: p.run.names.brief(r.Name), order: r.order, ofRange: hasOwn}
		if hasOwn {
			call.stack = r.Stack
		}
		p.forwardCalls.add(t, sequence, call)
		t.operators.push(openOperator{openRef: refTo(r), number: sequence.Number, awaitsStack: !hasOwn})
	}
}

// runs reports whether a range of that name is the node's own, or that of the node which it wraps.
func (in *openOperator) runs(name string) bool {
	return !in.entered && name == in.nodeName || in.nodeName == naming.SliceNode && !strings.HasPrefix(name, "aten::")
}

// causes reports whether the node's forward call is the code behind what its thread does at own, which may be nil.
// A recomputation is the program's code running again, so it keeps its own lines. Unless all stacks are taken, a
// missing stack does not show that a launch is no part of one.
func (in *openOperator) causes(own *event.Stack) bool {
	return in.forward.operator != "" && (!in.recomputes || in.forward.ofRange && !runsProgram(own))
}

// attributeToCaller gives a range of the backward pass the line that began the pass, if it has no better one.
func (p *process) attributeToCaller(r *rangeNode) {
	if r.thread.isAutograd() {
		r.Stack = p.backwardCallers.attribute(p, attribution{stack: r.Stack}).stack
	}
}

// forwardCallOf returns the forward call behind a call that t is making. If there is none, it returns the call's own stack.
func (t *thread) forwardCallOf(e *event.Call) (a attribution, linked bool) {
	in := t.operators.stillOpen(t)
	if in != nil && in.causes(e.Stack) {
		f := &in.forward
		// If chance left the forward launch without a stack, this launch must lack one too. Otherwise the launches
		// that have one by chance would be no fair sample.
		leftOut := f.launched && (e.Op == event.OpKernel || e.Op == event.OpMemset) && !e.Capturing
		if f.stack != nil || leftOut {
			return attribution{stack: f.stack, byChance: f.byChance && causesWork(e.Op), forward: f.operator}, true
		}
	}
	return attribution{stack: e.Stack, byChance: e.ByChance}, false
}

// noteOperatorsCall takes a call that forwardCallOf has just seen, with the code that it is put down to.
func (p *process) noteOperatorsCall(t *thread, e *event.Call, a attribution) {
	if !causesWork(e.Op) {
		return
	}
	for i := len(t.operators.open) - 1; i >= 0 && t.operators.open[i].awaitsStack; i-- {
		operator := &t.operators.open[i]
		operator.awaitsStack = false
		p.forwardCalls.noteLaunch(t, operator.number, operator.order, a)
	}
}

// runsProgram reports whether a stack, which may be nil, has the program's code inside the innermost backward pass.
func runsProgram(stack *event.Stack) bool {
	if stack == nil {
		return false
	}
	for i := range stack.Frames {
		f := &stack.Frames[i]
		if f.Own {
			return true
		}
		if beginsBackward(f) || strings.HasPrefix(f.Function, "torch::autograd::Engine::") {
			return false
		}
	}
	return false
}
