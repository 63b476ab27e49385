package recording

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// deepStack returns a stack of that many frames. Only its innermost frame depends on line.
func deepStack(depth int, line uint32) *event.Stack {
	frames := []event.Frame{{Function: "forward", File: "/job/model.py", Line: line, Own: true}}
	for i := 1; i < depth; i++ {
		frames = append(frames, event.Frame{Function: fmt.Sprint("caller", i), File: "/lib/module.py", Line: uint32(i)})
	}
	return &event.Stack{Frames: frames}
}

// stackEvents is a run of n seconds, in which each event that can have a stack has one.
func stackEvents(n int) []event.Event {
	h := event.Header{Process: 1, Thread: 7, Time: 1}
	outer, inner := deepStack(5, 1), deepStack(5, 2)
	events := []event.Event{
		&job.Start{Seed: [2]uint64{1}}, &event.ProcessStart{Header: h}, &event.ThreadStart{Header: h},
		&event.Push{Header: h, Stack: outer}, &event.RangeStart{Header: h, ID: 1, Stack: inner},
		&job.LiveGraph{Header: h, ID: 1, Count: 2, Nodes: []job.GraphNode{{ID: 1}, {ID: 2, Stack: inner}}},
	}
	for i := range uint32(n) {
		h.Time += int64(time.Second)
		events = append(events,
			&event.Call{Header: h, Correlation: i + 1, Op: event.OpKernel, Stack: inner, ByChance: true},
			&event.Failure{Header: h, Stack: &event.Stack{Frames: outer.Frames[2:]}},
			&event.Return{Header: h, Correlation: i + 1},
			&event.Mark{Header: h, Stack: &event.Stack{Frames: outer.Frames, Truncated: true}}, &event.Mark{Header: h},
			&event.Sample{Header: h, State: event.Sleeping, Stack: outer, Age: 5}, &event.Sample{Header: h})
	}
	return append(events, &job.End{Header: h})
}

func marksWith(stacks ...*event.Stack) []event.Event {
	events := []event.Event{&job.Start{Seed: [2]uint64{1}}}
	for _, s := range stacks {
		events = append(events, &event.Mark{Stack: s})
	}
	return append(events, &job.End{})
}

func TestEqualStacksAreReadAsOneInEveryBlock(t *testing.T) {
	events := stackEvents(5)
	path, _ := record(t, events, Limit{})
	got, warnings := read(t, path)
	diff := cmp.Diff(events, got)
	if diff != "" || warnings != "" {
		t.Fatalf("%s%s", warnings, diff)
	}
	stacks := map[*event.Stack]bool{}
	for _, e := range got {
		field := reflect.ValueOf(e).Elem().FieldByName("Stack")
		if field.IsValid() && !field.IsNil() {
			stacks[field.Interface().(*event.Stack)] = true
		}
	}
	if len(stacks) != 4 {
		t.Errorf("4 stacks were read as %d", len(stacks))
	}
}

func TestStacksShareTheirOuterFrames(t *testing.T) {
	size := func(depth int) int {
		e := newEncoder()
		e.add(&event.Mark{Stack: deepStack(depth, 0)})
		first := e.size()
		for line := range uint32(200) {
			e.add(&event.Mark{Stack: deepStack(depth, line%100)})
		}
		return e.size() - first
	}
	shallow, deep := size(2), size(100)
	if deep > shallow*11/10 {
		t.Errorf("stacks of 2 frames take %d bytes, and stacks of 100 take %d", shallow, deep)
	}
}

func TestAStackBeyondTheFormatIsCut(t *testing.T) {
	odd := event.Frame{Function: "a" + strings.Repeat("é", maxFrameText), File: "/\xff.py"}
	path, _ := record(t, marksWith(deepStack(maxStackFrames+1, 1), &event.Stack{Frames: []event.Frame{odd}}), Limit{})
	got, warnings := read(t, path)
	diff := cmp.Diff(marksWith(
		&event.Stack{Frames: deepStack(maxStackFrames, 1).Frames, Truncated: true},
		&event.Stack{Frames: []event.Frame{{Function: odd.Function[:maxFrameText-1], File: "/\uFFFD.py"}}}), got)
	if diff != "" || warnings != "" {
		t.Errorf("%s%s", warnings, diff)
	}
}

