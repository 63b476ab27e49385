package spans

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// processBytes is about the size of a process's encoded resources.
const processBytes = 1 << 10

// process holds what is encoded once for each process.
type process struct {
	host, gpu *exporter.Resource
	streams   memo.Table[model.Stream, exporter.Attributes]
	stream    model.Stream // the latest
	latest    exporter.Attributes
	version   int // of the names in streams
}

func (b *Builder) lookUp(p *model.Process) *process {
	if known, ok := b.processes.Get(p); ok {
		return known
	}
	known := &process{host: resource(p, p.Job.Service())}
	known.gpu = known.host
	if !b.SingleService {
		known.gpu = resource(p, p.Job.Service()+"-gpu")
	}
	b.processes.Put(p, known, processBytes, maxCached)
	return known
}

func resource(p *model.Process, service string) *exporter.Resource {
	a := exporter.Attributes(nil).String(job.ServiceName, service).Int("process.pid", int64(p.PID))
	a = optional(a, job.JobID, p.Job.ID(p.Place))
	own := map[string]bool{job.ServiceName: true, "process.pid": true, job.JobID: true}
	number := func(key string, value int, known bool) {
		if own[key] = known; known {
			a = a.Int(key, int64(value))
		}
	}
	number("gpuspan.rank", p.Place.Rank, p.Place.Ranked)
	number("gpuspan.local_rank", p.Place.LocalRank, p.Place.LocalRank >= 0)
	number("gpuspan.world_size", p.Place.Size, p.Place.Size > 0)
	for _, attribute := range p.Job.Resource {
		if !own[attribute.Key] {
			a = a.String(attribute.Key, attribute.Value)
		}
	}
	return exporter.NewResource(a)
}

// processAttributes follows OpenTelemetry's conventions for command-line programs.
func processAttributes(a exporter.Attributes, p *model.Process) (_ exporter.Attributes, failure string) {
	a = a.String("process.executable.name", p.Executable).Int("process.pid", int64(p.PID))
	if p.Exit.Known {
		a = a.Int("process.exit.code", int64(p.Exit.Code))
	}
	signal := syscall.Signal(p.Exit.Signal)
	switch {
	case len(p.OutOfMemory) > 0:
		a = a.String("error.type", naming.OutOfMemory)
	case signal != 0:
		name := unix.SignalName(signal)
		if name == "" {
			name = signal.String()
		}
		a, failure = a.String("error.type", name), "killed by "+name
	case p.Exit.Code != 0:
		a, failure = a.String("error.type", "_OTHER"), fmt.Sprintf("exit status %d", p.Exit.Code)
	}

	l := &p.Ledger
	a = a.Int("gpuspan.ranges", int64(l.Ranges)).Int("gpuspan.marks", int64(l.Marks)).Int("gpuspan.gpu.ops", int64(l.Work)).Int("gpuspan.calls", int64(l.Calls))
	if p.Untraced > 0 {
		a = a.Int("gpuspan.gpu.untraced_ns", p.Untraced)
	}
	e := p.Estimate
	if e.Skipped > 0 {
		a = a.Int("gpuspan.gpu.estimated_ops", int64(e.Ops)).Int("gpuspan.gpu.estimated_time_ns", e.Time)
	}
	a = a.Int("gpuspan.lost", int64(l.TotalLost()))
	for reason, n := range l.Lost {
		if n > 0 {
			a = a.Int("gpuspan.lost."+ledger.Reason(reason).Key(), int64(n))
		}
	}
	return a, failure
}
