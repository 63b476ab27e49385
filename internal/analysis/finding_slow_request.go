package analysis

import (
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// findSlowRequests looks for requests that took about three times as long as the usual one of their pattern.
// A program without GPU work has no steps, so its other outermost ranges are reported as outlier steps.
func findSlowRequests(q *inquiry) {
	for _, p := range q.parts {
		for _, s := range p.series {
			findSlowOf(q, p, s)
		}
	}
}

func findSlowOf(q *inquiry, p *part, s *series) {
	slow := slownessOf(&s.turns, p.whole)
	// The series must be much of the run, or else its slow turns are noise.
	if slow == nil || !s.requests && !reaches(s.turns.durations.Sum, 0.2, p.whole) {
		return
	}
	if q.blamed[blame{p.watched, model.IdleCompile}] && !slices.ContainsFunc(slow.worst, func(t turn) bool { return t.Loads.Count == 0 }) {
		return
	}
	plural, where := "ranges of "+quoted(s.pattern), placeOf(p.watched, &slow.worst[0], false, model.IdleHost)
	if s.pattern == callersSpan {
		plural = "requests"
	}
	name := func(t *turn) string {
		if t.name == s.pattern || t.name == "" {
			return "Number " + display.Count(t.index+1)
		}
		return quoted(t.name)
	}
	if !p.usesGPU && !s.requests {
		q.found(outlierSteps(p.watched, slow, plural, name), where, 0)
		return
	}
	f := Finding{
		Kind:     "slow-request",
		Title:    "Slow requests: some take far longer than the usual one",
		Stake:    slow.excess(),
		Evidence: slow.evidence(plural, name),
		Advice: slow.advice("On the host, suspect other requests at the same time, "+pauses[p.framework()]+".",
			"On the GPU, suspect a larger input: limit its size, or serve it in pieces."),
	}
	if !slow.onGPU() {
		f.accuseOfExcess(extraTimesOfRequests(q, p, slow), slow.excess())
		f.Advice = adviceAt(&f.Culprit, f.Advice)
	}
	if s.first.duration() >= slow.limit {
		f.Evidence += fmt.Sprintf(" The very first took %s, and counts as warm-up.", display.Duration(s.first.duration()))
	}
	q.found(f, where, 0)
}

// extraTimesOfRequests returns the time that the slow requests spent at each site, beyond what a usual one can have.
// Only the slowest are kept, and they stand for the others.
func extraTimesOfRequests(q *inquiry, p *part, slow *slowness) (times []siteTime) {
	var kept int64
	for i := range slow.worst {
		kept += slow.worst[i].duration()
	}
	usual := max(slow.median-slow.usual.mean(slow.usual.Busy), 0)
	for i := range slow.worst {
		for _, t := range p.timesDuring(q.sites, slow.worst[i].stay()).list {
			t.time = int64(float64(t.time-usual) * float64(slow.time) / float64(kept))
			times = append(times, t)
		}
	}
	return times
}
