package model

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/occupancy"
)

// Work is one kernel, copy, memset or whole graph.
type Work struct {
	Start, End int64
	Bytes      uint64
	Kernel     *Kernel // shared among equal launches, so the pointer can be a cache key
	Node       *Node   // of a graph, if anything is known of it
	Graph      uint32
	Stream     Stream // its ID is [event.NoStream] for a migration
	Batch      uint32 // as in [event.Work]
	Op         event.Op
	Copy       event.Copy
	Migration  event.Migration
}

// Name returns what w is called.
func (w *Work) Name() string {
	if w.Kernel != nil {
		return w.Kernel.Short
	}
	if w.Migration != 0 {
		return naming.Migration(w.Copy)
	}
	return naming.Work(w.Op, w.Copy)
}

// Kind returns what w is for.
func (w *Work) Kind() naming.Kind {
	switch {
	case w.Kernel != nil:
		return w.Kernel.Kind
	case w.Op == event.OpGraph:
		return naming.Other
	}
	return naming.Copy
}

// A Kernel is a kernel and the shape of its launch.
type Kernel struct {
	event.Kernel
	*KernelNames
	Limits    event.Limits // of the GPU that ran it, if they are known
	Occupancy occupancy.Occupancy
}

// KernelNames are a kernel's demangled names, and what they say of it.
type KernelNames struct {
	Short, Full string
	Kind        naming.Kind
	Math        naming.Math // of a GEMM
}

// Stream identifies a stream within a process.
type Stream struct{ Device, Context, ID uint32 }

// A Node is what is known of a node of a CUDA graph, and of the node's copies.
type Node struct {
	Range      *CapturedRange // the innermost range that the node was made in, if any
	ParamSizes []uint32
	Stack      *event.Stack // of the call that made the node, if one was taken
	Collective *Collective  // that the node carries out, if it is NCCL's kernel
}

// A CapturedRange is a range that was opened while a graph was being built. It changes only if the
// program renames the range at its end.
type CapturedRange struct {
	Parent *CapturedRange
	Depth  int // 1 if it has no Parent
	Name   string
	event.Annotation
}

// IsCollective reports whether w is a kernel that communicates with other GPUs.
func (w *Work) IsCollective() bool { return w.Kernel != nil && w.Kernel.Kind == naming.Communication }
