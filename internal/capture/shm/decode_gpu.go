package shm

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// decodeDevice delivers the description of a GPU, whose limits are in tail.
func (d *decoder) decodeDevice(h event.Header, r *RawAnnotation, model, tail []byte) {
	u := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, r.ID), r.Payload)
	e := &event.Device{Header: h, Index: r.Category, Model: d.message(r, model).text}
	e.UUID = fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	l, _, _ := load[RawLimits](tail)
	e.Limits = event.Limits{
		Major: uint32(l.Major), Minor: uint32(l.Minor), SMs: uint32(l.Multiprocessors),
		Threads: uint32(l.Threads), Blocks: uint32(l.Blocks), Registers: uint32(l.Registers),
		SharedMemory: uint32(l.Shared), ReservedSharedMemory: uint32(l.Reserved),
	}
	d.handle(e)
}

// decodeCall delivers the start of a CUDA call, and reports whether its record was well formed.
func (d *decoder) decodeCall(h event.Header, head *RawHead, r *RawCall) bool {
	api := int(r.ID & 0xFF)
	if api == 0 || api >= len(calledOps) {
		return false
	}
	c := &d.call
	c.Header, c.Correlation, c.Op, c.Graph = h, head.Arg, calledOps[api], r.ID>>8
	c.Capturing, c.Synchronous = head.Flags&FlagCapturing != 0, head.Flags&FlagSynchronous != 0
	c.Context, c.Stream, c.Kernel = r.Context, 0, d.texts.fromTable(r.Name).text
	c.Stack, c.ByChance = d.taken.stack, d.taken.byChance
	const perThread = NoStream - 1
	switch handle := r.Stream; {
	case handle == NoStream:
		c.Stream = event.NoStream
	case handle == perThread:
		c.Stream = event.NoStream | h.Thread
	case handle > NoStream:
		if handle != d.stream.handle {
			d.stream.handle = handle
			d.stream.id, d.stream.known = d.streams[handle]
		}
		if d.stream.known {
			c.Context, c.Stream = uint32(d.stream.id>>32), uint32(d.stream.id)
		} else {
			// The stream's creation was not seen, so an id is made from its handle.
			c.Stream = event.NoStream | uint32(handle>>3) | 1<<30
		}
	}
	d.handle(c)
	return true
}

// decodeWork delivers one of CUPTI's activity records: GPU work, or a JIT compilation.
func (d *decoder) decodeWork(h event.Header, head *RawHead, r *RawWork) {
	w := &d.work
	*w = event.Work{}
	w.Header, w.Start, w.End, w.Correlation = h, int64(r.Start), int64(r.End), head.Arg
	w.Device, w.Context, w.Stream, w.Graph, w.Node = r.Device, r.Context, r.Stream, r.Graph, r.Node
	if d.joinedLate && w.Start > 0 && w.Start < d.started {
		return
	}
	// CUPTI gives zeros when it has no times, and nonsense when another tool has changed its
	// clock. Its estimate of the GPU's clock may be a little ahead.
	if w.Start < d.started || w.End < w.Start || w.End > h.Time+int64(time.Second) {
		w.Start, w.End = 0, 0
	}
	switch head.Kind {
	case KindKernel:
		w.Op = event.OpKernel
		w.Kernel.Name = d.texts.fromTable(r.Name).text
		w.Kernel.Registers, w.Kernel.SharedMemory = uint32(r.Registers), uint32(r.Bytes)
		w.Kernel.Carveout, w.Kernel.LocalMemory = uint32(r.Carveout)<<10, r.Local
		for i := range 3 {
			w.Kernel.Grid[i], w.Kernel.Block[i] = r.Grid[i], r.Block[i]
		}
	case KindMemcpy:
		w.Op, w.Bytes = event.OpMemcpy, r.Bytes
		w.Copy = event.Copy{Kind: r.Kind, Source: r.Source, Destination: r.Destination}
		w.Batch = r.Name
		if int(r.Migration) < len(migrations) {
			w.Migration = migrations[r.Migration]
		}
	case KindMemset:
		w.Op, w.Bytes = event.OpMemset, r.Bytes
	case KindGraph:
		w.Op = event.OpGraph
	case KindJIT:
		if w.Start != 0 {
			d.handle(&event.Compile{Header: h, Start: w.Start, End: w.End, Correlation: w.Correlation})
		}
		return
	}
	d.handle(w)
}
