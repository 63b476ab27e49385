package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestASlowStepIsAnOutlierUnlessItIsPartOfTheWarmUp(t *testing.T) {
	for slow, evidence := range map[int]string{10: "Number 11 of the 20 ranges", warmUpSteps - 1: ""} {
		checkFinding(t, "outlier-step", evidence, func(s *eventtest.Stream) {
			steps(s, 20, func(i int) {
				s.Sleep(time.Millisecond)
				if i == slow {
					s.Sleep(30 * time.Millisecond)
				}
			})
		})
	}
}

func TestAStepWhoseNameOnlyHoldsSyncGetsFindings(t *testing.T) {
	for name, want := range map[string]int{"async_step": 1, "SyncBatchNorm": 1, "barrier": 0} {
		a := analyse(20, func(i int, r *model.Range) {
			r.Name = name
			if i == 10 {
				r.End *= 20
			}
		})
		found := a.findings(0, nil)
		if len(found) != want {
			t.Errorf("%s gave %+v", name, found)
		}
	}
}
