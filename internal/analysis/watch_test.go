package analysis

import (
	"math/rand/v2"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// stepper returns a function that gives a Watch the next steady step of a loop, with some jitter.
func stepper() func() {
	w := NewWatch(&stats.Loops{})
	p := &model.Process{Job: &job.Start{}, Epoch: new(int64)}
	s := &model.Stretch{Phase: model.Steady, Loop: &model.Loop{Range: "step"}, Gaps: []model.Gap{{End: 1, Next: "kernel"}}}
	s.Places = []model.Place{{Stack: line(1), Cause: model.IdleSync, Time: 300}, {Stack: line(2), Time: 100}}
	random := rand.New(rand.NewPCG(1, 2))
	return func() {
		s.Index++
		s.Start, s.End = s.End, s.End+5000+random.Int64N(2000)
		w.Stepped(p, s)
	}
}

func TestASteadyStepAllocatesNothing(t *testing.T) {
	step := stepper()
	for range 1000 {
		step()
	}
	allocations := testing.AllocsPerRun(10, func() {
		for range 1000 {
			step()
		}
	})
	if allocations > 0 {
		t.Errorf("1,000 steps allocate %v times", allocations)
	}
}

func BenchmarkStep(b *testing.B) {
	step := stepper()
	for b.Loop() {
		step()
	}
}
