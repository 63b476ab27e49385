package cupti

import "time"

func (d *decoder) called(h Header, head *recordHead, r *callRecord) bool {
	api := int(r.id & 0xFF)
	if api == 0 || api >= len(calledOps) {
		return false
	}
	c := &d.call
	c.Header, c.Correlation, c.Op, c.Graph = h, uint32(head.arg), calledOps[api], uint64(r.id>>8)
	c.Capturing, c.Synchronous = head.flags&flagCapturing != 0, head.flags&flagSynchronous != 0
	c.Context, c.Stream, c.Kernel = uint32(r.context), 0, d.texts.fromTable(uint32(r.name)).text
	const perThread = noStream - 1
	switch handle := uint64(r.stream); {
	case handle == noStream:
		c.Stream = NoStream
	case handle == perThread:
		c.Stream = NoStream | h.Thread
	case handle > noStream:
		if handle != d.stream.handle {
			d.stream.handle = handle
			d.stream.id, d.stream.known = d.streams[handle]
		}
		if id := d.stream.id; d.stream.known {
			c.Context, c.Stream = uint32(id>>32), uint32(id)
		} else {
			c.Stream = NoStream | uint32(handle>>3) | 1<<30
		}
	}
	d.handle(c)
	return true
}

func (d *decoder) ran(h Header, head *recordHead, r *workRecord) {
	w := &d.work
	*w = Work{}
	w.Header, w.Start, w.End, w.Correlation = h, int64(r.start), int64(r.end), uint32(head.arg)
	w.Device, w.Context, w.Stream, w.Graph, w.Node = uint32(r.device), uint32(r.context), uint32(r.stream), uint32(r.graph), uint64(r.node)
	if d.joinedLate && w.Start > 0 && w.Start < d.started {
		return
	}
	// CUPTI gives zeros when it has no times, and nonsense when another tool has changed its
	// clock. Its estimate of the GPU's clock may be a little ahead.
	if w.Start < d.started || w.End < w.Start || w.End > h.Time+int64(time.Second) {
		w.Start, w.End = 0, 0
	}
	switch head.kind {
	case kindKernel:
		w.Op = OpKernel
		w.Kernel.Name = d.texts.fromTable(uint32(r.name)).text
		w.Kernel.Registers, w.Kernel.SharedMemory = uint32(r.registers), uint32(r.bytes)
		for i := range 3 {
			w.Kernel.Grid[i], w.Kernel.Block[i] = uint32(r.grid[i]), uint32(r.block[i])
		}
	case kindMemcpy:
		w.Op, w.Bytes = OpMemcpy, uint64(r.bytes)
		w.Copy = Copy{uint8(r.copy_kind), uint8(r.source), uint8(r.destination)}
		w.Batch = uint32(r.name)
		if int(r.migration) < len(migrations) {
			w.Migration = migrations[r.migration]
		}
	case kindMemset:
		w.Op, w.Bytes = OpMemset, uint64(r.bytes)
	case kindGraph:
		w.Op = OpGraph
	case kindJIT:
		if w.Start != 0 {
			d.handle(&Compile{h, w.Start, w.End, w.Correlation})
		}
		return
	}
	d.handle(w)
}
