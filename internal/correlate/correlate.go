package correlate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/correlate/steps"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

const unknown = "(unknown)"

// A Correlator turns one run's events into traces. It is not safe for concurrent use.
type Correlator struct {
	// Observer, if it is set before the first event, hears of GPU work and stalls before their traces are finished.
	Observer model.Observer
	// Steps, if it is set before the first event, hears of each step, and of the time between steps.
	Steps model.StepObserver
	// Silences, if it is set before the first event, hears of each long time in which a process makes no progress.
	Silences model.SilenceObserver

	config   Config
	emit     func(*model.Trace) model.Receipt
	warnings warnings

	command *model.Process // its ledger holds the counts of the processes that have concluded
	ref     model.Ref      // the command's span
	caller  runCaller
	begun   bool // the run has started, so a later job.Start is ignored
	active  bool // the run has started and not ended
	gpus    model.GPUs
	epoch   int64
	now     int64

	suspended     bool  // the whole job is stopped, as by Ctrl-Z
	endedProgress int64 // the latest progress of any process that has ended

	processes map[uint32]*process
	latest    *process   // the process of the previous event
	ended     []*process // processes whose last traces wait for the command's exit status

	names     namer
	xlaStacks xlaStacks
	kinds     steps.Kinds
	filter    filter
	pool      pool
	calls     launches.Pool
	lists     lists
	stall     model.Stall // reused for each call of Observer.Stalled
}

// New returns a Correlator. It passes each finished trace to emit, which must not change the trace.
// It passes to warn what the program got wrong, once for each kind of mistake.
func New(config Config, sampler sampling.Sampler, emit func(*model.Trace) model.Receipt, warn func(string)) *Correlator {
	config.MaxTraceDuration = cmp.Or(config.MaxTraceDuration, DefaultMaxTraceDuration)
	config.MaxTraceSpans = cmp.Or(config.MaxTraceSpans, model.DefaultMaxTraceSpans)
	c := &Correlator{
		config: config, emit: emit, warnings: newWarnings(warn), caller: newRunCaller(sampler, config.MaxTraceSpans),
		processes: map[uint32]*process{}, filter: config.Filter.compile(),
	}
	c.begin(&job.Start{Executable: unknown, Program: unknown}) // in case the stream lacks its own
	return c
}

// Handle takes the next event, and does not keep it.
func (c *Correlator) Handle(ev event.Event) {
	h := ev.Head()
	if c.now == 0 && c.command.Job.Time == 0 {
		c.command.Job.Time = h.Time
	}
	c.now = max(c.now, h.Time)
	switch e := ev.(type) {
	case *job.Start:
		if !c.begun {
			c.begin(e)
			c.begun, c.active = true, true
		}
	case *job.End:
		c.end(e.Time, e.Exit)
	case *job.Break:
		for _, p := range c.running() {
			p.interrupt()
		}
	case *job.Stop:
		c.stop(e)
	case *event.Clock:
		c.epoch = e.Unix - e.Time
	case *event.Notice, *job.Saved:
	case *event.Reading:
		c.gpus.AddReading(e)
		c.readMemory(e.UUID)
	case *event.Counters:
		c.gpus.AddCounters(e)
	case *event.ProcessStart:
		if old, ok := c.processes[h.Process]; ok {
			c.endProcess(old, e.Time)
		}
		c.startProcess(e)
	case *event.ProcessEnd:
		c.endProcess(c.process(h), e.Time)
	default:
		c.process(h).handle(ev, h)
	}
}

// Close finishes whatever is open in a stream that was cut short.
func (c *Correlator) Close() {
	if c.active {
		c.end(c.now, job.Exit{})
	}
}

// Free drops all of a closed Correlator but what its processes point to. Without that, whoever keeps a [model.Process]
// would keep the pools and caches too. Only [Correlator.Command] may be called afterwards.
func (c *Correlator) Free() { *c = Correlator{command: c.command, gpus: c.gpus, epoch: c.epoch} }

// Command returns the run's command.
func (c *Correlator) Command() *model.Process { return c.command }

// Now returns the time of the latest event, in nanoseconds since 1970.
func (c *Correlator) Now() int64 { return c.now + c.epoch }

// Ledger returns the counts so far.
func (c *Correlator) Ledger() ledger.Ledger {
	l := c.command.Ledger
	for _, p := range c.processes {
		l.Add(&p.Ledger)
	}
	for _, p := range c.ended {
		l.Add(&p.Ledger)
	}
	return l
}

