package diff

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file decides what a step is in each run, so that like is compared with like.

// minSteps is how many steps must be timed for their spread to be known.
const minSteps = 3

// A timing holds the steps of both runs.
type timing struct {
	sides [2]*Side
	paces [2]*pace
	// marker is the work from whose starts the steps are timed. It is empty if the runs' own steps are alike.
	marker string
	calls  float64 // how many durations of a sample make a step
	factor float64 // how many of B's own steps make one of A's, or 0 if they cannot be matched
}

// A pace holds the steps of one run's slowest process, since a job goes no faster than that.
type pace struct {
	*sample
	process   *process
	loop      *stats.Loop // nil if the steps are timed by a marker
	steps     float64     // all that were traced, also those that are not timed
	warm, end int64       // when the first steps were over, and when the last was
}

// chooseTiming returns nil if the runs have no steps that can be compared.
func chooseTiming(a, b *Side) *timing {
	t := &timing{sides: [2]*Side{a, b}, calls: 1}
	if a.loops != nil && b.loops != nil {
		related := sharedWork(&a.steady.Tables, &b.steady.Tables, byName) >= minShared
		if !related && a.phased && b.phased {
			return nil // another phase has become the longest
		}
		if related || !a.phased && !b.phased {
			t.factor = stepFactor(a, b)
		}
	}
	if t.factor != 1 || a.fragmented() || b.fragmented() {
		if t.timeByMarker() {
			return t
		}
	}
	t.paces = [2]*pace{a.slowestLoop(), b.slowestLoop()}
	if t.factor != 1 || t.paces[0] == nil || t.paces[1] == nil {
		return nil
	}
	return t
}

func (s *Side) slowestLoop() (slowest *pace) {
	for _, loop := range s.loops {
		p := s.byModel[loop.Process]
		h := p.loops[loop.Number]
		if h.count() >= minSteps {
			slowest = slower(slowest, &pace{sample: h.sample(), process: p, loop: loop, steps: float64(h.steps), warm: h.warm, end: loop.End})
		}
	}
	return slowest
}

func (s *Side) slowestCadence(marker string, calls float64) (slowest *pace) {
	most := s.mostCalls(marker)
	for _, p := range s.processes {
		c := p.cadences[marker]
		if c != nil && 2*c.calls >= most && float64(c.count()) >= max(minSteps*calls, minSteps) {
			slowest = slower(slowest, &pace{sample: c.sample(), process: p, steps: float64(c.calls) / calls, warm: c.warm, end: c.latest})
		}
	}
	return slowest
}

// slower returns the pace whose steps take longer, with what is compiled between them. The first may be nil.
// Ranks that wait for each other all take as long, and then the slower is the one that waits less.
func slower(a, b *pace) *pace {
	if a == nil {
		return b
	}
	cost := func(p *pace) float64 { return mean(&p.kept) + float64(p.recompiled(0).apart)/p.steps }
	waits := func(l *stats.Loop) int64 { return l.PerStep(l.Usage.Idle[model.IdlePeer] + l.Usage.Collectives.Time) }
	lead := cost(b) - cost(a)
	if a.loop != nil && math.Abs(lead) < meanNoise*cost(a) && waits(a.loop) != waits(b.loop) {
		lead = float64(waits(a.loop) - waits(b.loop))
	}
	if lead > 0 {
		return b
	}
	return a
}

func (p *pace) recompiled(earliest int64) recompiled {
	return p.process.recompiledIn(earliest, p.warm, p.end, p.loop == nil)
}

// mostCalls returns how often the work with that name ran in the process that ran it most.
func (s *Side) mostCalls(name string) (most uint64) {
	for _, p := range s.processes {
		if c, ok := p.cadences[name]; ok {
			most = max(most, c.calls)
		}
	}
	return most
}

// callsPerStep returns how often a steady step runs the work of each name, if it does so at least every other step.
func (s *Side) callsPerStep() map[string]float64 {
	calls := map[string]float64{}
	for key, v := range s.steady.Variants() {
		calls[key.Name] += float64(v.Count) / float64(s.steady.Steps)
	}
	maps.DeleteFunc(calls, func(_ string, n float64) bool { return n < 0.5 })
	return calls
}

