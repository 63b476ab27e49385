package stats

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
)

// atLine returns a new stack each time, as different processes and blocks of a recording have.
func atLine(line int) *event.Stack {
	if line == 0 {
		return nil
	}
	return eventtest.NewStack("/lib/torch.py:1 linear", fmt.Sprintf("a.py:%d f%d", line, line/10))
}

// launches describes some equal launches of one kernel.
type launches struct {
	n, line  int // the line is 0 if they have no stack
	ns       int64
	byChance bool
	grid     uint32
	thread   string
}

func (l launches) addTo(t *Tables, p *model.Process) {
	for range l.n {
		next := launch(1, "gemm", l.ns)
		next.Thread, next.Stack, next.ByChance, next.Work[0].Kernel.Grid[0] = &model.Thread{Name: l.thread}, atLine(l.line), l.byChance, l.grid
		t.Add(window(p, next))
	}
}

func TestLaunchesWithoutAStackAreDividedOnlyOnEvidence(t *testing.T) {
	var growing []launches
	for grid := range uint32(40) {
		growing = append(growing, launches{n: 4, ns: 10, grid: grid}, launches{n: int(grid % 2), line: 1 + int(grid/2%2), ns: 10, byChance: true, grid: grid})
	}
	type times = map[uint32][2]int64 // by line, all and estimated
	for name, c := range map[string]struct {
		all  []launches
		want times
	}{
		"by the time of the random samples alone": {
			[]launches{{n: 50, line: 1, ns: 10}, {n: 1, line: 2, ns: 10, byChance: true}, {n: 1, line: 3, ns: 20, byChance: true}, {n: 100, ns: 10}},
			times{1: {500, 0}, 2: {343, 333}, 3: {687, 667}},
		},
		"not by the first launch of each step": {[]launches{{n: 8, line: 1, ns: 10}, {n: 8, ns: 10}}, times{1: {80, 0}, 0: {80, 0}}},
		"unless nearly all are from one line":  {[]launches{{n: 8, line: 1, ns: 10}, {n: 2, ns: 10}}, times{1: {100, 20}}},
		"and not from two":                     {[]launches{{n: 8, line: 1, ns: 10}, {n: 1, line: 2, ns: 10}, {n: 1, ns: 10}}, times{1: {80, 0}, 2: {10, 0}, 0: {10, 0}}},
		"not by another shape's few samples":   {[]launches{{n: 2, line: 1, ns: 10, byChance: true}, {n: 20, ns: 999, grid: 2}}, times{1: {20, 0}, 0: {19980, 0}}},
		"but by the many of rare shapes":       {growing, times{1: {900, 800}, 2: {900, 800}}},
		"not the backward pass by the forward": {
			[]launches{{n: 20, line: 1, ns: 10, byChance: true}, {n: 300, ns: 10}, {n: 640, ns: 10, thread: "pt_autograd_0"}},
			times{1: {3200, 3000}, 0: {6400, 0}},
		},
	} {
		tables, p := Tables{Detailed: true}, new(model.Process)
		for _, l := range c.all {
			l.addTo(&tables, p)
		}
		got, sum := times{}, Cost{}
		for _, row := range Lines(tables.Stacks()) {
			got[row.Line] = [2]int64{row.Work.Time, row.Estimated}
			sum.Add(&row.Cost)
		}
		kernel := tables.Kernels()[0]
		if !maps.Equal(got, c.want) || sum.Work.Time != kernel.Total || sum.Work.Count != kernel.Count {
			t.Errorf("%s: got %v, and %+v of %+v", name, got, sum.Work, kernel)
		}
	}
}

func TestWithoutAStackThereAreNoLines(t *testing.T) {
	tables := Tables{Detailed: true}
	launches{n: 3, ns: 10}.addTo(&tables, new(model.Process))
	if tables.Stacks() != nil {
		t.Errorf("got %+v", tables.Stacks())
	}
}

func TestEqualStacksOfAllProcessesShareARowAlsoInSteadySteps(t *testing.T) {
	tables := Tables{Detailed: true}
	for range 2 {
		p, loop := new(model.Process), new(model.Loop)
		for i, phase := range []model.Phase{model.WarmUp, model.Steady, model.Steady} {
			at := int64(i) * period
			l := launch(at, "gemm", 100)
			l.Stack = atLine(11)
			trace := window(p, l)
			trace.Root.Stalls = []*model.Stall{
				{Kind: model.StreamSync, Call: model.Call{Time: at, Returned: at + 7, Stack: atLine(12)}},
				{Kind: model.Allocation, Call: model.Call{Time: at, Returned: at + 3, Stack: eventtest.NewStack("/lib/x.so alloc")}},
			}
			tables.Add(trace)
			s := turn(loop, phase, int64(i))
			s.Idle[model.IdleSync], s.Idle[model.IdleHost] = 50, 30
			s.Places = []model.Place{{Stack: atLine(12), Cause: model.IdleSync, Time: 50}, {Stack: atLine(12), Cause: model.IdleHost, Stale: true, Time: 20}}
			tables.Stepped(p, s)
		}
	}
	show := func(rows []LineRow) (text string) {
		for _, r := range rows {
			text += fmt.Sprintln(r.Site, r.Function, r.Own, r.After, r.Work.Time, r.Waits.Time, r.Allocations.Time, r.IdleTime())
		}
		return strings.ReplaceAll(text, "\n", "; ")
	}
	steady := tables.Steady().Stacks()
	for got, want := range map[string]string{
		show(Lines(steady)):              "a.py:11 f1 true false 400 0 0 0; a.py:12 f1 true false 0 28 0 200; a.py:12 f1 true true 0 0 0 80;   false false 0 0 0 40; /lib/x.so alloc false false 0 0 12 0; ",
		show(Functions(tables.Stacks())): "a.py f1 true false 600 42 0 300; a.py f1 true true 0 0 0 120;   false false 0 0 0 60; /lib/x.so alloc false false 0 0 18 0; ",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if len(steady) != 5 {
		t.Errorf("there are %d stacks", len(steady))
	}
}

func TestTooManyStacksAreCutToTheirSitesAndTheTotalStays(t *testing.T) {
	tables, p := Tables{Detailed: true}, new(model.Process)
	const n = 3000
	for i := range n {
		l := launch(1, "gemm", 10)
		l.Stack = &event.Stack{Frames: make([]event.Frame, 500)}
		l.Stack.Frames[0], l.Stack.Frames[1] = event.Frame{File: "a.py", Line: 1, Own: true}, event.Frame{Line: uint32(i)}
		tables.Add(window(p, l))
	}
	stacks := tables.Stacks()
	lines := Lines(stacks)
	if len(stacks) > n/2 || tables.stacks.bytes > 2*maxStackBytes || len(lines) != 1 || lines[0].Work.Time != 10*n {
		t.Errorf("%d stacks take %d bytes, and the lines are %+v", len(stacks), tables.stacks.bytes, lines)
	}
}
