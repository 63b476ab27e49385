package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/control"
	"github.com/gpuspan/gpuspan/internal/device"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/policy"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/tracecontext"
)

// The defaults of [Config].
const (
	DefaultBufferMiB   = 64
	DefaultExitTimeout = 5 * time.Second
)

// slowCollectorTimeouts is how many exit timeouts Finish waits at most, if there is a spool.
const slowCollectorTimeouts = 6

// lingerTime covers the second for which the listener waits for descendants, which need not do anything.
const lingerTime = 1100 * time.Millisecond

// StackChoices lists the values of [Config.Stacks]. The first is the default.
var StackChoices = []string{"waits", "all", "off"}

// Config describes a live run. Zero values mean defaults.
type Config struct {
	ExportConfig
	Argv                      []string
	Output                    string // a pattern for [recording.Create]
	PID                       int    // that names the job: in files' names, and to gpuspan ctl
	OutputLimit               recording.Limit
	Store                     bool   // without a collector or an Output, keep a recording in the state folder
	CUPTI                     string // a path, or "off"
	WholeGraphs, KernelParams bool
	Paused, ProfilerAPI       bool   // the second implies the first
	Stacks                    string // one of [StackChoices]
	Tensors                   bool
	Counters                  bool // sample the GPUs' hardware counters; the executable must serve [device.SamplerCommand]
	Operators                 bool
	BufferMiB                 int
	ExitTimeout               time.Duration
	MaxOverhead               float64 // percent; none unless positive
	SpoolSize                 int64   // none unless positive
	RingSize                  int64   // of the flight recorder; none unless positive
}

// A Session traces one command. Call Environ and start the command, then Begin and Finish;
// or call Abort if it did not start.
type Session struct {
	config   Config
	start    *job.Start
	listener *cupti.Listener
	stages   *stages
	devices  *device.Monitor   // nil until Begin
	counters *device.Counters  // nil unless they were asked for
	recorder *recording.Writer // nil if there is none
	follower func(event.Event) // if set, it gets each event after the pipeline

	spool        string
	budget       *policy.Budget
	paused       bool
	stops        stopWatcher
	seeksTensors bool // no process has answered --tensors yet
	seeksTorch   bool // no process has answered --operators yet
	stopControl  func()
	stop         context.CancelFunc
	running      sync.WaitGroup
	handled      uint64
	events       atomic.Uint64 // a measure of progress: handled, as of a little while ago
}

// New checks the configuration and prepares to trace. Warnings go to log.
// The run is part of the span in ctx, or else of that in TRACEPARENT.
func New(ctx context.Context, c Config, log io.Writer, export ...exporter.Option) (_ *Session, err error) {
	s := &Session{config: c, seeksTorch: c.Operators, seeksTensors: c.Tensors}
	s.budget = policy.NewBudget(c.MaxOverhead, policy.Controls{
		Rhythm: func(process uint32) *policy.Rhythm { return s.stages.Correlator.Rhythm(process) },
		SetGPU: func(process uint32, on bool) { s.listener.SetGPU(process, on) },
		Warn:   func(format string, args ...any) { s.stages.log.warn(format, args...) },
	})
	defer func() {
		if err != nil {
			s.Abort()
		}
	}()
	logger := newLogger(log)
	if s.start, err = job.Describe(c.Argv, c.Names); err != nil {
		logger.warn("%v", err)
	}
	options := []cupti.Option{cupti.WithBufferSize(min(cmp.Or(c.BufferMiB, DefaultBufferMiB), 1<<20) << 20)}
	if strings.EqualFold(c.CUPTI, "off") {
		options = append(options, cupti.WithoutGPU())
	} else {
		options = append(options, cupti.WithCUPTI(c.CUPTI))
	}
	if c.WholeGraphs {
		options = append(options, cupti.WithWholeGraphs())
	}
	if c.KernelParams {
		options = append(options, cupti.WithKernelParams())
	}
	switch c.Stacks {
	case "all":
		options = append(options, cupti.WithAllStacks())
	case "off":
		options = append(options, cupti.WithoutStacks())
	}
	if c.Tensors {
		options = append(options, cupti.WithTensors())
	}
	if c.Operators {
		options = append(options, cupti.WithOperators())
	}
	if c.Traces.Filter.DropsDomain(naming.XLADomain) {
		options = append(options, cupti.WithoutXLARanges())
	}
	if c.ProfilerAPI {
		options = append(options, cupti.WithProfilerAPI())
	}
	if s.listener, err = cupti.Listen(options...); err != nil {
		return nil, err
	}
	s.paused = c.Paused || c.ProfilerAPI
	s.listener.SetPaused(s.paused)
	if s.stages, err = newStages(ctx, c.ExportConfig, true, logger, append(s.spoolOptions(), export...)...); err != nil {
		return nil, err
	}
	caller, err := tracecontext.Caller(ctx)
	s.start.Caller = event.SpanContext(caller)
	if err != nil {
		s.stages.log.warn("%v", err)
	}
	s.start.HangAfter = int64(c.Traces.HangAfter)
	if err := s.startFlightRecorder(); err != nil {
		return nil, err
	}
	if err := s.record(); err != nil {
		return nil, err
	}
	if s.recorder != nil {
		s.recorder.Restate = s.stages.Correlator.Restate
		s.stages.files.record = s.recorder.Append
	}
	if s.stopControl, err = control.Serve(c.PID, s.answer); err != nil {
		s.stages.log.warn("gpuspan ctl will not reach this job: %v", err)
	}
	return s, nil
}

