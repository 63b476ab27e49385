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
	in.from = max(in.from, t.divided)
	var trials []span
	for i := in.from; i < in.to; i++ {
		if h.at(i).is(afterCompile) && !h.at(i).is(ignored) {
			trial, ok := trialAt(h, i, in.to)
			if ok {
				trials = append(trials, trial)
			}
		}
	}
	if t.trials+len(trials) < minTrials {
		trials = nil
	}
	t.trials += len(trials)
	for _, trial := range append(trials, inductorTrials(h, in)...) {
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

// inductorTrials returns the trials of torch.compile that end within some entries. It loads all its candidates first.
// For each, it then empties the cache 100 times in a row, and goes on to run the candidate after each emptying.
func inductorTrials(h *history, in span) (trials []span) {
	const leastInRow = 64
	row := in.from // where the latest row of launches of one kernel begins
	for i := in.from; i < in.to; i++ {
		emptier, candidate := h.at(row), h.at(i)
		if candidate.exact == emptier.exact {
			continue
		}
		if i-row >= leastInRow && emptier.computes() && !emptier.is(ofInductor|ignored) && candidate.is(ofInductor) {
			length := slices.IndexFunc(h.slice(i, in.to), func(e entry) bool {
				return e.is(isWait) || e.computes() && e.exact != emptier.exact && e.exact != candidate.exact
			})
			if length >= minTrialLength && h.at(i+length).time-emptier.time <= maxTrialTime {
				trials = append(trials, span{row, i + length})
			}
		}
		row = i
	}
	return trials
}
