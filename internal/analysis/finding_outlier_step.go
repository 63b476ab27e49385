package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/model"
)

// findOutlierStep looks for steady steps that took about three times as long as the usual one. It passes over
// those whose extra time another finding accounts for, and those that regularly do more work than the others.
func findOutlierStep(q *inquiry, s *subject) {
	if s.loop == nil {
		return
	}
	slow := slownessOf(&s.steps.steps, s.whole+s.loop.Steady.Sum-s.time)
	if slow == nil {
		return
	}
	cause := slow.extraCause(&slow.Usage, slow.count)
	habitual := s.count == s.loop.Steady.Count
	minor := 10*slow.excess() < s.Idle[cause]
	explained := (habitual || minor || cause == model.IdleCompile) && !slow.onGPU() && q.blamed[blame{s.process, cause}]
	doesMore := slow.count >= minRepeats && 2*slow.mean(int64(slow.Launches)) >= 3*slow.usual.mean(int64(slow.usual.Launches))
	if explained || doesMore {
		return
	}
	worst := &slow.worst[0]
	where := placeOf(s.process, worst, true, slow.extraCause(&worst.Usage, 1))
	if slow.onGPU() {
		where.at, where.in = worst.start, worst.name
	}
	f := outlierSteps(s.process, slow, "steady steps", func(t *turn) string { return fmt.Sprint("Step ", t.index) })
	if !slow.onGPU() {
		f.accuseOfExcess(slow.extraTimes(), slow.excess())
		f.Advice = adviceAt(&f.Culprit, f.Advice)
	}
	q.found(f, where, s.loop.Steady.Count)
}

func outlierSteps(p *watched, slow *slowness, plural string, name func(*turn) string) Finding {
	return Finding{
		Kind:     "outlier-step",
		Title:    "Outlier steps: some take far longer than the usual one",
		Stake:    slow.excess(),
		Evidence: slow.evidence(plural, name),
		Advice:   slow.advice("On the host, suspect "+pauses[p.framework()]+".", "On the GPU, suspect a larger input, or another process on the same GPU."),
	}
}