func (s *Session) record() (err error) {
	c, warn := &s.config, func(text string) { s.stages.log.warn("%s", text) }
	switch {
	case c.Output != "":
		s.recorder, err = recording.Create(c.Output, c.PID, c.OutputLimit, warn)
		if !isShortage(err) {
			return err
		}
		s.stages.log.warn("going on without the recording: %v", cmp.Or(errors.Unwrap(err), err))
	case c.Store && s.NoCollector() != "":
		if s.recorder, err = recording.Store(s.start.Program, c.PID, c.OutputLimit, warn); err != nil {
			s.recorder = nil
			s.stages.log.warn("there is no collector, and no recording can be kept either: %v; name a file with --output", err)
		}
	}
	return nil
}

// isShortage reports whether err is the fault of the machine's state, and not of the user's settings.
func isShortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{
		syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM,
		syscall.EIO, syscall.ESTALE, syscall.ENOTCONN, syscall.ETIMEDOUT,
	}, errno)
}

// Environ returns the environment in which to start the command, given the one it would have had.
func (s *Session) Environ(env []string) ([]string, error) {
	env, err := s.listener.Environ(env)
	// A sampler that started earlier would inherit the command's descriptors, and keep its pipes open.
	if err == nil && s.config.Counters {
		s.counters = device.StartCounters(s.config.CUPTI, s.config.Argv[0])
	}
	s.start.Time = cupti.Now()
	return env, err
}

// TraceSelf makes the calling process the command, in place of Environ.
func (s *Session) TraceSelf() error {
	s.start.Time = cupti.Now()
	return s.listener.TraceSelf()
}

// NoCollector says why spans have nowhere to go, if that is not what the user asked for.
func (s *Session) NoCollector() string { return s.stages.summary.NoCollector }

// Abort releases a session that has not begun.
func (s *Session) Abort() {
	s.counters.Close()
	if s.listener != nil {
		s.listener.Close()
	}
	if s.stopControl != nil {
		s.stopControl()
	}
	if s.stages != nil {
		s.stages.abort()
	}
	if s.recorder != nil {
		s.recorder.Remove()
	}
}

// Begin starts reading the events of the command, which has the given pid, and its descendants.
func (s *Session) Begin(pid int) {
	s.start.PID = pid
	s.handle(s.start)
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.devices = device.NewMonitor(ctx, device.Stream{Do: s.listener.Do, Add: s.handle})
	s.devices.Sample(s.counters)
	s.running.Go(func() { s.listener.Run(ctx, s.handle) })
}

func (s *Session) handle(e event.Event) {
	if w, ok := e.(*event.Watermark); ok {
		s.watchStops(w.Time)
	}
	if s.devices != nil {
		s.devices.Handle(e)
	}
	s.stages.flight.note(e)
	if s.recorder != nil {
		s.recorder.Prepare(e)
	}
	s.stages.Handle(e)
	if s.recorder != nil {
		s.recorder.Append(e)
	}
	if s.follower != nil {
		s.follower(e)
	}
	if s.config.MaxOverhead > 0 {
		s.budget.Handle(e)
	}
	if s.seeksTensors && answers(e, "--tensors") {
		s.seeksTensors = false
	}
	if s.seeksTorch && answers(e, "--operators") {
		s.seeksTorch = false
	}
	// An atomic write waits for all earlier ones, which would serialise the pipeline's cache misses.
	s.handled++
	if s.handled%256 == 0 {
		s.events.Store(s.handled)
	}
}

// Finish takes the last events, however long that takes, and sends the last spans. It gives up on
// the collector when ctx is done, or when the exit timeout passes without progress. It calls alive
// at intervals for as long as it makes progress, or is in a wait that has a bound.
func (s *Session) Finish(ctx context.Context, exit job.Exit, alive func()) *text.Summary {
	end := &job.End{Header: event.Header{Time: cupti.Now()}, Exit: exit}
	timeout := cmp.Or(s.config.ExitTimeout, DefaultExitTimeout)
	tick := TickFor(timeout)
	lingering, last := lingerTime, uint64(0)
	defer everyTick(tick, func() {
		progress := s.events.Load() + s.stages.progress()
		if progress != last || lingering > 0 {
			alive()
		}
		lingering, last = lingering-tick, progress
	})()

	s.stop()
	s.running.Wait()
	s.devices.Close()
	if s.stopControl != nil {
		s.stopControl()
	}
	if s.seeksTensors {
		s.stages.log.warn(noTensors)
	}
	if s.seeksTorch {
		s.stages.log.warn(noOperators)
	}
	s.handle(end)
	if s.recorder != nil { // even an empty one is kept, or gpuspan report would show an older run
		s.recorder.Close()
		s.stages.summary.Recording, s.stages.summary.Shortfall = s.recorder.Path(), s.recorder.Shortfall()
	}

	if s.spool != "" {
		s.stages.summary.SendCommand = s.config.sendCommand(s.spool)
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var waited time.Duration
	ctx, release := whileProgressing(ctx, timeout, s.stages.progress, func() {
		alive()
		waited += tick
		// A slow collector could take hours over a spool, which loses nothing by waiting.
		if s.spool != "" && waited/slowCollectorTimeouts >= timeout {
			giveUp()
		}
	})
	defer release()
	defer s.stages.flight.wait(ctx)
	return s.stages.close(ctx)
}
