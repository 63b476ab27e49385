package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// analyse takes n ranges, of which step makes each. It is given one that lasts 1 ms.
func analyse(n int, step func(i int, r *model.Range)) *Side {
	p := &model.Process{Job: new(job.Start), Epoch: new(int64)}
	a := newSide("app")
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
		run := func(factor int64) *Side {
			return analyse(36, func(i int, r *model.Range) {
				r.Name = fmt.Sprint("stage ", i%c.names)
				if c.slow(i % c.names) {
					r.End *= factor
				}
			})
		}
		failed := Compare(run(1), run(2), 10).failed()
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
		for _, d := range []*Result{Compare(whole, flagged, 10), Compare(flagged, whole, 10)} {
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

func TestARangesTailFailsThoughItsMedianIsTheSame(t *testing.T) {
	run := func(slow func(i int) bool, host, busy int64) *Side {
		return analyse(40, func(i int, r *model.Range) {
			r.Name, r.Ops, r.Busy = fmt.Sprint("request ", i), 1, 1e6
			if slow(i) {
				r.End, r.Busy = r.End*host, r.Busy*busy
			}
		})
	}
	fifth, usual := func(i int) bool { return i%5 == 4 }, run(func(int) bool { return false }, 1, 1)
	for kind, slower := range map[string]*Side{RangeTail: run(fifth, 10, 1), RangeTailOnGPU: run(fifth, 1, 10)} {
		failed := Compare(usual, slower, 10).failed()
		if len(failed) != 1 || failed[0].Kind != kind || failed[0].Name != "request N" || failed[0].Percent < 890 {
			t.Errorf("want %s, got %+v", kind, failed)
		}
		if Compare(slower, usual, 10).Verdict != Faster || Compare(slower, slower, 10).Verdict != Same {
			t.Errorf("%s: the reverse is not faster, or the run differs from itself", kind)
		}
	}
	for name, slow := range map[string]func(int) bool{
		"warm-up": func(i int) bool { return i < 5 }, "two hiccups": func(i int) bool { return i == 7 || i == 30 },
	} {
		d := Compare(usual, run(slow, 10, 10), 10)
		if d.Verdict != Same {
			t.Errorf("%s gave %+v", name, d.Decisive())
		}
	}
}
