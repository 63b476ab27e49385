package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
)

// findOutlierStep looks for steps that took over four times as long as is usual for their loop.
// A step that loaded code is passed over if recompilation has been found, which explains it.
func findOutlierStep(q *inquiry) {
	_, recompiles := q.findings[recompilation]
	for _, s := range q.loops {
		usual := s.usual.Median()
		// The series must be much of the run, or else its outliers are noise.
		if s.usual.Count < 7 || usual*int64(s.count) < q.working/5 && s.slowest[0].own < q.working/5 {
			continue
		}
		var slow []step
		var stake int64
		for _, step := range s.slowest {
			if step.own > max(4*usual, 2*s.usual.Quantile(0.75)) && (!step.loaded || !recompiles) {
				slow, stake = append(slow, step), stake+step.own-usual
			}
		}
		if len(slow) == 0 {
			continue
		}
		q.found(Finding{
			Kind:     "outlier-step",
			Title:    "An outlier step: one took far longer than the rest",
			Stake:    stake,
			Evidence: outlierEvidence(s, slow, q.start),
			Advice:   "Look at that time in the timeline (--html). On the host, suspect loading data, a checkpoint or garbage collection; on the GPU, a larger input.",
		}, 0.005, q.working)
	}
}

func outlierEvidence(s *series, slow []step, origin int64) string {
	worst, usual, where := slow[0], s.usual.Median(), "on the host"
	if 2*(worst.busy-s.onGPU.Median()) > worst.own-usual {
		where = "on the GPU"
	} else if worst.loaded {
		where = "on the host, and it loaded code"
	}
	evidence := fmt.Sprintf("Number %s of the %s of %s in %s, at %s, took %s against a median of %s. The extra time was %s.", display.Count(worst.number),
		display.Counted(s.count, "range"), quoted(s.pattern), s.process, display.Duration(worst.start-origin), display.Duration(worst.own), display.Duration(usual), where)
	if len(slow) > 1 {
		evidence += fmt.Sprintf(" At least %d more took over four times the median.", len(slow)-1)
	}
	return evidence
}
