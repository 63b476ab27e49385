package correlate

import (
	"math"
	"path"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/collectives"
	"github.com/gpuspan/gpuspan/internal/correlate/graphs"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/correlate/memory"
	"github.com/gpuspan/gpuspan/internal/correlate/shares"
	"github.com/gpuspan/gpuspan/internal/correlate/steps"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/policy"
)

// A process holds what is still open in one traced process. Its methods pass each event to its parts.
type process struct {
	*model.Process
	run      *Correlator
	number   uint32
	seed     model.SpanID
	ref      model.Ref // its process span, which is the command's if it has the command's pid
	now      int64
	detached bool // tracing has ended, but the process runs on

	capture  policy.Capture
	watchdog watchdog

	// These parts decide where something goes.
	threads  threads
	open     openRanges
	given    givenRanges
	overlaps overlaps
	helpers  helpers
	windows  windows

	// These name the code behind work that a framework launches.
	forwardCalls    forwardCalls
	backwardCallers backwardCallers
	attributed      event.Call // the latest call whose stack was replaced

	// These follow GPU work and failures.
	launches  *launches.Table
	graphs    *graphs.Table
	backlog   backlog
	shortages shortages
	memory    *memory.Book

	collectives *collectives.Table

	// These find the steps.
	steps    *steps.Tracker
	feed     stepFeed
	finished finishedSteps

	// These give each request its share of the batches' time.
	shares   *shares.Table
	hasLinks bool // there has been a link mark

	// These turn trees into traces.
	held    held
	waiting waitingTraces
	merges  dueMerges
	roots   roots
}

func newProcess(c *Correlator, e *event.ProcessStart) *process {
	p := &process{
		Process: &model.Process{Job: c.command.Job, PID: e.PID, Start: e.Time, Executable: path.Base(e.Executable), Place: job.PlaceOf(e.Variables), Epoch: &c.epoch, GPUs: &c.gpus},
		run:     c, number: e.Process, seed: c.ref.Span.Derive(uint64(e.Process)), now: e.Time,
		threads: newThreads(), open: newOpenRanges(), given: newGivenRanges(), overlaps: newOverlaps(&c.names),
	}
	p.ref = rootRef(p.Job.Seed, p.seed)
	program := p.Job.ProgramOf(p.Executable)
	if e.PID == c.command.PID {
		p.ref, program = c.ref, p.Job.Program
	} else if c.caller.join(c.ref, 1) {
		p.ref.Trace = c.ref.Trace
	}
	p.windows = newWindows(program, c.config.MaxTraceSpans)
	p.launches = launches.NewTable(&c.calls, &p.Ledger)
	p.graphs = graphs.NewTable(p.warnOfTooManyGraphs)
	p.collectives = collectives.NewTable(p.Process)
	p.steps, p.finished = steps.NewTracker(&c.kinds, p.stepped), newFinishedSteps()
	p.shares = shares.NewTable(e.Time, p.emitShare, p.warnOfTooManyRequests)
	p.memory = memory.NewBook(p.Process, p.openAccount)
	p.roots = newRoots(p.Process, p.seed)
	return p
}

func (p *process) handle(ev event.Event, h *event.Header) {
	// CUPTI's records come in any order between watermarks, so they must not move time on.
	switch e := ev.(type) {
	case *event.Work:
		p.watchdog.ran(e)
		p.ran(e)
		return
	case *event.Compile:
		p.backlog.addCompilation(e)
		return
	case *event.Sample: // traces are the same with and without samples
		p.sampled(e)
		return
	}
	p.now = max(p.now, h.Time)
	switch e := ev.(type) {
	case *event.Push:
		if e.Domain == collectives.Domain {
			p.collectives.Push(e)
		}
		p.begin(p.thread(h), model.Pushed, uint64(e.Depth), e.Time, &e.Annotation, &e.Context, e.Stack, false)
	case *event.Pop:
		if e.Domain == collectives.Domain {
			p.collectives.Pop(e)
		}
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
	case *event.Memory:
		p.changeMemory(p.thread(h), e)
	case *job.LiveMemory:
		p.memory.Restore(e)
	case *job.LiveGraph:
		p.restoreGraph(e)
	case *job.Pace:
		p.restorePace(e)
	case *event.Watermark:
		p.advance(e.GPU)
		p.watch()
	case *event.Detach:
		p.detached = true
		p.shares.Lost(p.now) // requests go on unseen
	case *event.Switch:
		p.switched(e)
	case *event.DomainEnd:
		p.endDomain(e)
	case *event.Gap:
		p.collectives.Interrupted()
		p.gap(p.thread(h), e)
	case *event.ThreadStart:
		p.startThread(e)
	case *event.ThreadEnd:
		p.endThread(h)
	case *event.Name:
		p.name(e)
	case *event.Device:
		p.SetDevice(e)
	case *event.Loss:
		p.watchdog.lost(e)
		p.lose(e)
	}
}

