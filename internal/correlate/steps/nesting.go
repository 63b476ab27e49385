package steps

import (
	"slices"
	"sort"
	"time"
)

// This file chooses the step among cycles that nest. A model's layers, the micro-batches of gradient
// accumulation, and the steps between two evaluations all look alike at first: some turns of an inner
// cycle, and then something else. What tells them apart is what the inner cycle does, and what the rest is.

const (
	maxLayers       = 128
	maxLayerLength  = 200
	maxMicroBatches = 64

	// A shorter turn is no step, but just a launch or two.
	minStep = int64(20 * time.Microsecond)
)

// chooseCycle returns the cycle whose turns are steps, or nil if there are no cycles.
func chooseCycle(h *history, cycles []*cycle) *cycle {
	cycles = slices.DeleteFunc(cycles, func(c *cycle) bool { return c.pace(h) < minStep })
	if len(cycles) == 0 {
		return nil
	}
	widest := slices.MaxFunc(cycles, func(a, b *cycle) int { return a.covered - b.covered })
	cycles = slices.DeleteFunc(cycles, func(c *cycle) bool {
		if c.marks[0] > widest.marks[len(widest.marks)-1] || c.marks[len(c.marks)-1] < widest.marks[0] {
			return true
		}
		// Evaluation may take half of a run.
		if c.length() >= simpleTurn {
			return 5*c.covered < 2*widest.covered
		}
		return 4*c.covered < 3*widest.covered
	})
	slices.SortStableFunc(cycles, func(a, b *cycle) int { return a.length() - b.length() })
	chosen := cycles[0]
	for _, outer := range cycles[1:] {
		switch {
		case !near(outer.length(), chosen.length(), 8):
			if isPartOf(h, chosen, outer) {
				chosen = outer
			}
		case outer.even*float64(outer.covered) > chosen.even*float64(chosen.covered):
			chosen = outer // the same cycle, by a feature whose segments are more alike
		}
	}
	return chosen
}

// contents sums up some entries.
type contents struct {
	families                 map[uint32]familyUse // of the entries that compute
	time                     int64                // of those entries on the GPU
	waits, transfers, graphs int                  // transfers are copies from or to the host
}

type familyUse struct {
	count int
	time  int64
}

func contentsOf(h *history, s span) contents {
	c := contents{families: map[uint32]familyUse{}}
	for _, e := range h.slice(s.from, s.to) {
		switch {
		case e.is(ignored):
		case e.is(isWait):
			c.waits++
		case e.computes():
			use := c.families[e.family]
			c.families[e.family], c.time = familyUse{use.count + 1, use.time + e.end - e.start}, c.time+e.end-e.start
			if e.is(isGraph) {
				c.graphs++
			}
		case e.class >= classUpload:
			c.transfers++
		}
	}
	return c
}

// meetsHost reports whether the entries do what a whole turn of a program's loop does, and a layer does not.
func (c contents) meetsHost() bool { return c.waits+c.transfers+c.graphs > 0 }

// mostTurnsInStep returns how many turns of such a cycle could be just parts of one step.
func (c contents) mostTurnsInStep(length int) int {
	if !c.meetsHost() && length <= maxLayerLength {
		return maxLayers
	}
	return maxMicroBatches
}

// isPartOf reports whether inner's turns are parts of a step, which is outer's turn. If they are not, they are the
// steps, and the rest of outer's turn interrupts them.
func isPartOf(h *history, inner, outer *cycle) bool {
	part, whole := contentsOf(h, inner.usual), contentsOf(h, outer.usual)
	turns, constant := turnsWithin(inner, outer, part, whole)
	rest := restOf(whole, part, turns)
	// People log and evaluate every 10, 25 or 100 steps, but seldom choose such numbers of layers or micro-batches.
	round := turns%5 == 0
	simple := inner.length() < simpleTurn
	reports := whole.waits > turns*part.waits || whole.transfers > turns*part.transfers
	switch {
	case round && inner.length() >= 3*simpleTurn && 8*rest.newKernels < rest.kernels && 2*rest.kernels > inner.length():
		return false // an evaluation runs the kernels of the forward pass
	case !part.meetsHost() && 4*turns*inner.length() < 3*outer.length():
		return true // the layers of one pass, among others
	case !constant || turns == 0 || turns > part.mostTurnsInStep(inner.length()):
		return false
	case simple && part.waits+part.graphs == 0 && reports:
		// A few operations, or a few chunks on their streams, and then the host takes the result.
		return !round && turns <= maxLayers/4
	case !part.meetsHost() && inner.length() <= maxLayerLength && 10*rest.time >= part.time:
		return true // layers, and then a head
	case turns > maxMicroBatches, simple && (round || part.graphs == 0):
		return false
	case part.graphs == 0 && rest.kernels < inner.length() && optimizesOnce(h, inner, outer):
		return true // micro-batches, and then an optimizer, however little it has to do
	case rest.newKernels == 0 || 2*rest.newKernels < rest.kernels:
		return false
	case round:
		return 10*rest.newTime >= part.time
	}
	// These are micro-batches, and then an optimizer whose name does not say so. A few small kernels that end in a download only log.
	return !reports || rest.newKernels >= minInterruption || 64*rest.newTime >= part.time
}

// optimizesOnce reports whether outer's turn has an optimizer's kernels, and no more than one of inner's turns in it does.
// Where there are two micro-batches, inner's usual turn may be that one.
func optimizesOnce(h *history, inner, outer *cycle) bool {
	inPart, inWhole := h.count(inner.usual, ofOptimizer), h.count(outer.usual, ofOptimizer)
	return inWhole > 0 && (inPart == 0 || inPart == inWhole && 2*outer.length() > 3*inner.length())
}

// turnsWithin returns how many of inner's turns a usual turn of outer holds, and whether most hold as many.
// It goes by the kernels' counts, because inner's own feature may miss a turn, or be in an evaluation too.
func turnsWithin(inner, outer *cycle, part, whole contents) (turns int, constant bool) {
	var ratios []int
	for family, use := range part.families {
		ratios = append(ratios, (whole.families[family].count+use.count/2)/use.count)
	}
	slices.Sort(ratios)
	count := func(s span) int { return sort.SearchInts(inner.marks, s.to) - sort.SearchInts(inner.marks, s.from) }
	equal := 0
	for _, s := range outer.samples {
		if count(s) == count(outer.usual) {
			equal++
		}
	}
	return min(ratios[len(ratios)/5], count(outer.usual)+1), 3*equal >= 2*len(outer.samples)
}

// A remainder is the kernels that an outer turn has besides its inner turns. They are new if no inner turn runs them.
type remainder struct {
	kernels, newKernels int
	time, newTime       int64
}

func restOf(whole, part contents, turns int) (r remainder) {
	for family, use := range whole.families {
		inPart := part.families[family].count
		more := max(use.count-turns*inPart, 0)
		r.kernels, r.time = r.kernels+more, r.time+use.time*int64(more)/int64(use.count)
		if inPart == 0 {
			r.newKernels, r.newTime = r.newKernels+more, r.newTime+use.time
		}
	}
	return r
}
