package naming

import (
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// A Meaning is what a range's name says that the range is for.
type Meaning uint8

// The meanings.
const (
	NoMeaning    Meaning = iota
	Turn                 // one turn of a loop
	Request              // one request to a server
	WaitForPeers         // a wait for other processes
)

var (
	// capitalsBeforeWord finds the end of an acronym, as in MPIBarrier.
	capitalsBeforeWord = lazy.Regexp(`([A-Z])([A-Z][a-z])`)
	httpRequest        = lazy.Regexp(`^(GET|POST|PUT|PATCH|DELETE) /`)
)

// wordsOf returns the words of a name in lower case, without its numbers.
func wordsOf(name string) []string {
	name = name[:min(len(name), 256)] // A longer name is mostly data.
	spaced := name
	if strings.ToLower(name) != name {
		spaced = strings.ToLower(wordStart().ReplaceAllString(capitalsBeforeWord().ReplaceAllString(name, "$1 $2"), "$1 $2"))
	}
	return strings.FieldsFunc(spaced, func(r rune) bool { return r < 'a' || r > 'z' })
}

// MeaningOf returns what a range's name says. It matches whole words.
func MeaningOf(name string) Meaning {
	words := wordsOf(name)
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	switch {
	case has("request", "req", "rpc") || strings.Contains(name, " /") && httpRequest().MatchString(name):
		return Request
	case has("step", "timestep", "iter", "iteration") || name == "execute":
		// An optimizer's step is only the end of a turn.
		if has("optimizer", "optim", "opt", "scheduler", "scaler") {
			return NoMeaning
		}
		return Turn
	case has("barrier", "allreduce", "allgather", "allgatherv", "waitall", "gloo", "mpi") || has("all") && has("reduce", "gather"):
		return WaitForPeers
	}
	return NoMeaning
}

// IsRequest reports whether a range's name says that it is one request to a server.
func IsRequest(name string) bool { return MeaningOf(name) == Request }

var (
	collectiveKernel = lazy.Regexp(`(?i)^nccl|nvshmem|cross_device_reduce`)
	matrixKernel     = lazy.Regexp(`(?i)gemm|gemv|nvjet|xmma|cutlass|cublas|cudnn|splitk|fmha|flash_|[dw]grad|fprop|winograd|convolve`)
)

// IsCollective reports whether a kernel, by its short name, exchanges data with other GPUs.
func IsCollective(kernel string) bool { return collectiveKernel().MatchString(kernel) }

// KernelFamily returns one name for all the kernels among which cuBLAS, cuDNN and their like choose by the sizes
// of the data. For any other kernel it returns its short name.
func KernelFamily(kernel string) string {
	if matrixKernel().MatchString(kernel) {
		return "(matrix)"
	}
	return kernel
}
