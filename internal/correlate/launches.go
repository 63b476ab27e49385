package correlate

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxQueued bounds the launches that wait for a CUPTI that has stopped reporting.
const maxQueued = 1 << 20

// clockError is more than the GPU's times ever differ from the host's.
const clockError = int64(time.Second)

// launches is the part of a process that joins GPU work to calls.
type launches struct {
	byCorrelation index           // of two calls with one id, the newer
	correlation   uint64          // the latest call's, unwrapped
	queue         []*callNode     // in the order called, until the GPU watermark passes
	gpu           int64           // that watermark
	unmatched     []event.Work    // since the last watermark
	compiles      []event.Compile // likewise
	strays        []stray
	unreported    uint64 // launches for which no work came
	abandoned     uint64 // those among them that were given up on, and whose work may yet come
	lostWork      uint64 // work that is known to be lost, and explains some of those
}

// A stray is work that cannot join its launch's trace.
type stray struct {
	launch *callNode
	home   *home
	start  int64
}

// unwrap widens a correlation id, which has 32 bits, to the nearest that there has been.
func (p *process) unwrap(correlation uint32) uint64 {
	return p.correlation + uint64(int32(correlation-uint32(p.correlation)))
}

// launch makes the Launch of the call that t is in. If expected, it waits for CUPTI's records.
func (p *process) launch(t *thread, expected bool) *callNode {
	l := p.c.pool.newLaunch()
	l.Thread = &t.Thread
	l.ID, l.Time, l.thread, l.Op, l.correlation = t.ids.next(), t.call.time, t, t.call.op, t.call.correlation
	if l.queued, l.settled = expected, !expected; expected {
		p.byCorrelation.put(l)
		p.queue = append(p.queue, l)
	}
	p.held++
	return l
}

// launchOf returns the launch that caused what began at start, which is 0 if unknown.
func (p *process) launchOf(correlation uint32, start int64) *callNode {
	// Work that outlasted a whole round of ids has that of a call which came after it began.
	if l := p.byCorrelation.get(p.unwrap(correlation)); l != nil && (start == 0 || start >= l.Time-clockError) {
		return l
	}
	return nil
}

func (p *process) ran(e *event.Work) {
	if e.Migration != 0 {
		p.migrated = append(p.migrated, *e)
		return
	}
	l := p.launchOf(e.Correlation, e.Start)
	if l != nil {
		p.join(l, e)
	} else {
		p.unmatched = append(p.unmatched, *e)
	}
}

// join adds work to its launch, which is nil if that was not seen.
func (p *process) join(l *callNode, e *event.Work) {
	if l == nil && p.launchedWhileOff(e.Correlation, e.Start) {
		return
	}
	if p.Ledger.Work++; l != nil {
		l.reported = true
		// These have one record. Only the watermark tells when others are complete.
		if l.Op == e.Op && (e.Op == event.OpKernel || e.Op == event.OpGraph) {
			l.settle()
		}
	} else if p.abandoned > 0 {
		p.abandoned--
		p.unreported--
	}
	if e.Start == 0 {
		if p.Ledger.Lost[ledger.Untimed]++; l != nil {
			p.cameUntimed(l, e)
		}
		return
	}

	if l == nil || l.released {
		l = p.stray(l, e)
	}
	p.addWork(l, e)
}

func (p *process) addWork(l *callNode, e *event.Work) {
	w := p.c.pool.addWork(l)
	w.Start, w.End, w.Bytes, w.Stream = e.Start, e.End, e.Bytes, model.Stream{Device: e.Device, Context: e.Context, ID: e.Stream}
	w.Graph, w.Batch, w.Op, w.Copy, w.Migration = e.Graph, e.Batch, e.Op, e.Copy, e.Migration
	if e.Op == event.OpKernel {
		w.Kernel = p.c.internKernel(&e.Kernel)
	}
	if e.Graph != 0 {
		w.Node = p.nodeAt(e.Node, l.Time)
	}
	p.capture.Ran(l.Time, e.End-e.Start)
	if p.c.Observer != nil {
		p.c.Observer.Ran(p.Process, &l.Launch, w)
	}
	if l.trace == nil {
		p.held++
	}
}

// stray makes a stand-in for a launch that was not seen, or whose trace has been exported.
func (p *process) stray(called *callNode, w *event.Work) *callNode {
	l := p.c.pool.newLaunch()
	l.ID = p.seed.Derive(uint64(w.Correlation), uint64(w.Start), uint64(w.End), uint64(w.Context)<<32|uint64(w.Stream))
	l.Time, l.settled, l.reported = w.Start, true, true
	home := &p.unseen
	if called != nil {
		l.Time, l.thread, l.KernelParamSizes = called.Time, called.thread, called.KernelParamSizes
		l.Thread = called.Thread
		home = cmp.Or(called.late, home)
	}
	p.strays = append(p.strays, stray{l, home, w.Start})
	p.held++
	return l
}

// placeStrays sorts first, so that windows do not depend on the order of CUPTI's records.
func (p *process) placeStrays() {
	for i := range p.unmatched {
		e := &p.unmatched[i]
		p.join(p.launchOf(e.Correlation, e.Start), e)
	}
	for i := range p.compiles {
		p.compiled(&p.compiles[i])
	}
	p.unmatched, p.compiles = emptied(p.unmatched), emptied(p.compiles)
	p.judgeUntimed()
	p.placeMigrations()
	slices.SortFunc(p.strays, func(a, b stray) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.launch.ID, b.launch.ID))
	})
	for _, s := range p.strays {
		p.c.pool.addLaunch(p.window(s.home, s.start, s.launch.ID), s.launch)
	}
	clear(p.strays)
	p.strays = p.strays[:0]
}

func (l *callNode) settle() {
	if !l.settled && l.trace != nil {
		l.trace.pending--
	}
	l.settled = true
}

// missing reports whether l's work is known to have run without appearing in its trace.
func (l *callNode) missing() bool {
	return len(l.Work) == 0 && !l.optional && (l.reported || l.Op == event.OpKernel)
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
	p.queue = slices.DeleteFunc(p.queue, func(l *callNode) bool {
		excess--
		// A copy of no bytes, or an empty graph, rightly causes no work.
		if l.Returned != 0 && l.Returned < p.gpu || l.settled && l.Time < p.gpu {
			p.forget(l, l.Op == event.OpKernel)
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

// settleAll gives up on all work that has not come.
func (p *process) settleAll(why ledger.Reason) {
	for _, l := range p.queue {
		p.forget(l, true)
	}
	p.queue = nil
	unexplained := p.unreported - min(p.unreported, p.lostWork)
	p.Ledger.Work += unexplained
	p.Ledger.Lost[why] += unexplained
	p.unreported, p.abandoned, p.lostWork = 0, 0, 0
}

func (p *process) forget(l *callNode, expected bool) {
	if expected && !l.reported && !l.optional {
		p.unreported++
		l.reported = true // so that it counts as missing, whatever its kind
	}
	l.settle()
	p.byCorrelation.remove(l)
	l.queued = false
	p.c.pool.freeLaunch(l)
}
