package control

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

func TestStatusListsTheOldestOfEachThreadAndCountsTheRest(t *testing.T) {
	main, worker := &model.Thread{ID: 1, Name: "main"}, &model.Thread{ID: 2}
	status := Status{Processes: Describe([]model.Activity{{
		Process: &model.Process{PID: 7, Place: job.Place{Ranked: true, Rank: 3}}, UsesGPU: true, GPUOff: true,
		Ranges:   slices.Values(slices.Repeat([]model.Ongoing{{Thread: main, Name: "step", Since: 10}}, maxListedRanges+2)),
		Calls:    slices.Values([]model.Ongoing{{Thread: worker, Name: "copy", Since: 70}}),
		Launches: slices.Values(slices.Repeat([]model.Ongoing{{Thread: main, Name: "spin", Range: "step", Since: 50}}, maxListedLaunches+5)),
		Away:     func(func(model.Ongoing, *event.Sample) bool) {},
	}}, 100)}
	text := status.String()
	for _, want := range []string{"rank 3, without GPU work for now", "and in 2 more", "not seen to finish: spin", "and 5 launched after those"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	got, err := json.Marshal(status.Processes[0].Threads[1:])
	const want = `[{"id":2,"name":"","ranges":[],"open":0,"call":{"name":"copy","age_ns":30},"launches":[],"unfinished":0}]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestStatusNamesTheLineThatEachThreadIsStuckAt(t *testing.T) {
	c := correlate.New(correlate.Config{}, sampling.Sampler{}, func(*model.Trace) model.Receipt { return model.Receipt{} }, func(string) {})
	s := eventtest.New()
	s.Sink = c.Handle
	s.At(eventtest.NewStack("/job/a.py:1 forward"), func() { s.Launch("spin", time.Hour) })
	s.At(eventtest.NewStack("/job/a.py:99 earlier"), func() { s.Sample(event.Running) })
	s.Emit(&event.Call{Op: event.OpStreamSync, Correlation: 9, Stack: eventtest.NewStack("/job/a\x1b.py:2 main")})
	s.Thread = 2
	s.Call(event.OpLookup, nil)
	s.Thread = 3
	s.Call(event.OpLookup, nil)
	s.Sleep(2 * time.Second)
	s.Emit(&event.Sample{State: event.WaitingForDisk, Stack: eventtest.NewStack("/lib/x.so read"), Age: int64(3 * time.Second)})
	s.Thread = 2
	s.At(eventtest.NewStack("/lib/queue.py:7 get", "/job/a.py:3 <module>"), func() { s.Sample(event.Sleeping) })
	s.Sleep(time.Second)

	var status Status
	sent, _ := json.Marshal(Status{Processes: Describe(c.Activities(), s.Now)})
	if err := json.Unmarshal(sent, &status); err != nil {
		t.Fatal(err)
	}
	text := status.String()
	for _, want := range []string{
		`in a call for 3.00 s: stream sync, at /job/a\x1b.py:2 in main`, "launched 3.00 s ago, at /job/a.py:1 in forward",
		"away from CUDA for 3.00 s; 1.00 s ago it was sleeping at /job/a.py:3, inside /lib/queue.py:7 (library) in get",
		"1.00 s ago it was waiting for the disk, and 4.00 s ago at /lib/x.so (library) in read",
	} {
		if !strings.Contains(text, want) || strings.Contains(text, "earlier") {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
