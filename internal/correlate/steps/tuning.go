package steps

import (
	"slices"
	"time"
)

// An autotuner loads a candidate, and then times it by running it many times, with a kernel in between that
// empties the cache. Each such trial looks like a loop, and together they may outweigh the program's real steps.
const (
	minTrials        = 3
	minTrialLength   = 40
	maxTrialFamilies = 4
	maxTrialTime     = int64(time.Second)
)

// setTrialsAside marks an autotuner's launches as a compiler's, so that no search looks at them.
func (t *Tracker) setTrialsAside(in span) {
	h := &t.history
	var trials []span
	for i := max(in.from, t.divided); i < in.to; i++ {
		if h.at(i).is(afterCompile) && !h.at(i).is(ignored) {
			trial, ok := trialAt(h, i, in.to)
			if ok {
				trials = append(trials, trial)
			}
		}
	}
	if t.trials+len(trials) < minTrials {
		return
	}
	t.trials += len(trials)
	for _, trial := range trials {
		for i := trial.from; i < trial.to; i++ {
			h.at(i).flags |= ForCompiler | ignored
		}
	}
}

// trialAt reports whether a trial begins at an index and ends before another, and returns its entries.
func trialAt(h *history, from, limit int) (span, bool) {
	var families []uint32
	for i := from; i < limit; i++ {
		e := h.at(i)
		isNew := e.computes() && !slices.Contains(families, e.family)
		switch {
		case i > from && e.is(afterCompile), isNew && len(families) == maxTrialFamilies:
			return span{from, i}, i-from >= minTrialLength && len(families) > 1
		case e.time-h.at(from).time > maxTrialTime, e.is(isGraph):
			return span{}, false
		case isNew:
			families = append(families, e.family)
		}
	}
	return span{}, false
}
