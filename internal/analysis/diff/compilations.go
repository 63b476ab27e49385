package diff

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file counts the compilations that a process makes after its first warm-up. They may lie in steady steps,
// between steps, or in what looks like a long warm-up. Where the first warm-up ends is known only at the end
// of the run, so they are listed until then.

const (
	// minCompilation is the least idle time that counts as a compilation. Loading a kernel on its first use takes less.
	minCompilation = int64(5 * time.Millisecond)
	maxEpisodes    = 4096
	// minRecompilations is how many more compilations B must make than A. A single one is the warm-up of
	// something that begins late, such as an evaluation.
	minRecompilations = 2
)

// compilations follows one process.
type compilations struct {
	stalls    []episode            // stretches in which the GPU waited for code
	repeats   []episode            // XLA's compilations of a function that it had compiled before
	functions map[string]*function // XLA's, by the names of their ranges
}

// An episode is a compilation, or several once its list is full.
type episode struct {
	tally
	start  int64
	steps  uint64 // how many had come before it; only for stalls
	steady int64  // the duration of the steady step that it is in, if any; only for stalls
}

// A function is what is known of the ranges in which XLA compiles one function, or of those in which it runs one.
type function struct {
	first int64 // when the first range ended
	busy  int64
	calls uint64
}

func record(list *[]episode, e episode) {
	if len(*list) < maxEpisodes {
		*list = append(*list, e)
		return
	}
	last := &(*list)[maxEpisodes-1]
	last.add(e.tally)
	last.steady += e.steady
}

func (c *compilations) noteStretch(s *model.Stretch, steps uint64) {
	if s.Idle[model.IdleCompile] < minCompilation {
		return
	}
	e := episode{tally: tally{1, s.Idle[model.IdleCompile]}, start: s.Start, steps: steps}
	if s.Phase == model.Steady {
		e.steady = s.Duration()
	}
	record(&c.stalls, e)
}

func (c *compilations) noteRange(label naming.Label, r *model.Range) {
	compiles := naming.IsCompilation(label.Name)
	if !compiles && !naming.IsExecution(label) {
		return
	}
	f := c.functions[label.Name]
	switch {
	case f == nil:
		f = &function{first: r.End}
		c.functions[label.Name] = f
	case compiles:
		record(&c.repeats, episode{tally: tally{1, r.End - r.Start}, start: r.Start})
	}
	if !compiles {
		f.busy, f.calls = f.busy+r.Busy, f.calls+1
	}
}

// mainFunction returns XLA's function with the most GPU time. Until that has first run, XLA compiles its own small
// functions once for each type and shape, which is warm-up.
func (c *compilations) mainFunction() function {
	main := function{first: math.MaxInt64}
	for _, f := range c.functions {
		if f.busy > main.busy || f.busy == main.busy && f.busy > 0 && f.first < main.first {
			main = *f
		}
	}
	return main
}

// recompiled holds a process's compilations after its first warm-up.
type recompiled struct {
	tally
	apart int64 // the part of their time that is in none of the steps that are timed
}

// recompiledIn counts the compilations after warm and until end, but none before earliest. If byCadence is set, the steps
// that are timed cover all the time from warm on, and otherwise they are the steady ones. XLA's own ranges
// give the count, unless the GPU waited much longer for code than they account for.
func (c *compilations) recompiledIn(earliest, warm, end int64, byCadence bool) recompiled {
	var stalls, repeats recompiled
	var steady int64
	previous := uint64(math.MaxUint64)
	for _, e := range c.stalls {
		if e.start < max(earliest, warm) || e.start >= end {
			continue
		}
		// With no step between them, several stretches are one long compilation.
		if e.steps == previous && !byCadence {
			e.count--
		}
		previous, steady = e.steps, steady+e.steady
		stalls.add(e.tally)
		if e.steady == 0 && !byCadence {
			stalls.apart += e.time
		}
	}
	from := max(earliest, min(warm, c.mainFunction().first))
	for _, e := range c.repeats {
		if e.start < from || e.start >= end {
			continue
		}
		repeats.add(e.tally)
		if e.start < warm || !byCadence {
			repeats.apart += e.time
		}
	}
	if !byCadence {
		repeats.apart = max(repeats.apart-steady, 0)
	}
	if repeats.count > 0 && 2*repeats.time >= stalls.time {
		return repeats
	}
	return stalls
}

// addedByRecompiling returns the time of the compilations that b makes beyond a's. The length of b is that many times a's.
// The same code compiles for a fixed number of shapes, or at a fixed rate, and neither counts as a change.
func addedByRecompiling(a, b tally, length float64) float64 {
	scale := max(length, 1)
	expected := float64(a.count) * scale
	extra := float64(b.count) - expected
	if extra < max(minRecompilations, expected/2) {
		return 0
	}
	return max(min(float64(b.time)*extra/float64(b.count), float64(b.time)-float64(a.time)*scale), 0)
}

// compareWithoutSteps adds a change if XLA compiles again more often in one run than in the other. The length of a's work is whole.
func (d *Result) compareWithoutSteps(a, b *Side, whole int64) {
	if (a.loops == nil) != (b.loops == nil) {
		d.Warnings = append(d.Warnings, "only one of the runs has steady steps, and too few like them were found in the other, so ranges and kernels are compared instead")
	}
	var repeats [2]tally
	var calls [2]uint64
	for i, side := range [2]*Side{a, b} {
		for _, p := range side.processes {
			own := p.recompiledIn(0, math.MaxInt64, math.MaxInt64, false)
			if own.time > repeats[i].time {
				repeats[i] = own.tally
			}
			calls[i] = max(calls[i], p.mainFunction().calls)
		}
	}
	length := float64(max(calls[1], 1)) / float64(max(calls[0], 1))
	added := addedByRecompiling(repeats[0], repeats[1], length) - addedByRecompiling(repeats[1], repeats[0], 1/length)
	if added == 0 || a.rotated() || b.rotated() {
		return
	}
	c := Change{
		Kind: Recompilation, Name: "repeated compilation", Verdict: Slower, CountA: repeats[0].count, CountB: repeats[1].count,
		A: repeats[0].time, B: repeats[1].time, Percent: percent(added, float64(whole+repeats[0].time)), Stake: int64(added), Decides: true,
	}
	if added < 0 {
		c.Verdict = Faster
		for i := range d.Changes {
			other := &d.Changes[i]
			other.Decides = other.Decides && other.Stake > -c.Stake // what costs less than B saves is a fair price
		}
	}
	d.Changes = append(d.Changes, c)
}
