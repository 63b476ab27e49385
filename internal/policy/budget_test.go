package policy_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/policy"
)

const µs = int64(time.Microsecond)

// A mode is how a made-up program is being traced.
type mode int

const (
	untraced mode = iota
	off
	on // graphs are whole
	byNode
)

// A program is a made-up loop, each of whose steps makes some launches and then waits. Its times are by mode.
type program struct {
	launches            int
	nodes               int // of each launch, if those are of a graph
	between, call, work [4]int64
	ranged, whole       bool // whole is as under --whole-graphs
}

// These have about the times of the benchmarks in docs/performance.md.
var (
	tokens   = program{launches: 250, between: [4]int64{22000, 23000, 24100}, call: [4]int64{4900, 6350, 7000}, work: [4]int64{3000, 3000, 3000}}
	training = program{launches: 200, between: tokens.between, call: tokens.call, work: [4]int64{200 * µs, 200 * µs, 200*µs + 700}}
	replays  = program{launches: 1, nodes: 226, call: [4]int64{10 * µs, 97 * µs, 97 * µs, 350 * µs}, work: [4]int64{1395 * µs, 1395 * µs, 1433 * µs, 1540 * µs}}
)

func (p program) timedWhole() program {
	p.whole, p.work[on], p.call[off] = true, p.work[off], 70*µs
	return p
}

// A simulation runs a program under a budget, through the real pipeline. It acts as the capture library does:
// it flushes every 100 ms.
type simulation struct {
	program
	*eventtest.Stream
	pipeline *pipeline.Pipeline

	wanted, capturing  bool
	gpuIdle            int64
	work               []event.Work
	flushed, polled    int64
	watermark, tracing int64 // tracing is the time for which capture was on

	periods, steps  int
	steady, partial []model.Stretch
	warnings        []string
}

func (s *simulation) Add(*model.Trace) {}

func (s *simulation) Stepped(_ *model.Process, stretch *model.Stretch) {
	switch stretch.Phase {
	case model.Steady:
		s.steady = append(s.steady, *stretch)
	case model.Partial:
		s.partial = append(s.partial, *stretch)
	}
}

func simulate(p program, percent float64, length time.Duration) *simulation {
	s := &simulation{program: p, Stream: eventtest.New(), wanted: true, capturing: true}
	s.pipeline = pipeline.New(pipeline.Config{Warn: func(string) {}, Subscribers: []pipeline.Subscriber{s}})
	budget := policy.NewBudget(percent, policy.Controls{
		Rhythm: s.pipeline.Correlator.Rhythm,
		SetGPU: func(_ uint32, on bool) { s.wanted = on },
		Warn:   func(format string, args ...any) { s.warnings = append(s.warnings, fmt.Sprintf(format, args...)) },
	})
	s.Tick, s.Sink = 0, func(e event.Event) { s.pipeline.Handle(e); budget.Handle(e) }
	s.StartJob(1)
	s.StartProcess()
	for ; s.Now < int64(length); s.steps++ {
		s.step()
	}
	s.flush()
	s.End(job.Exit{})
	s.pipeline.Close()
	return s
}

func (s *simulation) step() {
	if s.ranged {
		s.Push("step")
		defer s.Pop()
	}
	for i := range s.launches {
		s.launch(i)
	}
	s.callDriver(event.OpStreamSync, max(s.gpuIdle-s.Now, 0))
}

func (s *simulation) launch(i int) {
	m, op := off, event.OpKernel
	if s.capturing {
		m = on
	}
	if s.nodes > 0 {
		op = event.OpGraph
	}
	if m == on && op == event.OpGraph && !s.whole {
		m = byNode
	}
	s.Now += s.between[m]
	s.callDriver(op, s.call[m])
	w := event.Work{Op: op, Correlation: s.Correlation, Start: max(s.gpuIdle, s.Now), Kernel: event.Kernel{Name: kernelNames[i]}}
	w.End = w.Start + s.program.work[m]
	s.gpuIdle = w.End
	switch {
	case m == off:
	case m == byNode:
		each := s.program.work[m] / int64(s.nodes)
		for n := range s.nodes {
			node := eventtest.Node(kernelNames[n], 1, uint32(n))
			node.Correlation, node.Start, node.End = w.Correlation, w.Start+int64(n)*each, w.Start+int64(n+1)*each
			s.work = append(s.work, node)
		}
	case op == event.OpGraph:
		w.Graph, w.Kernel = 1, event.Kernel{}
		fallthrough
	default:
		s.work = append(s.work, w)
	}
	s.pass(0)
}

