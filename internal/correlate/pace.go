package correlate

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file learns how often a process usually makes progress, and so how long it may be silent.

const (
	minHangAfter = int64(time.Minute)
	stepsToHang  = 20
	// After a hang that ended by itself, twice its length is allowed, up to this.
	maxLearntPatience = int64(10 * time.Minute)

	minRepeats  = 3
	maxPatterns = 256
)

// A pace holds the usual durations of a process's steps, and of its outermost ranges.
type pace struct {
	step     int64
	ranges   map[string]*repeats // by pattern
	repeated bool                // some range has come minRepeats times, or something else shows a loop
	survived int64               // the longest hang that has ended by itself

	latestPattern string
	latest        *repeats
}

type repeats struct {
	count  uint64
	usual  int64
	isTurn bool // the range is a loop's step, or its name says that it is a step or a request
}

// blend returns a moving mean.
func blend(usual, next int64) int64 {
	if usual == 0 {
		return max(next, 1)
	}
	return usual + (next-usual)/8
}

// known reports whether the process has had steps, or a repeated range.
func (a *pace) known() bool { return a.step > 0 || a.repeated }

func (a *pace) addStep(s *model.Stretch) {
	if s.Phase == model.Steady || a.step == 0 {
		a.step = blend(a.step, min(s.Duration(), 4*s.Loop.Usual))
	}
	if s.Loop.Range != "" {
		r := a.of(s.Loop.Range)
		r.count, r.isTurn = max(r.count, minRepeats), true
	}
}

func (a *pace) addRange(pattern string, duration int64, isTurn bool) {
	r := a.of(pattern)
	r.count, r.usual, r.isTurn = r.count+1, blend(r.usual, duration), r.isTurn || isTurn
	a.repeated = a.repeated || r.count >= minRepeats
}

func (a *pace) of(pattern string) *repeats {
	if a.latest != nil && a.latestPattern == pattern {
		return a.latest
	}
	if len(a.ranges) >= maxPatterns && a.ranges[pattern] == nil {
		maps.DeleteFunc(a.ranges, func(_ string, r *repeats) bool { return r.count < minRepeats })
		if len(a.ranges) > maxPatterns/2 {
			clear(a.ranges)
		}
	}
	if a.ranges[pattern] == nil {
		lazy.Set(&a.ranges, pattern, new(repeats))
	}
	a.latestPattern, a.latest = pattern, a.ranges[pattern]
	return a.latest
}

// stepRanges returns the ranges that stand for a step: the repeated turns if there are any, and else all repeated ranges.
func (a *pace) stepRanges() (all []job.RepeatedRange) {
	var turns []job.RepeatedRange
	for _, pattern := range slices.Sorted(maps.Keys(a.ranges)) {
		r := a.ranges[pattern]
		if r.count < minRepeats || naming.AwaitsInput(pattern) {
			continue
		}
		all = append(all, job.RepeatedRange{Pattern: pattern, Usual: r.usual})
		if r.isTurn {
			turns = append(turns, all[len(all)-1])
		}
	}
	if turns != nil {
		return turns
	}
	return all
}

// usual returns the duration of a usual step. Without steps, it is that of the longest of the frequent ranges.
func (a *pace) usual() (longest int64) {
	if a.step > 0 {
		return a.step
	}
	var most uint64
	ranges := a.stepRanges()
	for _, r := range ranges {
		most = max(most, a.ranges[r.Pattern].count)
	}
	for _, r := range ranges {
		if 2*a.ranges[r.Pattern].count >= most {
			longest = max(longest, r.Usual)
		}
	}
	return longest
}

// patience returns the default of [Config.HangAfter].
func (a *pace) patience() int64 {
	const year = int64(365 * 24 * time.Hour)
	return max(minHangAfter, stepsToHang*min(a.usual(), year), 2*min(a.survived, maxLearntPatience/2))
}

func (a *pace) restore(e *job.Pace) {
	a.step, a.survived, a.repeated = e.Step, e.Survived, true
	for _, given := range e.Ranges {
		*a.of(given.Pattern) = repeats{count: minRepeats, usual: given.Usual, isTurn: e.Step > 0 || naming.MeaningOf(given.Pattern) != naming.NoMeaning}
	}
}
