package steps_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
)

// replay launches a graph of so many nodes, which together take 50 ms, and waits for it.
func (p *program) replay(nodes int) {
	p.CallWith(event.Call{Op: event.OpGraph, Graph: 1}, func() {
		for node := range uint32(nodes) {
			p.Queue(eventtest.Node("k", 1, node), 50*ms/time.Duration(nodes))
		}
	})
	p.Sync()
	p.flush()
}

func TestLoopsWithNothingInCommonMayTakeTurnsForLong(t *testing.T) {
	p := newProgram(t, 1)
	turns := [][]kernel{p.kernels("a", 20, 12), p.kernels("b", 19, 12)}
	for phase := range 4 {
		p.repeat(600, func() { p.run(turns[phase%2]...); p.Sleep(150 * ms) })
	}
	p.wantSteps(1200, 0)
	if len(p.loops.Sorted()) != 2 {
		t.Errorf("there are %d loops", len(p.loops.Sorted()))
	}
}

func TestALoopKeepsItsNumberAmongMoreThanAreFollowed(t *testing.T) {
	p := newProgram(t, 1)
	var turns [][]kernel
	for n := range 6 {
		turns = append(turns, p.kernels(fmt.Sprint("k", n, "_"), 10+n, 1000))
	}
	for phase := range 12 * len(turns) {
		p.repeat(200, func() { p.run(turns[phase%len(turns)]...); p.Sync(); p.Sleep(200 * ms) })
	}
	p.wantSteps(12*200, 0)
	if len(p.loops.Sorted()) != len(turns) {
		t.Errorf("there are %d loops", len(p.loops.Sorted()))
	}
}

func TestALongLoopThatHasEndedDoesNotHoldUpAShortOne(t *testing.T) {
	p := newProgram(t, 1)
	traces := 0
	p.onTrace = func(trace *model.Trace) {
		if trace.Step != nil && trace.Step.Graphs == 1 && len(trace.Root.Launches) == 1 {
			traces++
		}
	}
	eager := p.kernels("k", 2000, 5000)
	p.repeat(40, func() { p.run(eager...); p.Sync() })
	p.repeat(6000, func() { p.replay(1) })
	p.wantSteps(6000, 1)
	all := p.loops.Sorted()
	if len(all) != 2 || all[1].Count != 40 || traces < 5700 {
		t.Errorf("there are %d loops, of which the last has %d steps, and %d traces of replays", len(all), all[len(all)-1].Count, traces)
	}
}

func TestAGraphOfManyNodesLosesNoStep(t *testing.T) {
	p := newProgram(t, 1)
	p.repeat(60, func() { p.replay(10_000) })
	l := p.wantSteps(60, 1)
	if l.Count != 60 || l.Interruptions.Count > 0 {
		t.Errorf("there are %d steps and %d interruptions", l.Count, l.Interruptions.Count)
	}
}

func TestALoopIsTheSameWhenItsSequencesGrow(t *testing.T) {
	p := newProgram(t, 1)
	forward, backward := p.kernels("f", 5, 50), p.kernels("b", 9, 50)
	for _, length := range []int{6, 12, 24} {
		p.repeat(600, func() {
			p.upload()
			p.run(slices.Concat([]kernel{{"embed", 50 * us}}, slices.Repeat(forward, length), []kernel{{"loss", 50 * us}}, slices.Repeat(backward, length))...)
			p.Sync()
			p.Sleep(100 * ms)
		})
	}
	p.wantSteps(1800, 0)
	if len(p.loops.Sorted()) != 1 {
		t.Errorf("there are %d loops", len(p.loops.Sorted()))
	}
}