var kernelNames = func() (names [256]string) {
	for i := range names {
		names[i] = fmt.Sprintf("%c%c", 'a'+i/26, 'a'+i%26)
	}
	return names
}()

func (s *simulation) callDriver(op event.Op, duration int64) {
	s.Correlation++
	if s.capturing {
		s.Emit(&event.Call{Op: op, Correlation: s.Correlation, Graph: uint64(min(s.nodes, 1))})
	}
	seen := s.capturing
	if op == event.OpStreamSync {
		s.pass(duration)
	} else {
		s.Now += duration
	}
	if seen && s.capturing {
		s.Emit(&event.Return{Correlation: s.Correlation})
	}
}

// pass lets time pass, in which the agent reads the events every 4 ms and the process follows its decisions.
func (s *simulation) pass(duration int64) {
	end := s.Now + duration
	for ; s.polled+4000*µs <= end; s.polled = s.Now {
		s.Now = max(s.Now, s.polled+4000*µs)
		if s.Now-s.flushed >= 100_000*µs {
			s.flush()
		}
		s.Emit(&event.Watermark{GPU: s.watermark})
		if s.capturing {
			s.tracing += s.Now - s.polled
		}
		if s.wanted != s.capturing {
			s.capturing = s.wanted
			s.Emit(&event.Switch{GPU: true, On: s.capturing})
			if !s.capturing {
				s.periods++
			}
		}
	}
	s.Now = end
}

// flush delivers all work. A real flush would leave what is still running to the next one.
func (s *simulation) flush() {
	for i := range s.work {
		s.Emit(&s.work[i])
	}
	s.work, s.flushed, s.watermark = s.work[:0], s.Now, s.Now
}

// stepTime returns how long a step takes in a mode.
func (p *program) stepTime(m mode) float64 {
	host, n := p.between[m]+p.call[m], int64(p.launches)
	return float64(max(n*host+p.work[m], host+n*p.work[m]))
}

// slowdown returns the percentage by which the program really was slowed.
func (s *simulation) slowdown() float64 {
	return 100 * (float64(s.Now)/float64(s.steps)/s.stepTime(untraced) - 1)
}

func (s *simulation) String() string {
	return fmt.Sprintf("slowed by %.2f%%; traced %.1f%% in %d periods; %d steady and %d partial steps of %d; warnings %q",
		s.slowdown(), 100*float64(s.tracing)/float64(s.Now), s.periods, len(s.steady), len(s.partial), s.steps, s.warnings)
}

// onHost returns p on a host that takes that many times as long.
func (p program) onHost(factor float64) program {
	for m := range p.call {
		p.between[m], p.call[m] = int64(factor*float64(p.between[m])), int64(factor*float64(p.call[m]))
	}
	return p
}

func TestBudgetIsSpentAndNotExceededOnAnyHost(t *testing.T) {
	for name, c := range map[string]struct {
		program
		percent float64
	}{
		"tokens": {tokens, 11}, "tokens on a slow host": {tokens.onHost(2), 11}, "tokens on a fast host": {tokens.onHost(0.6), 11},
		"graphs": {replays, 12}, "whole graphs": {replays.timedWhole(), 5}, "graphs on a fast host": {replays.onHost(0.3), 6}, "training": {training, 0.2},
	} {
		s := simulate(c.program, c.percent, 20*time.Second)
		t.Logf("%s: %v", name, s)
		if s.slowdown() > 1.05*c.percent || s.slowdown() < 0.85*c.percent || len(s.steady) == 0 || s.warnings != nil {
			t.Errorf("%s: %v", name, s)
		}
	}
}

