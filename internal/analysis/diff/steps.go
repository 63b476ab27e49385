package diff

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// Steps describes the steps that were compared.
type Steps struct {
	A Pace `json:"a"`
	B Pace `json:"b"`
	// TimedBy names the kernel from whose starts the steps were timed, if the runs' own steps were not alike.
	TimedBy string `json:"timed_by,omitempty"`
}

// A Pace describes the steps of one run's slowest process.
type Pace struct {
	Process   string `json:"process"`
	Rank      *int   `json:"rank,omitempty"`
	Processes int    `json:"processes"`  // that have the loop; 0 if none was found
	Timed     uint64 `json:"timed"`      // steps
	Mean      int64  `json:"mean_ns"`    // of them all, hiccups included
	Hiccups   int64  `json:"hiccups_ns"` // in all; the changes leave this time out
	WarmUp    *int64 `json:"warmup_ns"`  // nil if the recording lacks its beginning

	Recompilations    uint64 `json:"recompilations"`
	RecompilationTime int64  `json:"recompilations_ns"`
	Interruptions     uint64 `json:"interruptions"`
	InterruptionTime  int64  `json:"interruptions_ns"` // without compilations
}

// leaveToSteps takes the decision away from the changes of kernels and ranges. It stays only with those
// that lie outside the steps of runs that have other long phases.
func (d *Result) leaveToSteps(a, b *Side) {
	if a.fragmented() && b.fragmented() {
		return // the steps differ so much among themselves that their mean could hide a change
	}
	covered := map[string]bool{} // the names that are in the steps, or only in the warm-up
	for _, side := range [2]*Side{a, b} {
		if side.steady == nil {
			continue
		}
		for _, row := range slices.Concat(side.tables.Kernels(), side.tables.Ranges()) {
			covered[row.Name] = covered[row.Name] || row.WarmUpOnly && !side.late
		}
		for key := range side.steady.Variants() {
			covered[key.Name] = true
		}
		for name, row := range side.steady.RangesByName() {
			covered[name], covered[row.Pattern] = true, true
		}
	}
	for i := range d.Changes {
		c := &d.Changes[i]
		c.Decides = c.Decides && a.phased && b.phased && c.Kind != Total && !covered[c.Name]
	}
}

func (d *Result) compareSteps(t *timing, failAbove float64) {
	a, b := t.paces[0], t.paces[1]
	// A rotated run may have compiled in the part that is gone, so only as much of the other run's end counts.
	var earliest [2]int64
	for i, p := range t.paces {
		if t.sides[i].rotated() {
			earliest[1-i] = t.paces[1-i].end - (p.end - p.warm)
		}
	}
	recompiledA, recompiledB := a.recompiled(earliest[0]), b.recompiled(earliest[1])
	d.Steps = &Steps{A: t.describe(0, recompiledA), B: t.describe(1, recompiledB), TimedBy: t.marker}

	step := compareMeans(a.sample, b.sample)
	if math.Abs(t.calls-1) < 0.1 {
		tail := compareTails(a.sample, b.sample, hostNoise)
		tail.Kind, tail.Name, tail.Decides = StepTail, "step", true
		d.Changes = append(d.Changes, tail)
		// Slow steps widen the mean's spread. If they are known to be real, then so is their effect on the mean.
		if step.Verdict == Same && math.Abs(step.Percent) > 100*meanNoise && step.Percent*float64(tail.Stake) > 0 {
			step.Verdict, step.Spread = tail.Verdict, 100*meanNoise
		}
	}
	step.Kind, step.Name, step.Decides = Step, "step", true
	step.A, step.B = int64(float64(step.A)*t.calls), int64(float64(step.B)*t.calls)
	step.CountA, step.CountB = d.Steps.A.Timed, d.Steps.B.Timed
	d.Changes = append(d.Changes, step)
	d.compareThroughput(t, &step, recompiledA, recompiledB)
	if t.factor != 0 {
		d.PerStep = explain(t)
	}
	d.warnAboutSteps(t, &step, failAbove)
}

func (t *timing) describe(side int, compiled recompiled) Pace {
	p := t.paces[side]
	result := Pace{
		Process: p.process.String(), Processes: len(t.sides[side].loops), Timed: uint64(math.Round(float64(p.all.Count) / t.calls)),
		Mean: int64(mean(&p.all) * t.calls), Hiccups: p.hiccups.time, Recompilations: compiled.count, RecompilationTime: compiled.time,
	}
	if p.process.Place.Ranked {
		result.Rank = &p.process.Place.Rank
	}
	warmUp := p.warm - min(p.process.Start, p.warm)
	if p.loop != nil {
		warmUp, result.Interruptions, result.InterruptionTime = p.loop.WarmUp, p.loop.Interruptions.Count, interruptionTime(p.loop)
	}
	if !t.sides[side].rotated() {
		result.WarmUp = &warmUp
	}
	return result
}

