package recording

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

func newCheckpoint(room int64) *checkpoint {
	c := &checkpoint{processes: map[uint32]*openProcess{}, maxBytes: room}
	c.note(&event.ProcessStart{Header: event.Header{Process: 1}})
	return c
}

func restatedRanges(c *checkpoint) (names []string, warned bool) {
	c.restate(1, nil, func(ev event.Event) {
		switch e := ev.(type) {
		case *event.Push:
			names = append(names, e.Message)
		case *event.RangeStart:
			names = append(names, e.Message)
		case *event.Notice:
			warned = true
		}
	}, func() bool { return false })
	return names, warned
}

func TestACheckpointRestatesExactlyTheOpenRanges(t *testing.T) {
	on := func(thread uint32) event.Header { return event.Header{Process: 1, Thread: thread} }
	named := func(message, domain string) event.Annotation {
		return event.Annotation{Message: message, Domain: domain}
	}
	c, want := newCheckpoint(maxOpenBytes), []string{"outer", "other domain", "outlives its thread"}
	for _, e := range []event.Event{
		&event.Push{Header: on(1), Annotation: named("outer", "")},
		&event.Push{Header: on(1), Annotation: named("popped", ""), Depth: 1},
		&event.Push{Header: on(1), Annotation: named("other domain", "d")},
		&event.Push{Header: on(1), Annotation: named("its pop was lost", ""), Depth: 2},
		&event.Pop{Header: on(1), Depth: 1},
		&event.Push{Header: on(2), Annotation: named("ends with its thread", "")},
		&event.RangeStart{Header: on(2), Annotation: named("outlives its thread", ""), ID: 1},
		&event.ThreadEnd{Header: on(2)},
		&event.RangeStart{Header: on(1), Annotation: named("ends with its domain", "e"), ID: 2},
		&event.Push{Header: on(1), Annotation: named("likewise", "e")},
		&event.DomainEnd{Header: on(3), Domain: "e"},
	} {
		c.note(e)
	}
	for id := uint64(10); id < 20_000; id++ {
		c.note(&event.RangeStart{Header: on(1), Annotation: named(fmt.Sprint(id), ""), ID: id})
		if id%2 == 1 {
			c.note(&event.RangeEnd{Header: on(3), ID: id - 1})
			want = append(want, fmt.Sprint(id))
		}
	}
	if got, warned := restatedRanges(c); !slices.Equal(got, want) || warned {
		t.Errorf("got %d of %d ranges, from %q", len(got), len(want), got[:5])
	}
	c.note(&event.ProcessEnd{Header: on(0)})
	if c.bytes != 0 || c.oldest != nil || c.newest != nil {
		t.Errorf("%d bytes are left", c.bytes)
	}
}

func TestACheckpointIsBoundedByBytesAndSaysWhatItForgot(t *testing.T) {
	c, long := newCheckpoint(1<<20), strings.Repeat("x", 4000)
	for depth := range 1000 {
		c.note(&event.Push{Header: event.Header{Process: 1}, Annotation: event.Annotation{Message: fmt.Sprint(depth, long)}, Depth: depth})
	}
	if got, warned := restatedRanges(c); len(got) < 200 || len(got) > 262 || !strings.HasPrefix(got[len(got)-1], "999") || !warned {
		t.Errorf("got %d ranges", len(got))
	}
}

func TestRangesCostACheckpointNoAllocation(t *testing.T) {
	c, h := newCheckpoint(maxOpenBytes), event.Header{Process: 1}
	events := []event.Event{&event.Push{Header: h}, &event.RangeStart{Header: h, ID: 1}, &event.Pop{Header: h}, &event.RangeEnd{Header: h, ID: 1}}
	n := testing.AllocsPerRun(100, func() {
		for _, e := range events {
			c.note(e)
		}
	})
	if n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestManyOpenRangesLeaveRoomForNewEvents(t *testing.T) {
	events := steps(3000)
	var open []event.Event
	for id := range uint64(20_000) {
		open = append(open, &event.RangeStart{Header: *events[5].Head(), Annotation: event.Annotation{Message: fmt.Sprint(id * id * 7919)}, ID: id})
	}
	events = slices.Insert(events, 6, open...)
	path, _ := record(t, events, Limit{Bytes: MinLimit, Rotate: true})
	got, warnings := read(t, path)
	diff := cmp.Diff(events[len(events)-200:], got[len(got)-200:])
	if diff != "" || sizeOf(t, path) > MinLimit || !strings.Contains(warnings, partlyRestatedNotice) {
		t.Errorf("it has %d bytes, and the warnings %q\n%s", sizeOf(t, path), warnings, diff)
	}
}

// nodesAndSuspects describes each graph node's work by its ranges, and lists the suspects.
func nodesAndSuspects(events []event.Event) (nodes map[int64]string, suspects []string) {
	nodes = map[int64]string{}
	var add func(r *model.Range)
	add = func(r *model.Range) {
		for _, l := range r.Launches {
			for _, w := range l.Work {
				nodes[w.Start] = w.Name()
				if w.Node == nil {
					continue
				}
				for f := w.Node.Range; f != nil; f = f.Parent {
					nodes[w.Start] += " in " + f.Name
				}
			}
		}
		for _, child := range r.Ranges {
			add(child)
		}
	}
	c := correlate.New(correlate.Config{}, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
		add(t.Root)
		return model.Receipt{}
	}, func(string) {})
	for _, e := range events {
		c.Handle(e)
	}
	c.Close()
	for _, s := range c.Command().Suspects {
		suspects = append(suspects, s.Name)
	}
	return nodes, suspects
}

// newestPart returns what is left of a run if it is rotated before events[at], and its first part is deleted.
func newestPart(t *testing.T, events []event.Event, at int) []event.Event {
	path := filepath.Join(t.TempDir(), "run")
	w := create(t, path, Limit{}, new([]string))
	live := correlate.New(correlate.Config{}, sampling.Sampler{}, func(*model.Trace) model.Receipt { return model.Receipt{} }, func(string) {})
	w.Restate = live.Restate
	for i, e := range events {
		if i == at {
			w.flush()
			w.now, w.rotationDue = events[i-1].Head().Time, true
		}
		w.Write(e)
		live.Handle(e)
	}
	w.deleteOldest("")
	w.Close()
	got, _ := read(t, path)
	return got
}

func TestARotatedRecordingKeepsItsGraphsRanges(t *testing.T) {
	events, _ := read(t, "../../test/testdata/graphs.gpuspan")
	want, _ := nodesAndSuspects(events)
	inRanges := 0
	for at := 10; at < len(events)-1; at += len(events) / 25 {
		got, suspects := nodesAndSuspects(newestPart(t, events, at))
		for start, node := range got {
			if node != want[start] || len(suspects) > 0 {
				t.Fatalf("rotated at event %d, %q became %q, and %q are suspected", at, want[start], node, suspects)
			}
			inRanges += strings.Count(node, " in ")
		}
	}
	if inRanges < 100 {
		t.Errorf("only %d nodes' ranges were checked", inRanges)
	}
}

func TestARotatedRecordingKeepsItsHungKernel(t *testing.T) {
	events, _ := read(t, "../../test/testdata/hang.gpuspan")
	_, suspects := nodesAndSuspects(newestPart(t, events, len(events)-3))
	if !slices.Equal(suspects, []string{"spin"}) {
		t.Errorf("the suspects are %q", suspects)
	}
}
