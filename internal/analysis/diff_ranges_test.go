package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// analyse takes n ranges, of which step makes each. It is given one that lasts 1 ms.
func analyse(n int, step func(i int, r *model.Range)) *Analysis {
	p := &model.Process{Job: new(job.Start), Epoch: new(int64)}
	a := New()
	for i := range n {
		r := &model.Range{End: 1e6, Label: naming.Label{Name: "step"}}
		step(i, r)
		a.Add(&model.Trace{Process: p, Root: r})
	}
	return a
}

func TestNumberedRangesAreComparedApartIfEachRunsOftenEnough(t *testing.T) {
	for _, c := range []struct {
		names int
		slow  func(name int) bool
		want  string
	}{
		{2, func(name int) bool { return name == 1 }, "stage 1"},
		{18, func(int) bool { return true }, "stage N"},
		{36, func(int) bool { return true }, "stage N"},
	} {
		run := func(factor int64) *Analysis {
			return analyse(36, func(i int, r *model.Range) {
				r.Name = fmt.Sprint("stage ", i%c.names)
				if c.slow(i % c.names) {
					r.End *= factor
				}
			})
		}
		failed := Compare(run(1), run(2), 10).Failed()
		if len(failed) != 1 || failed[0].Name != c.want {
			t.Errorf("%d names gave %+v", c.names, failed)
		}
	}
}

func TestIncompleteRangesAreNotComparedAndThatIsSaid(t *testing.T) {
	whole := analyse(20, func(_ int, r *model.Range) { r.Ops, r.Busy = 3, 12e6 })
	for every, want := range map[int]string{1: Incomplete, 2: Same} {
		flagged := analyse(20, func(i int, r *model.Range) {
			r.Ops, r.Busy = 3, 12e6
			if i%every == 0 {
				r.Ops, r.Busy, r.Incomplete = 1, 4e6, true
			}
		})
		for _, d := range []*Diff{Compare(whole, flagged, 10), Compare(flagged, whole, 10)} {
			for _, c := range d.Changes {
				if c.Verdict != want || c.CountA != 20 || c.CountB != 20 || c.Stake != 0 {
					t.Errorf("got %+v", c)
				}
			}
			said := strings.Join(d.Warnings, "")
			if len(d.Changes) != 2 || !strings.Contains(said, fmt.Sprint(20/every, " ranges were not compared")) {
				t.Errorf("got %+v", d)
			}
		}
	}
}