func interruptionTime(l *stats.Loop) int64 {
	return max(l.Interruptions.Sum-l.Between.Idle[model.IdleCompile], 0)
}

// compareThroughput adds a change if one run spends more on compiling again or on interruptions than chance explains.
// If that is A, then B's steps may take longer by what B saves, as they do when shapes are padded to end recompilation.
func (d *Result) compareThroughput(t *timing, step *Change, recompiledA, recompiledB recompiled) {
	a, b := t.paces[0], t.paces[1]
	compiling := addedByRecompiling(recompiledA.tally, recompiledB.tally, b.steps/a.steps)/b.steps -
		addedByRecompiling(recompiledB.tally, recompiledA.tally, a.steps/b.steps)/a.steps
	interrupted := addedByInterruptions(a, b) - addedByInterruptions(b, a)
	if math.Abs(compiling+interrupted) < meanNoise*float64(step.A) {
		return
	}
	var growth float64
	if step.Verdict != Same {
		growth = float64(step.B - step.A)
	}
	// A compilation in a step that is timed may be in the mean already, and must not count twice.
	before := float64(step.A) + float64(recompiledA.apart)/a.steps
	switch {
	case compiling > 0:
		growth = min(growth+compiling, float64(d.Steps.B.Mean-step.A)+float64(recompiledB.apart)/b.steps)
	case compiling < 0:
		before += float64(d.Steps.A.Mean - step.A)
		growth = max(float64(step.B-step.A)+compiling, float64(step.B)-before)
	}
	before, growth = before+float64(d.Steps.A.InterruptionTime)/a.steps, growth+interrupted
	for i := range d.Changes {
		c := &d.Changes[i]
		if compiling+interrupted < 0 && (c.Kind == Step || c.Kind == StepTail) {
			c.Decides = false
		}
	}
	c := Change{
		Kind: Throughput, Name: "step", Verdict: Same, CountA: step.CountA, CountB: step.CountB, A: int64(before), B: int64(before + growth),
		Percent: percent(growth, before), Spread: 100 * meanNoise, Stake: int64(growth * b.steps), Decides: true,
	}
	switch {
	case c.Percent > c.Spread:
		c.Verdict = Slower
	case -c.Percent > c.Spread:
		c.Verdict = Faster
	}
	d.Changes = append(d.Changes, c)
}

// addedByInterruptions returns how much more time a step of b loses to interruptions than one of a. It returns 0 unless
// b's recur, a is long enough to have met them, and one more or less on either side would not explain the difference.
func addedByInterruptions(a, b *pace) float64 {
	if a.loop == nil || b.loop.Interruptions.Count < minRecurrences {
		return 0
	}
	timeA, timeB := float64(interruptionTime(a.loop)), float64(interruptionTime(b.loop))
	longestA, longestB := min(float64(a.loop.Interruptions.Max), timeA), float64(b.loop.Interruptions.Max)
	long := timeB / longestB // their number, if short ones count for little
	if long*min(a.steps/b.steps, 1) < minRecurrences-0.5 || (timeB-longestB)/b.steps <= (1+tailNoise)*(timeA+longestA)/a.steps {
		return 0
	}
	return timeB/b.steps - timeA/a.steps
}

func (d *Result) warnAboutSteps(t *timing, step *Change, failAbove float64) {
	warn := func(format string, args ...any) { d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...)) }
	a, b := &d.Steps.A, &d.Steps.B
	if t.marker != "" {
		why := "the runs' loops differ"
		switch {
		case a.Processes == 0:
			why = "no steady loop was found in A"
		case b.Processes == 0:
			why = "no steady loop was found in B"
		case t.factor > 1:
			why = fmt.Sprintf("a step of A does the work of %.0f steps of B", t.factor)
		case t.factor > 0 && t.factor < 1:
			why = fmt.Sprintf("a step of B does the work of %.0f steps of A", 1/t.factor)
		case t.factor == 1:
			why = "the steps are spread over several loops"
		}
		warn("%s, so the steps of both runs are timed by the starts of %s", why, quoted(t.marker))
	}
	if a.Processes != b.Processes && min(a.Processes, b.Processes) > 0 {
		warn("the loop runs in %s in A and in %s in B, so a step may not do the same work",
			display.Count(uint64(a.Processes))+display.Agreeing(uint64(a.Processes), " process", " processes"), display.Count(uint64(b.Processes)))
	}
	if step.Verdict == Same && step.Percent > failAbove && step.Spread > 100*meanNoise {
		warn("the steps vary too much to tell whether the mean's change of %+.1f%% is real; record more steps", step.Percent)
	}
}