// stepFactor returns how many of b's steps make one of a's. That is not 1 if the same loop was found at
// different levels, such as a batch in one run and its micro-batches in the other: then every kernel runs a
// whole number of times as often in one run's step as in the other's.
func stepFactor(a, b *Side) float64 {
	loopA, loopB := a.loops[0], b.loops[0]
	const slack = 0.15
	near := func(x, y float64) bool { return math.Abs(x/y-1) <= slack }
	// If the program names its steps, or both runs have as many, then it is the work in a step that has changed.
	if loopA.Range != "" && loopA.Range == loopB.Range || near(float64(loopA.Count), float64(loopB.Count)) {
		return 1
	}
	var ratios []float64
	inB := b.callsPerStep()
	for name, calls := range a.callsPerStep() {
		if inB[name] > 0 {
			ratios = append(ratios, calls/inB[name])
		}
	}
	if len(ratios) == 0 {
		return 1
	}
	slices.Sort(ratios)
	middle := ratios[len(ratios)/2]
	factor := math.Round(middle)
	if middle < 1 {
		factor = 1 / math.Round(1/middle)
	}
	if !near(ratios[0], factor) || !near(ratios[len(ratios)-1], factor) {
		return 1
	}
	return factor
}

// fragmented reports whether most turns of the program's loop lie outside the main loop that was found. That
// happens if each new shape, or each recompilation, begins another loop.
func (s *Side) fragmented() bool {
	if s.loops == nil {
		return false
	}
	var turns []float64
	for name, calls := range s.callsPerStep() {
		turns = append(turns, float64(s.mostCalls(name))/calls)
	}
	slices.Sort(turns)
	var steps uint64
	for _, loop := range s.loops {
		steps = max(steps, s.byModel[loop.Process].loops[loop.Number].steps)
	}
	// An evaluation runs many of a step's kernels too, and a few kernels belong to one shape. The lower quartile avoids both.
	return len(turns) > 0 && turns[len(turns)/4] > 2*float64(steps)
}

// timeByMarker times both runs by some work in the steps of one of them, and reports whether there is such work.
func (t *timing) timeByMarker() bool {
	known, other := t.sides[0], t.sides[1]
	if known.loops == nil {
		known, other = other, known
	}
	if known.loops == nil || other.serves() || other.shareOf(known.callsPerStep()) < 0.25 {
		return false
	}
	type candidate struct {
		name         string
		calls        float64 // in a step
		turns, stray float64 // how many steps it implies in the other run, and how many too many in the known one
	}
	var candidates []candidate
	for name, calls := range known.callsPerStep() {
		if other.mostCalls(name) > 0 {
			stray := math.Abs(float64(known.mostCalls(name))/calls - float64(known.loops[0].Count))
			candidates = append(candidates, candidate{name, calls, float64(other.mostCalls(name)) / calls, stray})
		}
	}
	if len(candidates) == 0 {
		return false
	}
	// The best marker agrees with most others on the number of steps, runs once in each, and runs nowhere else.
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.turns, b.turns) })
	turns := candidates[len(candidates)/2].turns
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return math.Abs(c.turns/turns-1) > 0.1 })
	best := slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(math.Round(a.calls), math.Round(b.calls)), cmp.Compare(a.stray, b.stray), cmp.Compare(a.name, b.name))
	})
	paces := [2]*pace{t.sides[0].slowestCadence(best.name, best.calls), t.sides[1].slowestCadence(best.name, best.calls)}
	if paces[0] == nil || paces[1] == nil {
		return false
	}
	t.paces, t.marker, t.calls = paces, best.name, best.calls
	return true
}

// shareOf returns the share of the run's kernel time that is in the kernels of a step. If that is small, the run
// does something else, and only happens to use some of them.
func (s *Side) shareOf(step map[string]float64) float64 {
	var part, whole int64
	for key, ns := range kernelTimes(&s.tables, byName) {
		whole += ns
		if step[key.Name] > 0 {
			part += ns
		}
	}
	return float64(part) / float64(max(whole, 1))
}

// serves reports whether most of the run's GPU work was for requests, whose pace is set by their senders.
func (s *Side) serves() bool {
	var balance int64
	for _, p := range s.processes {
		balance += 2*p.serving - p.busy
	}
	return balance > 0
}