func TestMoreStacksThanABlockAllows(t *testing.T) {
	deep := deepStack(maxStackFrames, 0)
	stacks := make([]*event.Stack, maxBlockFrames/maxStackFrames+100)
	graph := new(job.LiveGraph)
	for i := range stacks {
		stacks[i] = &event.Stack{Frames: slices.Clone(deep.Frames)}
		stacks[i].Frames[0].Line = uint32(i)
		graph.Nodes = append(graph.Nodes, job.GraphNode{Stack: stacks[i]})
	}
	path, _ := record(t, slices.Insert(marksWith(stacks...), 1, event.Event(graph)), Limit{})
	got, warnings := read(t, path)
	if warnings != "" || len(got) != len(stacks)+3 {
		t.Fatalf("got %d events, and the warnings %q", len(got), warnings)
	}
	nodes := got[1].(*job.LiveGraph).Nodes
	if nodes[1000].Stack.Site().Line != 1000 || nodes[len(nodes)-1].Stack != nil {
		t.Error("the graph's first nodes should have their stacks, and its last none")
	}
	for i, want := range stacks {
		if !slices.Equal(got[2+i].(*event.Mark).Stack.Frames, want.Frames) {
			t.Fatalf("mark %d has another stack", i)
		}
	}
}

func TestMalformedStacksCostOneBlockAndBoundedMemory(t *testing.T) {
	deep := deepStack(maxStackFrames-1, 0)
	for name, entry := range map[string]func(i uint32) stackEntry{
		"too many frames in all": func(i uint32) stackEntry {
			return stackEntry{base: 1, shared: maxStackFrames - 1, inner: []event.Frame{{Line: i}}}
		},
		"too deep": func(uint32) stackEntry {
			return stackEntry{base: 1, shared: maxStackFrames - 1, inner: deep.Frames[:2]}
		},
		"more than its base has": func(uint32) stackEntry { return stackEntry{base: 1, shared: 1 << 63} },
		"a later base":           func(i uint32) stackEntry { return stackEntry{base: uint64(i) + 2, shared: 1} },
		"too long a name": func(uint32) stackEntry {
			return stackEntry{inner: []event.Frame{{Function: strings.Repeat("f", maxFrameText+1)}}}
		},
	} {
		e := newEncoder()
		e.add(&event.Mark{Stack: deep})
		e.coder.code(fieldTag)
		e.coder.code(200)
		e.coder.sized(func() {
			for i := range uint32(20_000) {
				e.coder.writeEntry(stackDictionary, func() { e.coder.stackEntry(new(entry(i))) })
				e.coder.data.failed = false
			}
		})
		file := append(fileHeader(), e.block()...)
		e.add(&job.End{})
		path := filepath.Join(t.TempDir(), "run")
		check(t, os.WriteFile(path, append(file, e.block()...), 0o600))

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, warnings := read(t, path)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if !strings.Contains(warnings, "malformed") || !cmp.Equal(got, []event.Event{&job.Break{}, &job.End{}}) || allocated > 64<<20 {
			t.Errorf("%s: got %v and the warnings %q, and allocated %d bytes", name, got, warnings, allocated)
		}
	}
}

func TestRestatedRangesKeepTheirStacks(t *testing.T) {
	events := stackEvents(500)
	path, _ := record(t, events, Limit{Bytes: MinLimit, Rotate: true})
	got, warnings := read(t, path)
	if !strings.Contains(warnings, "rotated") {
		t.Fatalf("the warnings are %q", warnings)
	}
	for _, want := range events[3:5] {
		if !slices.ContainsFunc(got, func(e event.Event) bool { return reflect.DeepEqual(e, want) }) {
			t.Errorf("it lacks %+v", want)
		}
	}
}
