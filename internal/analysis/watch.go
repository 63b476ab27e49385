package analysis

import (
	"cmp"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Watch follows a run, live or replayed, and says at any time what looks wrong. It takes finished traces,
// and is a [model.StepObserver]. Only one goroutine may use it at a time.
type Watch struct {
	loops      *stats.Loops
	comparison *comparison // nil in a live run

	origin    int64 // when the earliest run began, since 1970
	exits     map[*job.Start]job.Exit
	processes []*watched // those that have had GPU work or a series
	byProcess map[*model.Process]*watched
	latest    *watched
	names     rangeNames
	sites     siteFinder
	silences  silences
	series    int // how many there are in all processes
}

// A watched is what a Watch knows of one process.
type watched struct {
	*model.Process
	program
	compilations
	gauges gauges

	loops   []*watchedLoop // by [model.Loop.Number]; nil for one that has had no step yet
	serving stretches      // those that served requests
	outside stretches      // the others that are no steady step
	series  map[string]*series
	spells  []model.Spell // the latest, and those in slow requests; in time order
	usesGPU bool
	listed  bool // it is in Watch.processes
}

// A watchedLoop holds what the rules need of a loop, beyond its [stats.Loop].
type watchedLoop struct {
	steps    histogram          // the steady ones
	own      stats.Distribution // their durations without the time spent on other processes
	after    stretches          // the process's time in no step and no request, since the first steady step
	compiles loopCompiles
	flawed   flawedKernels // in the steady steps
	rank     rankLoop
}

// NewWatch returns a Watch that has seen nothing. The caller must give loops the same stretches as the Watch.
func NewWatch(loops *stats.Loops) *Watch { return &Watch{loops: loops} }

// Add takes a finished trace.
func (w *Watch) Add(t *model.Trace) {
	if t.Root.Kind == model.ProcessSpan {
		w.ended(t.Process)
		return
	}
	p := w.process(t.Process)
	p.program.note(t.Root)
	p.compilations.note(t.Root)
	w.noteFlaws(p, t)
	w.comparison.addTrace(p, t)
	if t.Step == nil {
		w.addTurns(p, t.Root, nil)
	}
}

// Stepped implements [model.StepObserver].
func (w *Watch) Stepped(from *model.Process, s *model.Stretch) {
	p := w.process(from)
	w.list(p)
	p.usesGPU = true
	p.compileTime += s.Idle[model.IdleCompile]
	p.addSpells(s)
	p.gauges.add(from, s)
	switch {
	case s.Loop != nil:
		p.addStep(&w.sites, s)
		if s.Phase != model.Steady {
			p.outside.add(&w.sites, s)
		} else {
			w.comparison.addStep(p.loop(s.Loop), s)
		}
	case s.Serving:
		p.serving.add(&w.sites, s)
	default:
		p.outside.add(&w.sites, s)
		for _, l := range p.loops {
			if l != nil && l.compiles.steps > 0 {
				l.compiles.addPlaces(&w.sites, s)
			}
			if l != nil && l.steps.durations.Count > 0 {
				l.after.add(&w.sites, s)
			}
		}
	}
}

func (p *watched) loop(l *model.Loop) *watchedLoop {
	for len(p.loops) <= l.Number {
		p.loops = append(p.loops, nil)
	}
	if p.loops[l.Number] == nil {
		p.loops[l.Number] = new(watchedLoop)
	}
	return p.loops[l.Number]
}

func (p *watched) addStep(sites *siteFinder, s *model.Stretch) {
	l := p.loop(s.Loop)
	l.compiles.add(sites, s, p.compileTime)
	if s.Phase != model.Steady {
		return
	}
	l.own.Add(s.Own())
	l.steps.add(s.Duration(), &s.Usage, func(t *turn) { t.describe(s) }).sites.addStretch(sites, s)
}

func (w *Watch) process(from *model.Process) *watched {
	if w.latest != nil && w.latest.Process == from {
		return w.latest
	}
	w.latest = w.byProcess[from]
	if w.latest == nil {
		w.latest = &watched{Process: from}
		lazy.Set(&w.byProcess, from, w.latest)
		w.noteStart(from)
	}
	return w.latest
}

// list makes the rules look at p.
func (w *Watch) list(p *watched) {
	if !p.listed {
		p.listed, w.processes = true, append(w.processes, p)
	}
}

func (w *Watch) noteStart(p *model.Process) {
	start := p.Date(p.Job.Time)
	w.origin = min(cmp.Or(w.origin, start), start)
}

// ended notes how a run's command ended, and forgets any other process of which there is nothing to say.
func (w *Watch) ended(from *model.Process) {
	isCommand := from.Start == 0
	if isCommand {
		w.noteStart(from)
		lazy.Set(&w.exits, from.Job, from.Exit)
	}
	p := w.byProcess[from]
	if p != nil && !p.listed {
		delete(w.byProcess, from)
		w.latest = nil
	}
}

// keep stores as much of a name as a sentence shows, in a string that keeps no long message alive.
// It allocates only if the name is not there already.
func keep(kept *string, name string) {
	name = display.Prefix(name, 256)
	if *kept != name {
		*kept = strings.Clone(name)
	}
}
