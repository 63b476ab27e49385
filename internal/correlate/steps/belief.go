package steps

import (
	"math"
	"slices"
	"time"
)

// This file judges a cycle that has been found: whether it is a loop of the program's, and when it is warm.

const usualWarmUp = 3 // steps

// maxQuiet is how long after its latest turn a loop counts as over.
const maxQuiet = int64(5 * time.Second)

// A patience says when a loop is believed: once a longer step around it would have shown.
type patience struct {
	running time.Duration // its turns must add up to this, at their usual pace
	quiet   bool          // it is also enough that the loop is over
}

// ends returns when a loop with these turns is believed, unless more turns come first.
func (p patience) ends(h *history, turns []turn) int64 {
	// The first turns may be far slower than the rest.
	const recent = 3
	pace := int64(math.MaxInt64)
	for n := max(len(turns)-1-recent, 0); n+1 < len(turns); n++ {
		pace = min(pace, max(h.at(turns[n+1].from).time-h.at(turns[n].from).time, h.gpuStart(turns[n+1].span)-h.gpuStart(turns[n].span)))
	}
	latest := h.at(turns[len(turns)-1].from).time
	switch {
	case len(turns) < usualWarmUp+2: // so that there is a steady step
	case pace*int64(len(turns)) >= int64(p.running):
		return latest
	case p.quiet:
		return latest + maxQuiet
	}
	return math.MaxInt64
}

func patienceFor(h *history, c *cycle) patience {
	const long = 25 * time.Second
	inside := contentsOf(h, c.usual)
	most := inside.mostTurnsInStep(c.length())
	if 2*h.count(c.usual, InTurnRange) > c.length() {
		return patience{running: long}
	}
	if len(c.marks) > (minTurns+1)*most && c.covered >= maxUnclaimed/4 {
		return patience{}
	}
	// A cycle that goes on for long without a break is no part of anything. A simple one must also outlast
	// an autotuner's trial.
	first := 0
	for n := 1; n < len(c.marks); n++ {
		if c.marks[n]-c.marks[n-1] > c.length() {
			first = n
		}
		if n-first > most && (c.length() >= simpleTurn || h.at(c.marks[n]).time-h.at(c.marks[first]).time >= int64(time.Second)) {
			return patience{}
		}
	}
	if most == maxLayers && len(c.marks) <= (minTurns+1)*most {
		return patience{running: long, quiet: len(c.marks) > most}
	}
	// A first step may stop to compile, after some of its micro-batches.
	return patience{running: 8 * time.Second, quiet: len(c.marks) > maxSamples}
}

// matters reports whether a loop is more than a detail of its surroundings. Filling the weights of twelve layers
// is no loop of the program's, and nor is each of a few kernels that are run twenty times.
func matters(h *history, l *loop, turns []turn, whole span) bool {
	const manyTurns = 64
	extent := extentOf(turns)
	covered := entriesIn(turns)
	lasted := time.Duration(h.gpuEnd(extent) - h.gpuStart(extent))
	switch {
	case l.byRange != nil:
		return true
	case 3*covered < h.own(extent), l.length < simpleTurn && 3*covered < 2*h.own(extent):
		return false
	case lasted >= time.Second && len(turns) >= minSimpleTurns, l.length >= 4*simpleTurn && len(turns) >= 2*minTurns:
		return true
	}
	own, all := workIn(h, extent), workIn(h, whole)
	return 2*own.computing >= all.computing || 2*own.time >= all.time || 2*own.launches >= all.launches && len(turns) >= manyTurns
}

// work sums up launches, and their time on the GPU with and without copies.
type work struct {
	launches        int
	time, computing int64
}

// workIn leaves out a compiler's launches.
func workIn(h *history, s span) (w work) {
	for _, e := range h.slice(s.from, s.to) {
		if e.hasWork() && !e.is(ForCompiler) {
			w.launches, w.time = w.launches+1, w.time+e.end-e.start
			if e.computes() {
				w.computing += e.end - e.start
			}
		}
	}
	return w
}

// countWarmUp returns how many of a loop's first steps are its warm-up. The first is slow, and the next two are
// not typical either, because a loader has filled its queue meanwhile. A loop that has ended after few steps can spare fewer.
// Steps directly after those are warm-up too if they load code or are far slower than the later ones. Once such
// steps are half of all, that is how the loop is.
func countWarmUp(h *history, turns []turn, durations []int64, ended bool) uint64 {
	later := slices.Sorted(slices.Values(durations[len(durations)/2:]))
	usual, high := later[len(later)/2], later[len(later)*9/10]
	slow := high + max(usual/4, 2*(high-usual))
	warm := usualWarmUp
	if ended {
		warm = min(max(len(turns)/4, 1), usualWarmUp)
	}
	for ; warm < len(durations)/2; warm++ {
		loads := h.has(span{turns[warm].from + 1, turns[warm+1].from + 1}, afterLoad)
		if durations[warm] <= slow && (!loads || durations[warm] <= usual+usual/10) {
			break
		}
	}
	return uint64(warm)
}
