package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/ledger"
)

// maxQueued bounds the launches that wait for a CUPTI that has stopped reporting.
const maxQueued = 1 << 20

// launches is the part of a process that joins GPU work to calls.
type launches struct {
	byCorrelation map[uint32]*Launch // ids wrap around, so the newer call wins
	queue         []*Launch          // in the order called, until the GPU watermark passes
	gpu           int64              // that watermark
	strays        []stray
	unreported    uint64 // launches for which no work came
	abandoned     uint64 // those among them that were given up on, and whose work may yet come
	lostWork      uint64 // work that is known to be lost, and explains some of those
}

// A stray is work that cannot join its launch's trace.
type stray struct {
	launch *Launch
	home   *home
}

func (p *process) call(t *Thread, e *cupti.Call) {
	l := p.c.pool.newLaunch()
	l.ID, l.Time, l.Thread = t.ids.next(), e.Time, t
	l.op, l.optional, l.correlation, l.queued = e.Op, e.Capturing, e.Correlation, true
	p.byCorrelation[e.Correlation] = l
	p.queue = append(p.queue, l)
	p.held++
	p.placeLaunch(l, p.parentFor(t))
}

func (p *process) returned(e *cupti.Return) {
	if l := p.byCorrelation[e.Correlation]; l != nil && l.Thread.ID == e.Thread {
		l.returned = e.Time
		if e.Result != 0 {
			l.optional = true
			l.settle()
		}
	}
}

func (p *process) ran(e *cupti.Work) {
	p.Ledger.Work++
	l := p.byCorrelation[e.Correlation]
	if l != nil {
		l.reported = true
		// A kernel launch runs one kernel. Only the watermark tells when others are complete.
		if l.op == cupti.OpKernel && e.Op == cupti.OpKernel {
			l.settle()
		}
	} else if p.abandoned > 0 {
		p.abandoned--
		p.unreported--
	}
	if e.Start == 0 {
		p.Ledger.Lost[ledger.Untimed]++
		return
	}

	w := Work{Start: e.Start, End: e.End, Bytes: e.Bytes, Stream: Stream{e.Device, e.Context, e.Stream}, Op: e.Op, Copy: e.Copy}
	if e.Op == cupti.OpKernel {
		w.Kernel = p.c.internKernel(&e.Kernel)
	}
	if l == nil || l.released {
		l = p.stray(l, &w, e.Correlation)
	}
	l.Work = append(l.Work, w)
	if l.trace == nil {
		p.held++
	}
}

// stray makes a stand-in for a launch that was not seen, or whose trace has been exported.
func (p *process) stray(called *Launch, w *Work, correlation uint32) *Launch {
	l := p.c.pool.newLaunch()
	l.ID = p.seed.Derive(uint64(correlation), uint64(w.Start), uint64(w.Stream.Context)<<32|uint64(w.Stream.ID))
	l.Time, l.settled, l.reported = w.Start, true, true
	home := &p.unseen
	if called != nil {
		l.Time, l.Thread = called.Time, called.Thread
		home = cmp.Or(called.late, home)
	}
	p.strays = append(p.strays, stray{l, home})
	p.held++
	return l
}

// placeStrays sorts first, so that windows do not depend on the order of CUPTI's records.
func (p *process) placeStrays() {
	slices.SortFunc(p.strays, func(a, b stray) int {
		return cmp.Or(cmp.Compare(a.launch.Work[0].Start, b.launch.Work[0].Start), cmp.Compare(a.launch.ID, b.launch.ID))
	})
	for _, s := range p.strays {
		w := p.window(s.home, s.launch.Work[0].Start, s.launch.ID)
		w.Launches = append(w.Launches, s.launch)
	}
	clear(p.strays)
	p.strays = p.strays[:0]
}

func (l *Launch) settle() {
	if !l.settled && l.trace != nil {
		l.trace.pending--
	}
	l.settled = true
}

// missing reports whether l's work is known to have run without appearing in its trace.
func (l *Launch) missing() bool {
	return len(l.Work) == 0 && !l.optional && (l.reported || l.op == cupti.OpKernel)
}

func (p *process) settleBefore(gpu int64) {
	if gpu <= p.gpu && len(p.queue) <= maxQueued {
		return
	}
	p.gpu = max(p.gpu, gpu)
	excess := 0
	if len(p.queue) > maxQueued {
		excess = len(p.queue) - maxQueued/2
	}
	p.queue = slices.DeleteFunc(p.queue, func(l *Launch) bool {
		excess--
		// A copy of no bytes, or an empty graph, rightly causes no work.
		if l.returned != 0 && l.returned < p.gpu || l.settled && l.Time < p.gpu {
			p.forget(l, l.op == cupti.OpKernel)
			return true
		}
		if excess >= 0 {
			before := p.unreported
			p.forget(l, true)
			p.abandoned += p.unreported - before
		}
		return excess >= 0
	})
}

// settleAll is for a process that has ended.
func (p *process) settleAll() {
	for _, l := range p.queue {
		p.forget(l, true)
	}
	p.queue = nil
	unexplained := p.unreported - min(p.unreported, p.lostWork)
	p.Ledger.Work += unexplained
	p.Ledger.Lost[ledger.NeverReported] += unexplained
}

func (p *process) forget(l *Launch, expected bool) {
	if expected && !l.reported && !l.optional {
		p.unreported++
		l.reported = true // so that it counts as missing, whatever its kind
	}
	l.settle()
	if p.byCorrelation[l.correlation] == l {
		delete(p.byCorrelation, l.correlation)
	}
	l.queued = false
	p.c.pool.freeLaunch(l)
}
