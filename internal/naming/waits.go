package naming

import "slices"

// IsWait reports whether a range's name says that it waits for other processes or for the GPU.
// It matches whole words, so "async" does not count as "sync". A layer such as SyncBatchNorm is not
// a wait, and neither is a name that has the word "step".
func IsWait(name string) bool {
	words := wordsOf(name)
	if slices.Contains(words, "step") {
		return false
	}
	for i, word := range words {
		var previous, next string
		if i > 0 {
			previous = words[i-1]
		}
		if i+1 < len(words) {
			next = words[i+1]
		}
		if previous != "no" && isWaitWord(word, next) {
			return true
		}
	}
	return false
}

func isWaitWord(word, next string) bool {
	switch word {
	case "barrier", "wait", "waits", "waiting", "waitall", "allreduce", "allgather", "allgatherv", "gloo", "mpi":
		return true
	case "all":
		return next == "reduce" || next == "gather"
	case "sync", "synchronize", "synchronise", "synchronization", "synchronisation":
		return next != "batch" && next != "batchnorm" && next != "bn"
	}
	return false
}
