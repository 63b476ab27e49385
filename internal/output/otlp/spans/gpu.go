package spans

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// workKey is what makes one piece of work like another.
type workKey struct {
	kernel *model.Kernel
	op     event.Op
	copy   event.Copy
	cause  event.Migration
	mixed  bool // it stands for launches of several shapes
}

func (b *Builder) onGPU(s *exporter.Span, n *shape.Node) {
	a, l, w, folded := s.Attributes, n.Launch, n.Work, n.Fold.Count > 0
	switch n.Kind {
	case shape.Replayed:
		s.Attributes = b.shared(a.String("gpuspan.kind", "range").Bool("gpuspan.replayed", true), n, "")
		return
	case shape.Graph:
		a = b.device(a.String("gpuspan.kind", "graph").Int("cuda.graph.id", int64(w.Graph)), w.Stream.Device)
	default:
		a = b.operation(a, n)
	}
	if l.Thread != nil && !folded {
		a = a.Int("cuda.launch.delay_ns", n.Start-l.Time)
	}
	if l.Thread != nil && !n.Fold.Threads {
		a = a.Int("thread.id", int64(l.Thread.ID))
	}
	s.Attributes = flag(a, "gpuspan.parent.inferred", l.Inferred || n.Fold.Inferred)
}

func (b *Builder) operation(a exporter.Attributes, n *shape.Node) exporter.Attributes {
	w := n.Work
	key := workKey{w.Kernel, w.Op, w.Copy, w.Migration, n.Fold.Launches}
	if a = append(a, b.recentWork.Get(memo.Address(w.Kernel), key, func() exporter.Attributes { return b.describe(key) })...); n.Fold.Streams {
		a = b.device(a, w.Stream.Device)
	} else {
		a = append(a, b.stream(w.Stream)...)
	}
	bytes, copies := w.Bytes, uint64(w.Batch)
	if n.Fold.Count > 0 {
		bytes, copies = n.Fold.Bytes, n.Fold.Copies
	}
	switch w.Op {
	case event.OpKernel:
		sizes := n.Launch.ParamSizes(w)
		if sizes != nil && !n.Fold.Launches {
			list := make([]int64, 0, 32)
			for _, size := range sizes {
				list = append(list, int64(size))
			}
			a = a.Ints("cuda.kernel.param_sizes", list...)
		}
	case event.OpGraph:
		a = a.Int("cuda.graph.id", int64(w.Graph))
	case event.OpMemcpy:
		if copies > n.Fold.Count {
			a = a.Int("cuda.memcpy.count", int64(copies))
		}
		if n.GPUTime > 0 {
			a = a.Int("cuda.memcpy.bytes_per_second", int64(float64(bytes)*1e9/float64(n.GPUTime)))
		}
		fallthrough
	case event.OpMemset:
		a = a.Int("cuda.bytes", int64(bytes))
	}
	return a
}

func (b *Builder) describe(key workKey) exporter.Attributes {
	a, known := b.work.Get(key)
	if known {
		return a
	}
	k := key.kernel
	switch {
	case k != nil:
		a = a.String("gpuspan.kind", "kernel").String("cuda.kernel.name", k.Full)
		if k.Kind != naming.Other {
			a = a.String("cuda.kernel.kind", k.Kind.String())
		}
		if !key.mixed {
			a = a.Ints("cuda.kernel.grid", int64(k.Grid[0]), int64(k.Grid[1]), int64(k.Grid[2])).
				Ints("cuda.kernel.block", int64(k.Block[0]), int64(k.Block[1]), int64(k.Block[2])).
				Int("cuda.kernel.registers", int64(k.Registers)).Int("cuda.kernel.shared_memory", int64(k.SharedMemory))
			a = withOccupancy(a, k)
		}
	case key.op == event.OpMemset:
		a = a.String("gpuspan.kind", "memset")
	case key.op == event.OpGraph:
		a = a.String("gpuspan.kind", "graph")
	default:
		a = a.String("gpuspan.kind", "memcpy").String("cuda.memcpy.kind", naming.CopyKind(key.copy))
		a = optional(a, "cuda.memcpy.host_memory", naming.HostMemory(key.copy))
		a = optional(a, "cuda.memcpy.cause", naming.MigrationCause(key.cause))
	}
	size := len(a)
	if key.kernel != nil {
		size += len(key.kernel.Name) + len(key.kernel.Full)
	}
	b.work.Put(key, a, size, maxCached)
	return a
}

func withOccupancy(a exporter.Attributes, k *model.Kernel) exporter.Attributes {
	if k.LocalMemory > 0 {
		a = a.Int("cuda.kernel.local_memory", int64(k.LocalMemory))
	}
	o := &k.Occupancy
	if o.Blocks == 0 {
		return a
	}
	return a.Float("cuda.kernel.occupancy", o.Share).String("cuda.kernel.occupancy_limit", o.Limit.String()).
		Int("cuda.kernel.blocks_per_sm", int64(o.Blocks)).Float("cuda.kernel.waves", o.Waves)
}

func (b *Builder) stream(s model.Stream) exporter.Attributes {
	p, names := b.process, &b.trace.Process.Names
	if p.version != names.Version {
		p.streams, p.latest, p.version = memo.Table[model.Stream, exporter.Attributes]{}, nil, names.Version
	}
	if p.latest != nil && p.stream == s {
		return p.latest
	}
	a, known := p.streams.Get(s)
	if !known {
		a = b.device(a, s.Device)
		if s.ID != event.NoStream {
			a = optional(a.Int("cuda.stream.id", int64(s.ID)), "cuda.stream.name", names.StreamName(s))
		}
		p.streams.Put(s, a, len(a), maxCached)
	}
	p.stream, p.latest = s, a
	return a
}

func (b *Builder) device(a exporter.Attributes, index uint32) exporter.Attributes {
	device, name := b.trace.Process.Device(index)
	a = optional(a.Int("cuda.device.index", int64(index)), "cuda.device.uuid", device.UUID)
	return optional(optional(a, "cuda.device.model", device.Model), "cuda.device.name", name)
}
