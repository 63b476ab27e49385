package collectives

import (
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file has what is known of NCCL's ranges.

// Domain is the NVTX domain of NCCL's ranges.
const Domain = "NCCL"

const (
	groupStart, groupEnd = "ncclGroupStart", "ncclGroupEnd"
	initPrefix           = "ncclCommInit"

	idField, sizeField, rankField = `"NCCL communicator ID":`, `"No. of ranks":`, `"Rank":`
	devicesField, peerField       = `"No. of devices":`, `"Peer rank":`
	bytesField, oldBytesField     = `"Message size [bytes]":`, `"Bytes":`
)

var operations = map[string]model.CollectiveOp{
	"ncclAllReduce": model.AllReduce, "ncclAllGather": model.AllGather, "ncclReduceScatter": model.ReduceScatter,
	"ncclBroadcast": model.Broadcast, "ncclReduce": model.Reduce, "ncclAlltoAll": model.AllToAll,
	"ncclGather": model.Gather, "ncclScatter": model.Scatter, "ncclSend": model.Send, "ncclRecv": model.Receive,
}

// number returns a field of a payload's JSON, or 0 if there is no such whole number. NCCL's payloads are flat and their
// only strings are names of reductions, so finding the key is enough.
func number(fields, key string) uint64 {
	_, value, _ := strings.Cut(fields, key)
	n, err := strconv.ParseUint(value[:max(strings.IndexAny(value, ",}"), 0)], 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// count is like number, for a rank or a number of ranks.
func count(fields, key string) int { return int(min(number(fields, key), 1<<31-1)) }

// isKernel reports whether a mangled name is that of one of NCCL's kernels.
func isKernel(symbol string) bool { return strings.Contains(symbol, "nccl") }
