package correlate

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/policy"
)

// A process holds what is still open in one traced process.
type process struct {
	*model.Process
	c        *Correlator
	number   uint32
	start    int64
	seed     model.SpanID
	ref      model.Ref // of its process span, which is the command's if it has the command's pid
	now      int64
	detached bool // it runs on

	threads map[uint32]*thread
	latest  *thread

	openRanges
	overlaps
	helpers
	launches
	outcomes
	capture policy.Capture
	graphs
	migrations
	compilers  int     // open ranges of a compiler
	waiters    int     // threads that are waiting for the GPU
	outside    home    // of what happens outside any range
	unseen     home    // of work whose launch was not seen
	compiling  home    // of what a compiler's own threads do
	windows    []*home // those with an open window
	waiting    []*traceNode
	awaiting   load // of those
	held       int  // events in trees that are not sealed yet, other than open ranges
	heldText   int  // their bytes
	dueTotals  []*totals
	shortages  []*shortage                  // that may be undecided
	shortageOf map[*event.Failure]*shortage // for marks that are not sealed yet
	roots
}

func (c *Correlator) newProcess(e *event.ProcessStart) *process {
	p := &process{
		Process: &model.Process{Job: c.command.Job, PID: e.PID, Executable: path.Base(e.Executable), Place: job.PlaceOf(e.Variables), Epoch: &c.epoch},
		c:       c, number: e.Process, start: e.Time, now: e.Time,
		seed:       c.ref.Span.Derive(uint64(e.Process)),
		shortageOf: map[*event.Failure]*shortage{},
		threads:    map[uint32]*thread{},
		openRanges: openRanges{started: map[uint64]*rangeNode{}, given: map[model.Ref]*rangeNode{}, requests: map[model.TraceID]int{}},
		overlaps:   overlaps{alike: map[likeness]int{}},
	}
	p.ref, p.outside.name = rootRef(p.Job.Seed, p.seed), p.Job.ProgramOf(p.Executable)
	if e.PID == c.command.PID {
		p.ref, p.outside.name = c.ref, p.Job.Program
	} else if c.join(c.ref, 1) {
		p.ref.Trace = c.ref.Trace
	}
	p.unseen.name, p.migrating.name, p.compiling.name = p.outside.name, p.outside.name, "compiler"
	// A launcher such as torchrun tells only its children what the job is.
	outer := &c.command.Place
	outer.Job = cmp.Or(outer.Job, p.Place.Job)
	// If it has divided the work anew, its own rank is of another numbering than theirs.
	if outer.Ranked && p.Place.Ranked && p.Place.Size != outer.Size {
		*outer = job.Place{Job: outer.Job, LocalRank: -1}
	}
	p.roots = newRoots(p)
	return p
}

func (p *process) handle(ev event.Event, h *event.Header) {
	// These come in any order between watermarks, so they must not move time on.
	switch e := ev.(type) {
	case *event.Work:
		p.ran(e)
		return
	case *event.Compile:
		p.compiles = append(p.compiles, *e)
		return
	}
	p.now = max(p.now, h.Time)
	switch e := ev.(type) {
	case *event.Push:
		p.open(p.thread(h), model.Pushed, uint64(e.Depth), e.Time, &e.Annotation, &e.Context, false)
	case *event.Pop:
		p.pop(p.thread(h), e)
	case *event.RangeStart:
		p.startRange(p.thread(h), e)
	case *event.RangeEnd:
		p.endRange(e)
	case *event.Mark:
		p.mark(p.thread(h), e)
	case *event.Deferred:
		p.deferred(p.thread(h), e)
	case *event.Call:
		p.call(p.thread(h), e)
	case *event.Return:
		p.returned(p.thread(h), e)
	case *event.Failure:
		if !p.capture.Off() {
			p.failed(p.thread(h), e)
		}
	case *event.Graph:
		p.changeGraph(p.thread(h), e)
	case *job.LiveGraph:
		p.restoreGraph(e)
	case *event.Watermark:
		p.advance(e.GPU)
	case *event.Detach:
		p.detached = true
	case *event.Switch:
		p.switched(e)
	case *event.DomainEnd:
		p.endDomain(e)
	case *event.Gap:
		p.gap(p.thread(h), e)
	case *event.ThreadStart:
		p.endThread(h)
		if t := p.thread(h); t.Name == "" {
			p.nameThread(t, e.Name)
		} else {
			p.learnRole(t, e.Name)
		}
	case *event.ThreadEnd:
		p.endThread(h)
	case *event.Name:
		if t := p.threads[uint32(e.ID)]; e.Of == event.NamedThread && t != nil {
			p.nameThread(t, e.Text)
		} else {
			p.SetName(e)
		}
	case *event.Device:
		p.SetDevice(e)
	case *event.Loss:
		p.lose(e)
	}
}

