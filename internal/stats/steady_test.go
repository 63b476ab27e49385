package stats

import (
	"fmt"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const period = 1000

func launch(at int64, name string, ns int64) *model.Launch {
	kernel := &model.Kernel{KernelNames: &model.KernelNames{Short: name, Full: name}}
	return &model.Launch{Call: model.Call{Time: at}, Work: []model.Work{{Start: at, End: at + ns, Kernel: kernel}}}
}

func window(p *model.Process, launches ...*model.Launch) *model.Trace {
	return &model.Trace{Process: p, Root: &model.Range{Kind: model.Window, Launches: launches}}
}

// turn returns the stretch from i periods into the run to the next period.
func turn(loop *model.Loop, phase model.Phase, i int64) *model.Stretch {
	return &model.Stretch{Phase: phase, Loop: loop, Index: uint64(i), Start: i * period, End: (i + 1) * period, From: i * period, To: (i + 1) * period}
}

func rowNamed(rows []Row, name string) Row {
	for _, row := range rows {
		if row.Name == name {
			return row
		}
	}
	return Row{}
}

func TestSteadyTablesAreTheSameWhicheverComesFirstOfTracesAndStretches(t *testing.T) {
	for _, tracesFirst := range []bool{false, true} {
		tables, p, loop := Tables{Detailed: true}, new(model.Process), new(model.Loop)
		stretches := func() {
			for i, phase := range []model.Phase{model.WarmUp, model.Steady, model.Steady, model.Partial, model.Steady, model.Partial} {
				tables.Stepped(p, turn(loop, phase, int64(i)))
			}
		}
		if !tracesFirst {
			stretches()
		}
		epoch := &model.Range{Label: naming.Label{Name: "epoch"}, Start: period, End: 6 * period}
		for i := range int64(6) {
			// Each range begins before its step does, and belongs to it by its launch.
			step := &model.Range{Label: naming.Label{Name: fmt.Sprint("step ", i)}, Start: i*period - 5, End: i*period + 45}
			step.Launches = []*model.Launch{launch(i*period, "gemm", 10+i)}
			step.Stalls = []*model.Stall{{Kind: model.StreamSync, Call: model.Call{Time: i*period + 1, Returned: i*period + 8}}}
			if i == 0 {
				tables.Add(&model.Trace{Process: p, Root: step})
			} else {
				epoch.Ranges = append(epoch.Ranges, step)
			}
		}
		tables.Add(window(p, launch(period-1, "trial", 500), launch(3*period, "save", 70)))
		tables.Add(&model.Trace{Process: p, Root: epoch})
		if tracesFirst {
			stretches()
		}
		s := tables.Steady()
		kernels, ranges, stalls := s.Kernels(), s.Ranges(), s.Stalls()
		if s.Steps != 3 || len(kernels) != 1 || kernels[0].Total != 11+12+14 || kernels[0].P50 != 12 || s.PerStep(stalls[0].Total) != 7 ||
			len(ranges) != 1 || ranges[0].Name != "step N" || ranges[0].Total != 150 {
			t.Errorf("%d steps have %+v, %+v and %+v", s.Steps, kernels, ranges, stalls)
		}
		outside := tables.Outside(s).Kernels()
		if len(outside) != 3 || rowNamed(outside, "gemm").Total != 10+13+15 || !rowNamed(outside, "trial").WarmUpOnly {
			t.Errorf("outside them are %+v", outside)
		}
		whole := tables.Kernels()
		if !rowNamed(whole, "trial").WarmUpOnly || rowNamed(whole, "save").WarmUpOnly || rowNamed(whole, "gemm").WarmUpOnly || rowNamed(whole, "gemm").Count != 6 {
			t.Errorf("the whole run has %+v", whole)
		}
	}
}

func TestSteadyTablesAreOfOneStepOfOneRanksMainLoop(t *testing.T) {
	var tables Tables
	for rank := range 4 {
		p, short, main := &model.Process{Place: job.Place{Ranked: true, Rank: rank}}, &model.Loop{Launches: 1}, &model.Loop{Number: 1, Launches: 1}
		for i := range int64(13) {
			loop, name := main, "train"
			if i < 3 {
				loop, name = short, "probe"
			}
			tables.Stepped(p, turn(loop, model.Steady, i))
			tables.Add(window(p, launch(i*period, name, 100)))
		}
		tables.Add(&model.Trace{Process: p, Root: &model.Range{Kind: model.ProcessSpan}})
	}
	other := new(model.Process)
	tables.Stepped(other, turn(new(model.Loop), model.Steady, 0))
	tables.Add(window(other, launch(0, "train", 900)))
	s := tables.Steady()
	rows := s.Kernels()
	if s.Steps != 40 || len(rows) != 1 || s.PerStep(rows[0].Total) != 100 || len(tables.Loops.Main()) != 4 {
		t.Errorf("%d steps have %+v", s.Steps, rows)
	}
}

func TestALoopThatOnlyPreparesForAnotherIsNotTheMainOne(t *testing.T) {
	for _, c := range []struct {
		launches int
		steps    int64
		prepares bool
	}{{2, 50, true}, {40, 1, true}, {40, 3, false}} {
		var loops Loops
		p, first, second := new(model.Process), &model.Loop{Launches: c.launches}, &model.Loop{Number: 1, Launches: 40}
		for i := range c.steps {
			loops.Stepped(p, turn(first, model.Steady, i))
		}
		for i := range int64(5) {
			short := turn(second, model.Steady, c.steps+i)
			short.End = short.Start + period/10
			loops.Stepped(p, short)
		}
		if (loops.Main()[0].Number == 1) != c.prepares {
			t.Errorf("%+v: the main loop is %+v", c, loops.Main()[0])
		}
	}
}

func TestStepsWhoseEventsCouldNotWaitAreLeftOutOfTheSteadyTables(t *testing.T) {
	var tables Tables
	p, loop := new(model.Process), new(model.Loop)
	const steps, perStep = maxDeferred / 400, 500
	l := launch(0, "k", 1)
	trace := window(p, l)
	for i := range int64(steps * perStep) {
		l.Time = i * period / perStep
		tables.Add(trace)
		if len(tables.latest.deferred) > maxDeferred {
			t.Fatalf("%d events wait", len(tables.latest.deferred))
		}
	}
	for i := range int64(steps) {
		tables.Stepped(p, turn(loop, model.Steady, i))
	}
	s := tables.Steady()
	if s.Steps >= steps || s.Kernels()[0].Count != s.Steps*perStep {
		t.Errorf("%d steps have %+v", s.Steps, s.Kernels())
	}
}

func TestAStepAllocatesNothing(t *testing.T) {
	var tables Tables
	p, loop := new(model.Process), new(model.Loop)
	l := launch(0, "k", 1)
	trace, s := window(p, l), turn(loop, model.Steady, 0)
	allocations := testing.AllocsPerRun(10_000, func() {
		l.Time = s.From
		tables.Add(trace)
		tables.Stepped(p, s)
		s.Start, s.End, s.From, s.To = s.End, s.End+period, s.To, s.To+period
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
