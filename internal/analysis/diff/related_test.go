package diff

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestOnlyDifferentProgramsThatShareAlmostNoSteadyWorkAreUnrelated(t *testing.T) {
	program := func(name string, step work) *Side {
		// The set-up is the same in all, and takes longer than the steps.
		return join(newSide(name), job.Place{}).stretch(model.NoStep, idle{}, work{"random": 1000 * ms}).repeat(10, model.Steady, idle{}, step).Side
	}
	bare := func(name string, w work) *Side {
		return join(newSide(name), job.Place{}).stretch(model.NoStep, idle{}, w).Side
	}
	eager, fused, other := work{"gemm": 3 * ms, "add": 7 * ms}, work{"gemm": 3 * ms, "fused": 4 * ms}, work{"conv": 20 * ms, "add": ms}
	for i, c := range []struct {
		a, b    *Side
		related bool
	}{
		{program("eager.py", eager), program("compiled.py", fused), true},
		{program("python", eager), program("python", fused), true},
		{program("train.py", eager), program("train.py", other), true},
		{program("train.py", eager), program("other.py", other), false},
		{program("python3", eager), program("python3", other), false},
		{program("env", eager), program("env", other), false},
		{bare("a.out", work{"old": ms}), bare("a.out", work{"new": ms}), true},
		{bare("a.out", work{"old": ms}), bare("a.out", work{"a": ms, "b": ms, "c": ms, "d": ms}), false},
	} {
		why := Compare(c.a, c.b, 10).Unrelated
		if (why == "") != c.related {
			t.Errorf("case %d gave %q", i, why)
		}
	}
}