func (p *process) thread(h *event.Header) *thread {
	if p.latest != nil && p.latest.ID == h.Thread {
		return p.latest
	}
	t := p.threads[h.Thread]
	if t == nil {
		t = &thread{Thread: model.Thread{ID: h.Thread}, ids: sequence(p.seed.Derive(uint64(h.Thread), uint64(h.Time)))}
		p.threads[h.Thread] = t
		if name, ok := p.TakeThreadName(h.Thread); ok {
			p.nameThread(t, name)
		}
	}
	p.latest = t
	return t
}

func (p *process) nameThread(t *thread, name string) {
	t.Name = name
	p.learnRole(t, name)
}

// endThread leaves the thread's started ranges open, since another thread may end them.
func (p *process) endThread(h *event.Header) {
	if t := p.threads[h.Thread]; t != nil {
		p.hangUp(t, h.Time)
		p.closeAll(t.stacks.ranges(), h.Time, true)
		t.ended = true
		p.updateCandidate(t)
		delete(p.threads, h.Thread)
		p.latest = nil
	}
}

func (p *process) gap(t *thread, e *event.Gap) {
	p.hangUp(t, e.Time)
	t.openAtGap = p.opened
	if r := p.parentFor(t); r != nil {
		r.Incomplete = true
	}
	// Which range it was is unknown, and one left open would adopt all that follows.
	if e.LostEnd {
		p.closeAll(p.startedByDomain.ranges(), e.Time, true)
	}
}

func (p *process) lose(e *event.Loss) {
	reason := ledger.BufferFull
	switch e.Reason {
	case event.LostRanges:
		p.Ledger.Ranges += e.Count
	case event.LostMarks:
		p.Ledger.Marks += e.Count
	case event.LostUnsupported:
		reason = ledger.Unsupported
		p.Ledger.Marks += e.Count
	case event.LostBehindKernel:
		reason = ledger.BehindLongKernel
		p.Ledger.Work += e.Count
		p.capture.StoppedBehindKernel()
	case event.LostInCUPTI:
		reason = ledger.DroppedByCUPTI
		fallthrough
	case event.LostWork:
		p.Ledger.Work += e.Count
		p.lostWork += e.Count
	default:
		return // no event was lost, or none that can be counted
	}
	p.Ledger.Lost[reason] += e.Count
}

// advance does what is due by now, given that the work of calls before gpu has been delivered.
func (p *process) advance(gpu int64) {
	p.placeStrays()
	p.settleBefore(gpu)
	p.forgetGraphs()
	p.promoteLongRanges()
	p.closeWindows(p.heldText > maxHeldText)
	p.outliveShortages()
	p.releaseFinished()
	p.settleTotals()
	p.c.concludeOverdue()
	if w := p.c.Observer; w != nil {
		w.Reached(p.Process, p.gpu)
	}
}

// closeEverything ends what is open, whose own end will not be seen.
func (p *process) closeEverything(died bool) {
	for _, id := range slices.Sorted(maps.Keys(p.threads)) {
		p.hangUp(p.threads[id], p.now)
	}
	p.placeStrays()
	p.judgeAwaited(died)
	p.placeStrays()
	p.closeAll(p.all.appendTo(nil, inProcess), p.now, true)
	p.closeWindows(true)
}

// interrupt is for a stream with a hole. A range left open might adopt all that follows it.
func (p *process) interrupt() {
	p.closeEverything(false)
	p.settleAll(ledger.NotRecorded)
	p.decideShortages(false)
	// The hole may have had the end of a pause.
	p.switched(&event.Switch{On: true})
	p.switched(&event.Switch{GPU: true, On: true})
	p.releaseFinished()
}

func (p *process) end(at int64) {
	p.now = max(p.now, at)
	p.closeEverything(!p.detached)
	p.settleAll(ledger.NeverReported)
	p.outliveShortages()
	delete(p.c.processes, p.number)
	p.c.latest = nil
	if len(p.shortages) == 0 || p.detached {
		p.conclude(false)
		return
	}
	p.releaseFinished()
	p.c.ended = append(p.c.ended, p)
}

// conclude releases the last traces of a process that has ended, once it is known whether a lack of
// memory ended it.
func (p *process) conclude(ranOutOfMemory bool) {
	p.decideShortages(ranOutOfMemory)
	p.releaseFinished()
	if w := p.c.Observer; w != nil {
		w.Reached(p.Process, math.MaxInt64)
	}

	c := p.c
	c.command.Ledger.Add(&p.Ledger)
	p.capture.Finish(p.now, &c.command.Estimate)
	p.Untraced, p.Paused = p.capture.OffTime()
	c.command.Untraced, c.command.Paused = max(c.command.Untraced, p.Untraced), max(c.command.Paused, p.Paused)
	if p.ref != c.ref {
		c.emitProcess(p.Process, p.ref, p.start, p.now)
	}
}
