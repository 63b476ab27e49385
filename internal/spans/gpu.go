package spans

import (
	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// workKey is what makes one piece of work like another.
type workKey struct {
	kernel *cupti.Kernel
	op     cupti.Op
	copy   cupti.Copy
}

type workInfo struct {
	name       string
	attributes exporter.Attributes
}

type kernelName struct{ short, full string }

func (b *Builder) launch(l *correlate.Launch, parent correlate.SpanID) bool {
	for i := range l.Work {
		w := &l.Work[i]
		info := b.describe(workKey{w.Kernel, w.Op, w.Copy})
		s := b.begin(b.process.gpu, l.WorkID(i), parent, info.name, w.Start, w.End)
		a := append(append(s.Attributes, info.attributes...), b.stream(w.Stream)...)
		if w.Op != cupti.OpKernel {
			a = a.Int("cuda.bytes", int64(w.Bytes))
		}
		if l.Thread != nil {
			a = a.Int("cuda.launch.delay_ns", w.Start-l.Time).Int("thread.id", int64(l.Thread.ID))
		}
		s.Attributes = flag(a, "gpuspan.parent.inferred", l.Inferred)
		if !b.yield(s) {
			return false
		}
	}
	return true
}

func (b *Builder) describe(key workKey) *workInfo {
	if info := b.work[key]; info != nil {
		return info
	}
	var a exporter.Attributes
	name := naming.Transfer(key.op, key.copy)
	switch k := key.kernel; {
	case k != nil:
		names, known := b.names[k.Name]
		if !known {
			names.short, names.full = naming.Kernel(k.Name)
			b.names = cache(b.names, k.Name, names)
		}
		name = names.short
		a = a.String("gpuspan.kind", "kernel").String("cuda.kernel.name", names.full).
			Ints("cuda.kernel.grid", int64(k.Grid[0]), int64(k.Grid[1]), int64(k.Grid[2])).
			Ints("cuda.kernel.block", int64(k.Block[0]), int64(k.Block[1]), int64(k.Block[2])).
			Int("cuda.kernel.registers", int64(k.Registers)).Int("cuda.kernel.shared_memory", int64(k.SharedMemory))
	case key.op == cupti.OpMemset:
		a = a.String("gpuspan.kind", "memset")
	default:
		a = a.String("gpuspan.kind", "memcpy").String("cuda.memcpy.kind", naming.CopyKind(key.copy))
		a = optional(a, "cuda.memcpy.host_memory", naming.HostMemory(key.copy))
	}
	info := &workInfo{name, a}
	b.work = cache(b.work, key, info)
	return info
}

func (b *Builder) stream(s correlate.Stream) exporter.Attributes {
	p, names := b.process, &b.trace.Process.Names
	if p.version != names.Version {
		p.streams, p.version = nil, names.Version
	}
	a, known := p.streams[s]
	if !known {
		device, name := names.Device(s.Device)
		a = a.Int("cuda.device.index", int64(s.Device))
		a = optional(a, "cuda.device.uuid", device.UUID)
		a = optional(a, "cuda.device.model", device.Model)
		a = optional(a, "cuda.device.name", name)
		a = optional(a.Int("cuda.stream.id", int64(s.ID)), "cuda.stream.name", names.StreamName(s))
		p.streams = cache(p.streams, s, a)
	}
	return a
}
