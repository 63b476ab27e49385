package perfetto

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
)

type traceEvent struct {
	Ph, Cat, Name, ID string
	Tid               int
	Args              map[string]any
}

// eventsOf returns the Trace Events for a run whose events build writes, by phase and category.
func eventsOf(t *testing.T, build func(*eventtest.Stream)) map[string][]traceEvent {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{w}})
	s := eventtest.Started()
	build(s)
	s.Flush()
	s.End(job.Exit{Known: true})
	for _, e := range s.Events {
		p.Handle(e)
	}
	p.Close()
	if err := w.Close([]string{`a "warning"`}); err != nil {
		t.Fatal(err)
	}
	var file struct{ TraceEvents []traceEvent }
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatalf("%v in %s", err, &out)
	}
	events := map[string][]traceEvent{}
	for _, e := range file.TraceEvents {
		events[e.Ph+" "+e.Cat] = append(events[e.Ph+" "+e.Cat], e)
	}
	return events
}

func TestAnArrowLeadsFromALaunchToItsKernel(t *testing.T) {
	const name = "a \"step\"\n"
	events := eventsOf(t, func(s *eventtest.Stream) {
		s.In(name, func() {
			s.Launch("k", 5000)
			s.Sync()
		})
	})
	for _, key := range []string{"X range", "X launch", "X stall", "X gpu", "s launch", "f launch"} {
		if len(events[key]) != 1 {
			t.Fatalf("want one %q in %+v", key, events)
		}
	}
	step, from, to := events["X range"][0], events["s launch"][0], events["f launch"][0]
	if from.ID != to.ID || from.Tid != step.Tid || to.Tid != events["X gpu"][0].Tid {
		t.Errorf("the arrow leads from %+v to %+v", from, to)
	}
	if step.Name != name || step.Args["gpu_busy_ns"] != 5000.0 {
		t.Errorf("got %+v", step)
	}
}

func TestWorkThatOverlapsOnOneStreamGetsAnotherLane(t *testing.T) {
	work := eventsOf(t, func(s *eventtest.Stream) {
		s.Call(event.OpGraph, nil)
		began := s.Now
		for i, start := range []int64{0, 500, 2000} {
			w := eventtest.Node("k", 1, uint32(i))
			w.Correlation, w.Start, w.End = s.Correlation, began+start, began+start+1000
			s.Emit(&w)
		}
	})["X gpu"]
	if len(work) != 3 || work[1].Tid == work[0].Tid || work[2].Tid != work[0].Tid {
		t.Errorf("got %+v", work)
	}
}

func TestSlicesHaveTheirSites(t *testing.T) {
	events := eventsOf(t, func(s *eventtest.Stream) {
		s.At(eventtest.NewStack("/lib/linear.py:7 forward", `my "job".py:3 step`), func() {
			s.In("range", func() {
				s.Mark("mark")
				s.Launch("k", 5000)
				s.LaunchWork(event.Work{Op: event.OpMemset}, 5000)
				s.Sync()
			})
		})
	})
	for _, key := range []string{"X range", "i mark", "X launch", "X stall", "X gpu"} {
		last := events[key][len(events[key])-1]
		if events[key][0].Args["site"] != `my "job".py:3` || last.Args["function"] != "step" {
			t.Errorf("got %+v", events[key])
		}
	}
}
