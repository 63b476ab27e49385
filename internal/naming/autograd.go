package naming

import (
	"strconv"
	"strings"
)

// This file knows how PyTorch names the ranges of its backward pass. An operator that needs a gradient
// makes a node, which takes its thread's next sequence number. The backward pass later runs the node.

// A Sequence says which autograd node an operator would make, or which node is being run.
type Sequence struct {
	Number uint64
	Thread uint64 // PyTorch's number for the thread that counts; 0 under emit_nvtx, which does not give it
}

// SequenceOf returns the sequence number in a range's message, which begins with name.
func SequenceOf(name, message string) (s Sequence, ok bool) {
	rest, ok := strings.CutPrefix(message[min(len(name), len(message)):], ", seq = ")
	if !ok {
		return s, false
	}
	number, rest, _ := strings.Cut(rest, ",")
	var err error
	if s.Number, err = strconv.ParseUint(number, 10, 64); err != nil {
		return Sequence{}, false
	}
	if rest, ok := strings.CutPrefix(rest, " seq_thread = "); ok {
		thread, _, _ := strings.Cut(rest, ",")
		s.Thread, _ = strconv.ParseUint(thread, 10, 64)
	}
	return s, true
}

// EvaluatedNode takes the name of the range in which the backward pass runs a node and then adds up its
// results, and returns the node's name. The node's own range, which has the sequence number, is inside that one.
func EvaluatedNode(name string) (node string, ok bool) {
	return strings.CutPrefix(name, "autograd::engine::evaluate_function: ")
}

// SliceNode is the node that is put around another when an operator changes a view in place.
// It takes the sequence number after the other node's.
const SliceNode = "torch::autograd::CopySlices"

// Makes reports whether an operator makes nodes of that name. The name of a node is derived from its
// operator's, as NativeLayerNormBackward0 is from aten::native_layer_norm, and MyFunctionBackward from MyFunction.
func Makes(operator, node string) bool {
	name, builtIn := strings.CutPrefix(operator, "aten::")
	switch {
	case node == SliceNode:
		return builtIn && strings.HasSuffix(name, "_")
	case strings.HasPrefix(node, "torch::autograd::CppNode<"): // named after a class in an extension
		return !builtIn && strings.Contains(name, "::")
	}
	node = strings.TrimPrefix(node, "torch::autograd::")
	end := strings.LastIndex(node, "Backward")
	if builtIn {
		name = strings.TrimSuffix(name, "_forward")
	}
	return end > 0 && sameLetters(name, node[:end])
}

// sameLetters reports whether two names differ only in underscores and in the case of ASCII letters.
func sameLetters(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, "_"), strings.TrimLeft(b, "_")
		if a == "" || b == "" {
			return a == b
		}
		const lowerCase = 0x20
		if a[0]|lowerCase != b[0]|lowerCase {
			return false
		}
		a, b = a[1:], b[1:]
	}
}