func (c *Correlator) begin(e *job.Start) {
	start := *e
	c.command = &model.Process{Job: &start, PID: e.PID, Executable: e.Executable, Place: job.PlaceOf(e.Variables), Epoch: &c.epoch, GPUs: &c.gpus}
	c.ref = rootRef(e.Seed, model.SpanID(e.Seed[0]).Derive(e.Seed[1]))
	caller := c.caller.begin(&e.Caller)
	if caller.valid() {
		c.ref.Trace = caller.trace
	}
}

func (c *Correlator) end(at int64, exit job.Exit) {
	for _, p := range c.running() {
		c.endProcess(p, c.now)
	}
	for _, p := range c.ended {
		c.conclude(p, !exit.Stopped && (!exit.Known || exit.Code != 0))
	}
	c.command.Exit, c.ended = exit, nil
	c.emitProcess(c.command, c.ref, c.command.Job.Time, at)
	c.active = false
}

// running returns the processes that have not ended, in the order of their numbers.
func (c *Correlator) running() []*process {
	return slices.SortedFunc(maps.Values(c.processes), func(a, b *process) int { return cmp.Compare(a.number, b.number) })
}

// process returns the process of an event, and starts one if its start was not seen.
func (c *Correlator) process(h *event.Header) *process {
	if c.latest != nil && c.latest.number == h.Process {
		return c.latest
	}
	c.latest = c.processes[h.Process]
	if c.latest == nil {
		c.startProcess(&event.ProcessStart{Header: *h, Executable: unknown})
	}
	return c.latest
}

func (c *Correlator) startProcess(e *event.ProcessStart) {
	p := newProcess(c, e)
	c.processes[e.Process], c.latest = p, p
	c.begun, c.active = true, true
	// A launcher such as torchrun tells only its children what the job is.
	outer := &c.command.Place
	outer.Job = cmp.Or(outer.Job, p.Place.Job)
	// If the launcher has divided the work anew, its own rank is of another numbering than its children's.
	if outer.Ranked && p.Place.Ranked && p.Place.Size != outer.Size {
		*outer = job.Place{Job: outer.Job, LocalRank: -1}
	}
}

// endProcess concludes p at once, unless it ended short of GPU memory. Whether that was fatal shows only
// in the command's exit status.
func (c *Correlator) endProcess(p *process, at int64) {
	p.end(at)
	p.End = p.now
	c.endedProgress = max(c.endedProgress, p.watchdog.progress)
	delete(c.processes, p.number)
	c.latest = nil
	if !p.shortages.anyOpen() || p.detached {
		c.conclude(p, false)
		return
	}
	p.releaseFinished()
	c.ended = append(c.ended, p)
}

// concludeOverdue stops waiting for the command's exit status on behalf of processes that ended long ago.
// The job has gone on without them, so the shortage was fatal, unless the process was the command and has
// replaced itself.
func (c *Correlator) concludeOverdue() {
	c.ended = slices.DeleteFunc(c.ended, func(p *process) bool {
		overdue := c.now-p.now >= maxWait
		if overdue {
			c.conclude(p, p.PID != c.command.PID)
		}
		return overdue
	})
}

// conclude releases the last traces of a process that has ended, and adds its counts to the command's.
func (c *Correlator) conclude(p *process, ranOutOfMemory bool) {
	p.closeAccounts(p.shortages.decideAll(ranOutOfMemory))
	p.releaseFinished()
	p.shares.Finish()
	if c.Observer != nil {
		c.Observer.Reached(p.Process, math.MaxInt64)
	}
	c.command.Ledger.Add(&p.Ledger)
	p.capture.Finish(p.now, &c.command.Estimate)
	p.Untraced, p.Paused = p.capture.OffTime()
	c.command.Untraced, c.command.Paused = max(c.command.Untraced, p.Untraced), max(c.command.Paused, p.Paused)
	if p.ref != c.ref {
		c.emitProcess(p.Process, p.ref, p.Start, p.now)
	}
}

// emitProcess emits the span of a process's life.
func (c *Correlator) emitProcess(p *model.Process, ref model.Ref, start, end int64) {
	root := &model.Range{Kind: model.ProcessSpan, ID: ref.Span, Start: start, End: end}
	root.Name = p.Executable
	root.Unfinished = p == c.command && !p.Exit.Known && !p.Exit.Stopped
	// The span holds the totals, so it is sampled unless no trace is.
	t := &model.Trace{ID: ref.Trace, Process: p, Root: root, Anchor: true, Sampled: c.caller.wants(model.TraceID{}), Epoch: c.epoch}
	caller := c.caller.context()
	if ref.Trace == caller.trace {
		caller.place(t)
	}
	if ref != c.ref && ref.Trace == c.ref.Trace {
		t.Parent = c.ref.Span
	} else if ref != c.ref {
		t.Links = []model.Ref{c.ref}
	}
	c.emit(t)
}