func TestCheapProgramIsTracedThroughout(t *testing.T) {
	// A launch is charged in full until the first records come.
	for percent, p := range map[float64]program{1: training, 12: replays.timedWhole()} {
		s := simulate(p, percent, 20*time.Second)
		if s.tracing < s.Now*95/100 || s.warnings != nil {
			t.Errorf("under %v%%: %v", percent, s)
		}
	}
}

func TestBudgetThatCannotBeMetIsSaidOnceAndCostsLittleMoreThanBeingOff(t *testing.T) {
	for name, p := range map[string]program{"tokens": tokens, "graphs": replays} {
		s := simulate(p, 1, time.Minute)
		t.Logf("%s: %v", name, s)
		least := 100 * (p.stepTime(off)/p.stepTime(untraced) - 1)
		if s.slowdown() > least+0.3 || s.periods < 3 || len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "--max-overhead 1 cannot be met") {
			t.Errorf("%s costs %.2f%% when off: %v", name, least, s)
		}
	}
}

func TestCapturePeriodsAreMostlyWholeSteps(t *testing.T) {
	for ranged, leastShare := range map[bool]float64{false: 0.75, true: 0.87} {
		p := training
		p.ranged = ranged
		s := simulate(p, 0.1, 2*time.Minute)
		t.Logf("ranged %v: %v", ranged, s)
		if float64(len(s.steady))*p.stepTime(on) < leastShare*float64(s.tracing) || s.periods < 10 {
			t.Errorf("ranged %v: %v", ranged, s)
		}
		for _, step := range s.steady {
			if int(step.Launches) != p.launches {
				t.Fatalf("ranged %v: a steady step has %d launches", ranged, step.Launches)
			}
		}
		estimate := s.pipeline.Correlator.Command().Estimate
		if math.Abs(float64(estimate.Ops)/float64(s.steps*p.launches)-1) > 0.02 {
			t.Errorf("ranged %v: the estimate is %+v for %d steps", ranged, estimate, s.steps)
		}
	}
}

func TestProgramThatCaptureSlowsMoreThanPricedIsStillHeldToItsBudget(t *testing.T) {
	p := tokens
	p.between[on] += 4000
	// The correction needs a known loop and a few periods, so only the second half minute is judged.
	early, whole := simulate(p, 11, 30*time.Second), simulate(p, 11, time.Minute)
	slowdown := 100 * (float64(whole.Now-early.Now)/float64(whole.steps-early.steps)/p.stepTime(untraced) - 1)
	if slowdown > 11.3 || whole.periods == early.periods {
		t.Errorf("it was slowed by %.2f%% in %d periods", slowdown, whole.periods-early.periods)
	}
}

func TestBudgetSwitchesOnlyAProcessThatOverspendsAndCanFollow(t *testing.T) {
	var switches []string
	s := eventtest.New()
	budget := policy.NewBudget(1, policy.Controls{
		Rhythm: func(uint32) *policy.Rhythm { return new(policy.Rhythm) },
		SetGPU: func(process uint32, on bool) { switches = append(switches, fmt.Sprint(process, on)) },
		Warn:   func(string, ...any) {},
	})
	s.Sink, s.Tick = budget.Handle, 5*µs
	s.StartProcess()
	for s.Process = 2; s.Process <= 4; s.Process++ {
		if s.Process < 4 { // the start of the fourth is not seen
			s.StartProcess()
		}
		for range 10_000 {
			s.Launch("k", time.Microsecond)
		}
		if s.Process == 3 { // stops capture by itself, so it would never confirm a switch
			s.Emit(&event.Switch{GPU: true})
		}
		s.Flush()
	}
	s.Process = 1
	s.Flush()
	if fmt.Sprint(switches) != "[2 false]" || !budget.KeepsOff(2) || budget.KeepsOff(3) {
		t.Errorf("the switches are %q", switches)
	}
}