// lose counts events that the capture could not deliver.
func (p *process) lose(e *event.Loss) {
	p.noteLoss(e.Reason)
	reason := ledger.BufferFull
	switch e.Reason {
	case event.LostRanges:
		p.Ledger.Ranges += e.Count
	case event.LostMarks:
		p.Ledger.Marks += e.Count
	case event.LostUnsupported:
		reason = ledger.Unsupported
		p.Ledger.Marks += e.Count
	case event.LostToCUPTIMemory:
		reason = ledger.CUPTIMemory
		p.Ledger.Work += e.Count
		p.capture.StoppedForMemory()
	case event.LostInCUPTI:
		reason = ledger.DroppedByCUPTI
		fallthrough
	case event.LostWork:
		p.Ledger.Work += e.Count
		p.launches.RecordsLost(e.Count)
	default:
		return // no event was lost, or none that can be counted
	}
	p.Ledger.Lost[reason] += e.Count
}

// advance does everything that is due by now. The work of all calls before gpu has been reported.
func (p *process) advance(gpu int64) {
	p.placeBacklog()
	p.launches.SettleBefore(gpu)
	p.graphs.Forget(p.launches.Watermark())
	p.promoteLongRanges()
	p.closeWindows(p.held.tooMuchText())
	p.shortages.outlive(p.now)
	p.advanceMemory()
	p.advanceSteps(p.launches.SettledBefore())
	p.releaseFinished()
	p.advanceShares()
	if p.merges.any() {
		p.merges.settle(p.earliestUnreleased() - launches.ClockError)
	}
	p.run.concludeOverdue()
	if p.run.Observer != nil {
		p.run.Observer.Reached(p.Process, p.launches.Watermark())
	}
}

// closeEverything ends all that is open, because its own end will not be seen.
func (p *process) closeEverything(died bool) {
	for _, t := range p.threads.sorted() {
		p.abortCall(t, p.now)
	}
	p.placeBacklog()
	p.launches.JudgeAwaited(died, p.judged)
	p.placeBacklog()
	p.closeAll(slices.Collect(p.open.each), p.now, true)
	p.closeWindows(true)
}

// interrupt handles a hole in the stream. It ends every range, because one that was left open might adopt
// all that follows.
func (p *process) interrupt() {
	p.endSilence(p.now, false)
	p.closeEverything(false)
	p.launches.SettleAll(ledger.NotRecorded)
	p.shortages.decideAll(false)
	p.memory.Miss(0)
	p.steps.Hole(p.now)
	p.collectives.Interrupted()
	p.shares.Lost(p.now)
	// The end of a pause may have been in the hole.
	p.switched(&event.Switch{On: true})
	p.switched(&event.Switch{GPU: true, On: true})
	p.releaseFinished()
}

// end seals the last trees. They are released when the process is concluded.
func (p *process) end(at int64) {
	p.now = max(p.now, at)
	p.endSilence(p.now, false)
	p.LastSample = p.threads.lastSample()
	p.closeEverything(!p.detached)
	p.launches.SettleAll(ledger.NeverReported)
	p.shortages.outlive(p.now)
	p.advanceSteps(math.MaxInt64)
}
