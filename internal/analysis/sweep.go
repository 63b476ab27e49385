package analysis

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// sweepLag allows for a process, or a recording, that has not reported its first work yet.
	sweepLag = int64(250*time.Millisecond + stats.MaxLead)
	// migrationLag replaces sweepLag once there are migrations, since the watermark says nothing of those.
	migrationLag = int64(2 * time.Second)
	sweepPeriod  = int64(100 * time.Millisecond)
	// maxUnswept bounds the work that a device keeps while a long kernel holds back the watermark.
	maxUnswept = 1 << 20
	maxResumed = 1 << 16
)

// A sweep goes through each device's work in order of time, some way behind the stream, to find the
// idle gaps. All its times are since 1970.
type sweep struct {
	devices map[*stats.Device]*device
	current map[*stats.Device]*device // those that have had work in this turn of the replay
	due     int64                     // when to sweep further
	lag     int64                     // 0 means sweepLag
	gaps
}

// A process is what the analysis knows of one while it runs.
type process struct {
	*model.Process
	reached int64   // all its work from before this time has been reported; 0 without CUDA
	device  *device // of its latest work
	resumed []int64 // the times at which capture came on again, with no work swept since
}

type device struct {
	*stats.Device
	name     string
	unswept  []piece
	unsorted bool
	fitter   fitter

	begun   bool                 // some work has been swept
	until   [stats.Classes]int64 // when the swept work of this class and of the lower ones ends
	covered [stats.Classes]int64 // the time that the same work covers
}

// busyUntil returns when all the swept work ends.
func (d *device) busyUntil() int64 { return d.until[stats.Copy] }

// A piece is what the sweep keeps of a piece of GPU work.
type piece struct {
	start, end, launched int64
	process              *process
	variant              *stats.Variant
}

func (a *Analysis) process(from *model.Process) *process {
	if a.latest != nil && a.latest.Process == from {
		return a.latest
	}
	a.latest = a.processes[from]
	if a.latest == nil {
		a.latest = &process{Process: from}
		lazy.Set(&a.processes, from, a.latest)
	}
	return a.latest
}

// Ran implements [model.Observer].
func (a *Analysis) Ran(from *model.Process, l *model.Launch, w *model.Work) {
	p, totals := a.process(from), a.totals.AddWork(from, l, w)
	if p.device == nil || p.device.Device != totals {
		if a.devices[totals] == nil {
			lazy.Set(&a.devices, totals, &device{Device: totals, fitter: fitter{narrowed: a.scope != nil}})
		}
		p.device = a.devices[totals]
		lazy.Set(&a.current, totals, p.device)
	}
	d := p.device
	next := piece{
		start: p.Date(w.Start), end: p.Date(w.End), launched: p.Date(l.Time),
		process: p, variant: a.tables.VariantOf(w),
	}
	if w.Migration != 0 {
		a.lag = migrationLag
	}
	if len(d.unswept) > 0 && next.start < d.unswept[len(d.unswept)-1].start {
		d.unsorted = true
	}
	d.unswept = append(d.unswept, next)
	if len(d.unswept) >= maxUnswept {
		d.sweep(&a.gaps, d.unswept[maxUnswept/2].start+1)
	}
}

// Stalled implements [model.Observer].
func (*Analysis) Stalled(*model.Process, *model.Stall, *model.Range) {}

// Reached implements [model.Observer].
func (a *Analysis) Reached(from *model.Process, gpu int64) {
	a.totals.Reached(from, gpu)
	p := a.process(from)
	switch {
	case gpu == math.MaxInt64:
		delete(a.processes, from)
		a.latest = nil
	case gpu > 0:
		p.reached = p.Date(gpu)
		a.sweepIfDue(p.reached)
	}
}

// Switched implements [model.Observer].
func (a *Analysis) Switched(from *model.Process, at int64, on bool) {
	a.totals.Switched(from, at, on)
	p := a.process(from)
	if on {
		p.resumeAt(p.Date(at))
	}
}

// Interrupted says that command's recording has a hole after the given time since 1970.
// A GPU is not known to have been idle during a hole.
func (a *Analysis) Interrupted(command *model.Process, at int64) {
	a.totals.Interrupted(command, at)
	for _, p := range a.processes {
		if p.Job == command.Job {
			p.resumeAt(at + 1)
		}
	}
}

func (p *process) resumeAt(at int64) {
	if len(p.resumed) < maxResumed {
		p.resumed = append(p.resumed, at)
	}
}

// resumesWith reports whether next is p's first work after a pause.
func (p *process) resumesWith(next *piece) (resumes bool) {
	for len(p.resumed) > 0 && p.resumed[0] <= next.launched {
		p.resumed, resumes = p.resumed[1:], true
	}
	return resumes
}

// sweepIfDue sweeps up to a little before the process that has reported least.
func (a *Analysis) sweepIfDue(now int64) {
	if now < a.due {
		return
	}
	a.due = now + sweepPeriod
	horizon := now
	for _, p := range a.processes {
		horizon = min(horizon, cmp.Or(p.reached, horizon))
	}
	a.sweepTo(horizon - cmp.Or(a.lag, sweepLag))
}

func (s *sweep) sweepTo(horizon int64) {
	for _, d := range s.current {
		d.sweep(&s.gaps, horizon)
	}
	s.forgetActivities(horizon, s.current)
}

// TurnEnded finishes the devices of the recordings that have been read, before others are read from their beginnings.
func (a *Analysis) TurnEnded(sameHost bool) {
	a.sweepTo(math.MaxInt64)
	a.due, a.activities = 0, a.activities[:0]
	if sameHost {
		return
	}
	for _, d := range a.current {
		d.unswept = nil
		d.Retire()
	}
	clear(a.current)
}

func (d *device) sweep(g *gaps, horizon int64) {
	if d.unsorted {
		slices.SortStableFunc(d.unswept, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
		d.unsorted = false
	}
	n := 0
	for ; n < len(d.unswept) && d.unswept[n].start < horizon; n++ {
		next := &d.unswept[n]
		if !d.begun {
			d.begun, d.until[stats.Copy] = true, next.start
		}
		idle := max(next.start-d.busyUntil(), 0)
		if next.process.resumesWith(next) {
			idle = 0 // what the GPU did meanwhile is unknown
		}
		g.note(d, next, idle)
		for c := next.variant.Class; c < stats.Classes; c++ {
			d.covered[c] += max(next.end-max(next.start, d.until[c]), 0)
			d.until[c] = max(d.until[c], next.end)
		}
	}
	d.fitter.add(d.UUID, d.unswept[:n], horizon)
	d.unswept = d.unswept[:copy(d.unswept, d.unswept[n:])]
}
