package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/playback"
)

const (
	// sweepLag allows for a process, or a recording, that has not reported its first work yet.
	sweepLag = int64(250*time.Millisecond + playback.Lead)
	// migrationLag replaces it once there are migrations, of which the watermark says nothing.
	migrationLag = int64(2 * time.Second)
	sweepPeriod  = int64(100 * time.Millisecond)
	// maxUnswept bounds the work that waits, for a device, while a kernel holds back the watermark.
	maxUnswept = 1 << 20
)

// A sweep goes through each device's work in order of time, some way behind the stream.
// All its times are since 1970.
type sweep struct {
	devices map[string]*device // by UUID
	next    int64              // when to go on
	lag     int64              // if it is not sweepLag
	gaps
}

// A process is what is known of one while it runs.
type process struct {
	*model.Process
	reached  int64 // all its work from before this has come; 0 without CUDA
	devices  map[uint32]*device
	latest   *device
	index    uint32  // of that
	compiles bool    // with XLA
	resumed  []int64 // when capture came on again, with no work swept since
	causes
}

type device struct {
	event.Device
	host, name string
	unswept    []piece
	sorted     bool

	first    int64
	untraced int64
	until    [classes]int64 // when the work so far of this class, and of those before it, ends
	covered  [classes]int64 // the time that this work covers
	last     piece
	costs
}

// A piece is GPU work, in brief.
type piece struct {
	start, end, launched int64
	process              *process
	variant              *variant
	bytes                uint64
	inGraph, migrates    bool
}

func (a *Analysis) process(from *model.Process) *process {
	if a.latest == nil || a.latest.Process != from {
		if a.latest = a.processes[from]; a.latest == nil {
			a.latest = &process{Process: from}
			set(&a.processes, from, a.latest)
		}
	}
	return a.latest
}

// Ran implements [model.Observer].
func (a *Analysis) Ran(from *model.Process, l *model.Launch, w *model.Work) {
	p := a.process(from)
	d := p.latest
	if d == nil || p.index != w.Stream.Device {
		d = p.devices[w.Stream.Device]
	}
	if d == nil {
		described, _ := p.Device(w.Stream.Device)
		described.Index = w.Stream.Device
		key := cmp.Or(described.UUID, p.Job.Host()+string(rune(described.Index)))
		if d = a.devices[key]; d == nil {
			d = &device{Device: described, host: p.Job.Host(), sorted: true}
			set(&a.devices, key, d)
		}
		set(&p.devices, w.Stream.Device, d)
	}
	p.latest, p.index = d, w.Stream.Device
	next := piece{p.Date(w.Start), p.Date(w.End), p.Date(l.Time), p, a.variantOf(w), w.Bytes, w.Graph != 0, w.Migration != 0}
	if next.migrates {
		a.lag = migrationLag
	}
	if n := len(d.unswept); n > 0 && next.start < d.unswept[n-1].start {
		d.sorted = false
	}
	if d.unswept = append(d.unswept, next); len(d.unswept) >= maxUnswept {
		d.sweep(&a.gaps, d.unswept[maxUnswept/2].start+1)
	}
}

// Stalled implements [model.Observer].
func (a *Analysis) Stalled(from *model.Process, l *model.Stall, r *model.Range) {
	p := a.process(from)
	s := stall{end: p.Date(l.Returned), duration: l.Returned - l.Time, waits: l.Kind.Waits()}
	// XLA's ranges say when it compiles, and it gives many kernels one name.
	s.explicit = (l.Op == event.OpLoad || l.Kind == model.JIT) && (r == nil || r.Domain != naming.XLADomain)
	if r != nil && !r.Proxy {
		s.where = a.brief(r.Name)
	}
	p.note(s)
}

// Reached implements [model.Observer].
func (a *Analysis) Reached(from *model.Process, gpu int64) {
	switch p := a.process(from); {
	case gpu == math.MaxInt64:
		delete(a.processes, from)
		a.latest = nil
	case gpu > 0:
		if p.reached = p.Date(gpu); p.reached >= a.next {
			a.next = p.reached + sweepPeriod
			horizon := p.reached
			for _, other := range a.processes {
				horizon = min(horizon, cmp.Or(other.reached, horizon))
			}
			a.sweepTo(horizon - cmp.Or(a.lag, sweepLag))
		}
	}
}

// Switched implements [model.Observer].
func (a *Analysis) Switched(from *model.Process, at int64, on bool) {
	if p := a.process(from); on && len(p.resumed) < maxStalls {
		p.resumed = append(p.resumed, p.Date(at))
	}
}

// Interrupted implements [playback.Interruptible]. A GPU is not known to have been idle during a hole.
func (a *Analysis) Interrupted(command *model.Process, at int64) {
	for _, p := range a.processes {
		if p.Job == command.Job && len(p.resumed) < maxStalls {
			p.resumed = append(p.resumed, at+1)
		}
	}
}

// resumesWith reports whether next is p's first work after a pause.
func (p *process) resumesWith(next *piece) (resumes bool) {
	for ; len(p.resumed) > 0 && p.resumed[0] <= next.launched; p.resumed = p.resumed[1:] {
		resumes = true
	}
	return resumes
}

func (s *sweep) sweepTo(horizon int64) {
	for _, d := range s.devices {
		d.sweep(&s.gaps, horizon)
	}
	s.forgetActivities(horizon, s.devices)
}

func (d *device) sweep(g *gaps, horizon int64) {
	if !d.sorted {
		slices.SortStableFunc(d.unswept, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
		d.sorted = true
	}
	n := 0
	for ; n < len(d.unswept) && d.unswept[n].start < horizon; n++ {
		next := &d.unswept[n]
		if d.first == 0 {
			d.first, d.until[copies] = next.start, next.start
		}
		idle := max(next.start-d.until[copies], 0)
		if next.process.resumesWith(next) { // what the GPU did meanwhile is unknown
			d.untraced, idle = d.untraced+idle, 0
		}
		g.note(d, next, idle)
		d.explain(next, idle)
		for c := next.variant.class; c < classes; c++ {
			d.covered[c] += max(next.end-max(next.start, d.until[c]), 0)
			d.until[c] = max(d.until[c], next.end)
		}
		d.last = *next
	}
	d.unswept = d.unswept[:copy(d.unswept, d.unswept[n:])]
}
