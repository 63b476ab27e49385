package naming

import (
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// This file says which names and which code explain a long time without progress.

func hasWord(name string, wanted ...string) bool {
	return slices.ContainsFunc(wordsOf(name), func(word string) bool { return slices.Contains(wanted, word) })
}

// AwaitsInput reports whether a range's name says that it waits for something to do, as a server does.
func AwaitsInput(name string) bool {
	return MeaningOf(name) != WaitForPeers && hasWord(name, "wait", "waiting", "await", "idle", "poll", "accept", "listen", "sleep", "dequeue")
}

// SavesState reports whether a range's name says that it writes a checkpoint.
func SavesState(name string) bool {
	return hasWord(name, "checkpoint", "checkpointing", "ckpt", "save", "saving") && !hasWord(name, "activation", "gradient", "backward", "function")
}

// InCheckpoint reports whether a stack, which may be nil, is writing a checkpoint. The word checkpoint
// alone does not tell, since frameworks also use it for activations that they compute twice.
func InCheckpoint(stack *event.Stack) bool {
	return anyFrame(stack, func(f event.Frame) bool {
		return hasWord(f.Function, "save") && !hasWord(f.Function, "backward", "tensors") ||
			hasWord(f.Function, "write", "dump") && hasWord(f.Function, "checkpoint", "ckpt") ||
			isUnder(f, "/torch/distributed/checkpoint/", "/orbax/checkpoint/")
	})
}

// InCompiler reports whether a stack, which may be nil, is compiling or importing code. Compiled code runs under
// frames of its compiler's package too, so only the files that do the compiling count.
func InCompiler(stack *event.Stack) bool {
	return anyFrame(stack, func(f event.Frame) bool {
		return isUnder(f, "/torch/_dynamo/convert_frame.py", "/torch/_inductor/compile_fx.py", "/torch/_inductor/async_compile.py",
			"/torch/utils/cpp_extension.py", "/triton/compiler/", "/jax/_src/compiler.py", "/cupy/cuda/compiler.py", "/numba/core/compiler")
	}) || isImporting(stack)
}

// isImporting looks only inside the user's own code, because a whole program may run from the import of its module.
func isImporting(stack *event.Stack) bool {
	if stack == nil {
		return false
	}
	for _, f := range stack.Frames {
		if f.Own || strings.Contains(f.File, "importlib._bootstrap") {
			return !f.Own
		}
	}
	return false
}

func anyFrame(stack *event.Stack, matches func(event.Frame) bool) bool {
	return stack != nil && slices.ContainsFunc(stack.Frames, matches)
}

func isUnder(f event.Frame, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(f.File, path) })
}
