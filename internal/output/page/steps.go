package page

import (
	"cmp"
	"fmt"

	"github.com/gpuspan/gpuspan/internal/model"
)

// maxStepItems bounds the steps and gaps, so that a loop of very short steps leaves room for its work.
const maxStepItems = MaxItems / 4

// Stepped implements [model.StepObserver]. It gives each process a lane with its steps, and its long idle gaps below them.
func (t *Timeline) Stepped(p *model.Process, s *model.Stretch) {
	if s.End-p.Job.Time < int64(t.From) || len(t.items)-t.stepItems >= MaxItems {
		return
	}
	if t.stepItems >= maxStepItems {
		t.stepsFullAt = cmp.Or(t.stepsFullAt, p.Date(s.Start))
		return
	}
	before, lane, step := len(t.items), trackKey{process: p, steps: true}, int32(-1)
	if s.Loop != nil {
		// A style for each step would use them all up, so the details give only its phase.
		style := style{Name: "GPU step", Kind: "step", Detail: fmt.Sprintf("Phase: %s.", s.Phase)}
		step = t.add(lane, styleKey{style: style}, item{start: s.Start, end: s.End, amount: s.Busy, parent: -1})
	}
	for i := range s.Gaps {
		g := &s.Gaps[i]
		if g.Cause != model.Untraced {
			style := style{Name: "idle: " + g.Cause.String(), Kind: "idle", Detail: "The GPU's next work was " + g.Next + "."}
			t.add(lane, styleKey{style: style, site: model.SiteOf(g.Stack), after: g.Stale}, item{start: g.Start, end: g.End, parent: step})
		}
	}
	t.stepItems += len(t.items) - before
}
