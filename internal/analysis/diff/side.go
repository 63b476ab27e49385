package diff

import (
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// maxHistories bounds the ranges' patterns that have a history, and likewise each process's kernels.
	maxHistories = 1024
	// firstSteps is how many steps may load and compile code before that counts as doing so again.
	firstSteps = 3
)

// A Side is one of the two runs. It takes finished traces, and is a [model.Observer] and a [model.StepObserver].
type Side struct {
	// Runs is to be set once the recordings have been replayed. It has several if they are a job's ranks.
	Runs []*stats.Run

	tables    stats.Tables
	ranges    map[string]*rangeHistory // by pattern
	processes []*process
	byModel   map[*model.Process]*process
	latest    *process
	code      code

	// finish sets these. The first two are nil unless the run's work is mainly a loop.
	loops  []*stats.Loop // the main loop of each rank
	steady *stats.Steady
	phased bool // it runs kernels for long that are neither in that loop nor its warm-up
	late   bool // it does so before the loop, so not all that comes first is warm-up
}

// A rangeHistory holds the times of the whole ranges with one pattern.
type rangeHistory struct {
	host, busy history
	onlyName   string // empty if they have had several
}

// A process is what a Side keeps of each process, beyond what its tables do.
type process struct {
	*model.Process
	loops    map[int]*loopHistory // by [model.Loop.Number]
	cadences map[string]*cadence  // by the name of the work
	resumed  int64                // when the capture of GPU work was last turned on
	steps    uint64               // of all loops so far
	busy     int64                // of all stretches so far
	serving  int64                // the part of busy that was for requests
	kernels  int64                // the time of its kernels so far
	compilations
}

// A loopHistory follows the steps of one loop.
type loopHistory struct {
	history        // of the steady steps
	steps   uint64 // of any phase
	warm    int64  // when its first steps were over, or 0
	kernels int64  // the time of the process's kernels at the end of its latest step
}

// A cadence is how regularly the GPU work with one name runs. It can time steps that were not found as such.
type cadence struct {
	history      // of the times from one start to the next, after the first steps
	calls        uint64
	warm, latest int64 // when the first of those times began, and when the last ended
}

// NewSide returns a Side that has seen nothing.
func NewSide() *Side {
	return &Side{tables: stats.Tables{Detailed: true}, ranges: map[string]*rangeHistory{}, byModel: map[*model.Process]*process{}}
}

func (s *Side) process(from *model.Process) *process {
	if s.latest != nil && s.latest.Process == from {
		return s.latest
	}
	if s.byModel[from] == nil {
		p := &process{Process: from, loops: map[int]*loopHistory{}, cadences: map[string]*cadence{}}
		p.functions = map[string]*function{}
		s.byModel[from], s.processes = p, append(s.processes, p)
	}
	s.latest = s.byModel[from]
	return s.latest
}

// Add counts a trace.
func (s *Side) Add(t *model.Trace) {
	s.tables.Add(t)
	if t.Root.Kind != model.ProcessSpan {
		s.addRanges(s.process(t.Process), t.Root)
	}
}

// addRanges follows r and the ranges below it, and reports whether any of them is incomplete.
func (s *Side) addRanges(p *process, r *model.Range) (incomplete bool) {
	incomplete = r.Incomplete
	for _, child := range r.Ranges {
		incomplete = s.addRanges(p, child) || incomplete
	}
	row := s.tables.RowOf(r)
	if row == nil {
		return incomplete
	}
	p.noteRange(row.Label, r)
	if r.Source == naming.Compiler || r.Incomplete || r.Unfinished {
		return incomplete
	}
	h := s.ranges[row.Pattern]
	switch {
	case h == nil && len(s.ranges) == maxHistories:
		return incomplete
	case h == nil:
		h = &rangeHistory{onlyName: row.Name}
		s.ranges[row.Pattern] = h
	case h.onlyName != row.Name:
		h.onlyName = ""
	}
	h.host.add(r.End - r.Start)
	busy, known := stats.Busy(r)
	if known && !incomplete {
		h.busy.add(busy)
	}
	return incomplete
}

// Stepped implements [model.StepObserver].
func (s *Side) Stepped(from *model.Process, stretch *model.Stretch) {
	s.tables.Stepped(from, stretch)
	p := s.process(from)
	p.noteStretch(stretch, p.steps)
	p.busy, p.kernels = p.busy+stretch.Busy, p.kernels+stretch.Kernels.Time
	if stretch.Serving {
		p.serving += stretch.Busy
	}
	if stretch.Loop == nil {
		return
	}
	l := p.loops[stretch.Loop.Number]
	if l == nil {
		l = new(loopHistory)
		p.loops[stretch.Loop.Number] = l
	}
	switch {
	case l.warm != 0:
	case stretch.Phase == model.Steady:
		l.warm = stretch.Start
	case stretch.Index+1 >= firstSteps:
		l.warm = stretch.End
	}
	p.steps, l.steps, l.kernels = p.steps+1, l.steps+1, p.kernels
	if stretch.Phase == model.Steady {
		l.add(stretch.Duration())
		s.notePlaces(stretch)
	}
}

// Ran implements [model.Observer].
func (s *Side) Ran(from *model.Process, l *model.Launch, w *model.Work) {
	p, name := s.process(from), w.Name()
	s.noteTrait(l.StackOf(w), name)
	c := p.cadences[name]
	if c == nil {
		if len(p.cadences) == maxHistories {
			return
		}
		c = new(cadence)
		p.cadences[strings.Clone(name)] = c
	}
	c.calls++
	switch {
	case c.calls <= firstSteps+1:
		c.warm = w.Start
	case c.latest >= p.resumed || w.Start < p.resumed: // no pause has come between the two
		c.add(w.Start - c.latest)
	}
	c.latest = max(c.latest, w.Start)
}

// Switched implements [model.Observer].
func (s *Side) Switched(from *model.Process, at int64, on bool) {
	if on {
		s.process(from).resumed = at
	}
}

// Stalled implements [model.Observer].
func (s *Side) Stalled(_ *model.Process, stall *model.Stall, _ *model.Range) {
	if stall.Kind.Waits() {
		s.noteTrait(stall.Stack, stall.Kind.String())
	}
}

// Reached implements [model.Observer].
func (*Side) Reached(*model.Process, int64) {}

// finish decides whether the run's work is mainly a loop. It is not if the loop only loads a server's weights,
// or comes before a script's real work.
func (s *Side) finish() {
	loops, steady := s.tables.Loops.Main(), s.tables.Steady()
	// Copies outside the loop are no phase of the work: they load the data, and save the results.
	var inside, before, outside, serving int64
	for _, t := range s.tables.Loops.Timelines() {
		p, main := s.byModel[t.Process], t.Main()
		serving += p.serving
		if main == nil {
			continue
		}
		if !slices.Contains(loops, main) {
			outside += main.Usage.Kernels.Time
			continue
		}
		inside += main.Usage.Busy + main.Between.Busy
		outside += p.kernels - p.loops[main.Number].kernels
		for _, earlier := range t.Loops {
			if earlier != nil && earlier.End <= main.Start && !t.Prepares(earlier) {
				before += earlier.Usage.Kernels.Time
			}
		}
	}
	outside += before
	s.phased, s.late = 4*outside > inside, 4*before > inside
	if steady != nil && serving <= inside && outside <= 4*inside {
		s.loops, s.steady = loops, steady
	}
}

// rotated reports whether the beginning of the run is missing.
func (s *Side) rotated() bool {
	return slices.ContainsFunc(s.Runs, func(run *stats.Run) bool { return run.Rotated })
}
