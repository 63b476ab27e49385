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
	if s.first.duration() >= slow.limit {
		f.Evidence += fmt.Sprintf(" The very first took %s, and counts as warm-up.", display.Duration(s.first.duration()))
	}
	q.found(f, where, 0)
}
