// Package correlate turns the event stream into traces: it finds each range's and each launch's
// parent, joins GPU work to its launch, and decides when a trace is finished.
//
// It is a pure function of the stream. It reads no clock, so a recording gives the same traces
// as the live run.
package correlate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

// The defaults of [Config].
const (
	DefaultMaxTraceDuration = 5 * time.Second
)

const unknown = "(unknown)"

// Config holds the choices that shape traces.
type Config struct {
	// A range that is open for longer becomes a container: its children are traces of their own.
	MaxTraceDuration time.Duration
	// MaxTraceSpans bounds a window, and what joins the trace of the run's caller.
	// A negative one means no limit.
	MaxTraceSpans int
	Filter        Filter
	// HelperThreads are patterns, as for [path.Match], of the names of more threads that work
	// for another thread, as PyTorch's autograd threads do.
	HelperThreads []string
}

// Check returns an error if c cannot be used.
func (c Config) Check() error {
	if c.MaxTraceDuration < 0 {
		return errors.New("the longest trace duration must be positive, such as 5s")
	}
	for _, pattern := range c.HelperThreads {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the helper thread pattern %q is malformed; use * for any text", pattern)
		}
	}
	return nil
}

// A Correlator is not safe for concurrent use.
type Correlator struct {
	// Observer, if set before the first event, is told of some things before their traces are finished.
	Observer model.Observer

	config  Config
	sampler sampling.Sampler
	emit    func(*model.Trace) model.Receipt
	warn    func(string)
	warned  map[string]bool

	command       *model.Process // its ledger is the whole run's
	ref           model.Ref      // of the command's span
	caller        context        // of the command's span; its trace is zero if the run has no caller
	joined        int            // spans that have joined the caller's trace
	begun, active bool
	processes     map[uint32]*process
	ended         []*process // those whose last traces wait for the command's exit status
	latest        *process
	epoch         int64
	now           int64
	filter        filter
	labels        naming.Labels
	recentLabels  memo.Cache[labelKey, naming.Label]
	patterns      naming.Patterns
	kernels       memo.Table[event.Kernel, *model.Kernel]
	recentKernels memo.Cache[event.Kernel, *model.Kernel]
	kernelNames   memo.Table[string, *model.KernelNames]
	pool          pool
	stall         model.Stall // what the Observer is given
}

// New returns a Correlator that passes each finished trace to emit, and to warn what the
// program got wrong.
func New(config Config, sampler sampling.Sampler, emit func(*model.Trace) model.Receipt, warn func(string)) *Correlator {
	if config.MaxTraceDuration == 0 {
		config.MaxTraceDuration = DefaultMaxTraceDuration
	}
	config.MaxTraceSpans = cmp.Or(config.MaxTraceSpans, model.DefaultMaxTraceSpans)
	c := &Correlator{config: config, sampler: sampler, emit: emit, warn: warn, warned: map[string]bool{}, processes: map[uint32]*process{}}
	c.filter = config.Filter.compile()
	c.begin(&job.Start{Executable: unknown, Program: unknown}) // in case the stream lacks its own
	return c
}

// Handle takes the next event.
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
		for _, number := range slices.Sorted(maps.Keys(c.processes)) {
			c.processes[number].interrupt()
		}
	case *event.Clock:
		c.epoch = e.Unix - e.Time
	case *event.Notice:
	case *event.ProcessStart:
		if old := c.processes[h.Process]; old != nil {
			old.end(e.Time)
		}
		c.processes[h.Process] = c.newProcess(e)
		c.latest, c.begun, c.active = nil, true, true
	case *event.ProcessEnd:
		c.process(h).end(e.Time)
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

// Command returns the run's command.
func (c *Correlator) Command() *model.Process { return c.command }

// Now returns the time of the latest event, since 1970.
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
	c.command = &model.Process{Job: &start, PID: e.PID, Executable: e.Executable, Place: job.PlaceOf(e.Variables), Epoch: &c.epoch}
	c.ref = rootRef(e.Seed, model.SpanID(e.Seed[0]).Derive(e.Seed[1]))
	if c.caller, c.joined = c.under(&e.Caller), 1; c.caller.valid() {
		c.ref.Trace = c.caller.trace
	}
}

func (c *Correlator) end(at int64, exit job.Exit) {
	for _, number := range slices.Sorted(maps.Keys(c.processes)) {
		c.processes[number].end(c.now)
	}
	for _, p := range c.ended {
		p.conclude(!exit.Stopped && (!exit.Known || exit.Code != 0))
	}
	c.command.Exit, c.ended = exit, nil
	c.emitProcess(c.command, c.ref, c.command.Job.Time, at)
	c.active = false
}

func (c *Correlator) emitProcess(p *model.Process, ref model.Ref, start, end int64) {
	root := &model.Range{Kind: model.ProcessSpan, ID: ref.Span, Start: start, End: end}
	root.Name, root.Unfinished = p.Executable, p == c.command && !p.Exit.Known && !p.Exit.Stopped
	// It holds the totals, so it is kept unless nothing is wanted.
	t := &traceNode{Trace: model.Trace{ID: ref.Trace, Process: p, Root: root, Anchor: true, Sampled: c.wanted(model.TraceID{}), Epoch: c.epoch}}
	if ref.Trace == c.caller.trace {
		t.place(c.caller)
	}
	if ref != c.ref && ref.Trace == c.ref.Trace {
		t.Parent = c.ref.Span
	} else if ref != c.ref {
		t.Links = []model.Ref{c.ref}
	}
	c.emit(&t.Trace)
}

func (c *Correlator) process(h *event.Header) *process {
	if c.latest == nil || c.latest.number != h.Process {
		if c.latest = c.processes[h.Process]; c.latest == nil {
			c.latest = c.newProcess(&event.ProcessStart{Header: *h, Executable: unknown})
			c.processes[h.Process], c.begun, c.active = c.latest, true, true
		}
	}
	return c.latest
}

// firstTime reports whether there has been no warning on a subject yet.
func (c *Correlator) firstTime(subject string) bool {
	first := !c.warned[subject]
	c.warned[subject] = true
	return first
}

type labelKey struct{ domain, message string }

func (c *Correlator) label(a *event.Annotation) naming.Label {
	return c.recentLabels.Get(memo.Text(a.Message), labelKey{a.Domain, a.Message}, func() naming.Label { return c.labels.Of(a.Domain, a.Message) })
}

func (c *Correlator) internKernel(k *event.Kernel) *model.Kernel {
	return c.recentKernels.Get(memo.Text(k.Name)+uintptr(k.Grid[0]+k.Grid[1]<<12+k.Block[0]<<20), *k, func() *model.Kernel {
		shared, known := c.kernels.Get(*k)
		if !known {
			shared = &model.Kernel{Kernel: *k, KernelNames: c.namesOf(k.Name)}
			c.kernels.Put(*k, shared, len(k.Name)+len(shared.Full), maxKernelText)
		}
		return shared
	})
}

func (c *Correlator) namesOf(symbol string) *model.KernelNames {
	names, known := c.kernelNames.Get(symbol)
	if !known {
		names = new(model.KernelNames)
		names.Short, names.Full = naming.Kernel(symbol)
		c.kernelNames.Put(symbol, names, len(symbol)+len(names.Short)+len(names.Full), maxKernelText)
	}
	return names
}

// running returns the processes that have not ended, in the order of their numbers.
func (c *Correlator) running() []*process {
	return slices.SortedFunc(maps.Values(c.processes), func(a, b *process) int { return cmp.Compare(a.number, b.number) })
}
