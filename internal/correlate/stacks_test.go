package correlate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
)

func stackAtLine(line int) *event.Stack { return eventtest.NewStack(fmt.Sprintf("a.py:%d f", line)) }

// collectLines notes the line of everything in s's traces, or 0 for what has none.
func collectLines(s *script) *[]string {
	lines := new([]string)
	note := func(name string, stack *event.Stack) {
		var line uint32
		if stack != nil {
			line = stack.Site().Line
		}
		*lines = append(*lines, fmt.Sprint(name, ":", line))
	}
	s.inspect = func(t *model.Trace) {
		t.Walk(&model.Visitor{
			Enter: func(r *model.Range) {
				if r.IsEvent() {
					note(r.Name, r.Stack)
				}
			},
			Mark:  func(_ *model.Range, m *model.Mark) { note(m.Name, m.Stack) },
			Stall: func(_ *model.Range, s *model.Stall) { note(s.Kind.String(), s.Stack) },
			Launch: func(_ *model.Range, l *model.Launch) {
				for i := range l.Work {
					note(l.Work[i].Name()+map[bool]string{true: "?"}[l.ByChance], l.StackOf(&l.Work[i]))
				}
			},
		})
	}
	return lines
}

func TestEverythingHasItsOwnStackAndNoRecycledOne(t *testing.T) {
	s := newScript(Config{})
	lines := collectLines(s)
	program := func(at func(int) *event.Stack) {
		s.At(at(1), func() { s.Mark("lone") })
		s.At(at(2), func() { s.Push("a") })
		s.At(at(3), func() { s.Mark("m") })
		s.Emit(&event.Failure{Function: "f", Stack: at(4)})
		s.At(at(5), func() { s.Launch("k", time.Millisecond) })
		s.ByChanceAt(at(6), func() { s.Launch("l", time.Millisecond) })
		s.At(at(7), s.Sync)
		s.Pop()
		s.Flush()
		s.play("40s")
	}
	program(stackAtLine)
	want := []string{"lone:1", "a:2", "m:3", "f failed:4", "k:5", "l?:6", "stream sync:7"}
	if !slices.Equal(*lines, want) {
		t.Errorf("got %q", *lines)
	}
	*lines = nil
	program(func(int) *event.Stack { return nil })
	s.finish(t)
	if !slices.Equal(*lines, []string{"lone:0", "a:0", "m:0", "f failed:0", "k:0", "l:0", "stream sync:0"}) {
		t.Errorf("without stacks, got %q", *lines)
	}
}

func TestLateAndRestatedWorkKeepsItsStack(t *testing.T) {
	s, restated := newScript(Config{}), newScript(Config{})
	lines, restatedLines := collectLines(s), collectLines(restated)
	s.In("a", func() { s.ByChanceAt(stackAtLine(1), func() { s.Launch("k", time.Millisecond) }) })
	s.Emit(&event.Call{Op: event.OpStreamSync, Correlation: 2, Stack: stackAtLine(2)})
	restated.Add(s.correlator.Restate(1)...)
	restated.Now = s.Now
	restated.Emit(&event.Work{Start: s.Now, End: s.Now + 5, Correlation: 1, Op: event.OpKernel, Kernel: event.Kernel{Name: "k"}})
	restated.finish(t)
	s.play("40s")
	s.Flush()
	s.finish(t)
	for _, got := range [][]string{*lines, *restatedLines} {
		if !slices.Contains(got, "k?:1") || !slices.Contains(got, "stream sync:2") {
			t.Errorf("got %q", got)
		}
	}
}

func TestAGraphsNodesHaveTheLinesThatCapturedThem(t *testing.T) {
	s := newScript(Config{})
	lines := collectLines(s)
	s.Emit(&event.Graph{Change: event.GraphCreated, ID: 1}, &event.Graph{Change: event.GraphCreated, ID: 2})
	for node, stack := range []*event.Stack{stackAtLine(1), nil} {
		s.CallWith(event.Call{Op: event.OpKernel, Capturing: true, Stack: stack}, func() {
			s.Emit(&event.Graph{Change: event.GraphNodeAdded, ID: 1, Node: 1<<32 | uint64(node)})
		})
		s.Emit(&event.Graph{Change: event.GraphNodeAdded, ID: 2, Node: 2<<32 | uint64(node), From: 1<<32 | uint64(node)})
	}
	s.CallWith(event.Call{Op: event.OpGraph, Stack: stackAtLine(9)}, func() {
		s.Queue(eventtest.Node("k", 2, 0), time.Microsecond)
		s.Queue(eventtest.Node("l", 2, 1), time.Microsecond)
	})
	s.Flush()
	s.finish(t)
	if !slices.Equal(*lines, []string{"k:1", "l:9"}) {
		t.Errorf("got %q", *lines)
	}
}

func TestSamplesChangeNoTraceAndNoCount(t *testing.T) {
	plain, sampled := newScript(Config{}), newScript(Config{})
	for _, words := range []string{"k l", "200ms", "m ==", "+a", "6s", "n . - =="} {
		plain.play(words)
		sampled.play(words)
		for _, thread := range []uint32{1, 77} {
			sampled.Add(&event.Sample{Header: event.Header{Process: 1, Thread: thread, Time: sampled.Now + 1}, Stack: stackAtLine(1)})
		}
	}
	plain.finish(t)
	sampled.finish(t)
	if !slices.Equal(plain.traces, sampled.traces) || plain.correlator.Ledger() != sampled.correlator.Ledger() {
		t.Errorf("got %q with samples and %q without", sampled.traces, plain.traces)
	}
}
