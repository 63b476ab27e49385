package analysis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// line returns a new stack each time, as the blocks of a recording have.
func line(n int, inner ...string) *event.Stack {
	return eventtest.NewStack(append(inner, fmt.Sprintf("/job/train.py:%d step", n))...)
}

func away(s *eventtest.Stream, stack *event.Stack, d time.Duration, state event.ThreadState) {
	s.At(stack, func() { s.Away(d, state) })
}

func TestFindingsNameTheGuiltyLine(t *testing.T) {
	starving := func(stack *event.Stack, state event.ThreadState) func(*eventtest.Stream, int) {
		return func(s *eventtest.Stream, _ int) {
			computeAndWait(s, 10*ms)
			away(s, stack, 20*ms, state)
		}
	}
	request := func(body func(*eventtest.Stream, int)) func(*eventtest.Stream, int) {
		return func(s *eventtest.Stream, i int) {
			s.In("request", func() { body(s, i) })
			away(s, line(99), 100*ms, event.Sleeping)
		}
	}
	for name, c := range map[string]struct {
		turn               func(s *eventtest.Stream, i int)
		kind, want, advice string
	}{
		"a loader in the process": {
			starving(eventtest.NewStack("/job/data.py:7 __getitem__", "/lib/torch/utils/data/_utils/fetch.py:5 fetch", "/job/train.py:1 step"), event.Running),
			starved, "data.py:7 in __getitem__, about 20.0 ms a step, running", "loads in the training process",
		},
		"a loader's workers": {
			starving(line(1, "/lib/queue.py:9 get", "/lib/torch/utils/data/dataloader.py:5 __next__"), event.Sleeping),
			starved, "train.py:1 in step, about 20.0 ms a step, sleeping", "more workers",
		},
		"the GIL":          {starving(line(1), event.WaitingForGIL), starved, "train.py:1 in step, about 20.0 ms a step, waiting for the GIL", "Another Python thread"},
		"a library's code": {starving(eventtest.NewStack("/lib/x.so read"), event.WaitingForDisk), starved, "x.so (library) in read, about 20.0 ms a step, waiting for the disk", "Read ahead"},
		"only a state":     {starving(nil, event.Sleeping), starved, "", "blocked meanwhile"},
		"garbage, wherever it strikes": {func(s *eventtest.Stream, i int) {
			starving(line(1+i), event.CollectingGarbage)(s, i)
		}, starved, "", "gc.freeze"},
		"a native thread's last call": {func(s *eventtest.Stream, _ int) {
			computeAndWait(s, 10*ms)
			s.Sleep(10 * ms)
			s.Emit(&event.Sample{Stack: line(1), State: event.Running, Age: 1})
			s.Sleep(10 * ms)
		}, starved, "after train.py:1 in step, about 20.0 ms a step, running", "computes on the CPU"},
		"gaps that are seldom sampled": {func(s *eventtest.Stream, i int) {
			compute(s, ms)
			s.Sleep(2 * ms)
			if i%4 == 0 {
				s.At(line(1), func() { s.Sample(event.Running) })
			}
			s.Sleep(ms)
		}, starved, "train.py:1 in step, at least 50", ""},
		"the wait that drains the queue": {func(s *eventtest.Stream, _ int) {
			compute(s, 5*ms)
			s.At(line(1), s.Sync)
			s.At(line(2), s.Sync)
			s.Sleep(2 * ms)
		}, "sync-in-loop", "train.py:1 in step, 2.00 ms a step", "Take that wait"},
		"a free and an allocation": {func(s *eventtest.Stream, _ int) {
			computeAndWait(s, 2*ms)
			s.At(line(1), func() { s.Call(event.OpFree, func() { s.Sleep(ms) }) })
			s.At(line(2), func() { s.Call(event.OpAlloc, func() { s.Sleep(3 * ms) }) })
		}, "alloc-in-loop", "train.py:2 in step, 3.00 ms a step; train.py:1 in step, 1.00 ms a step", ""},
		"a pageable copy": {func(s *eventtest.Stream, _ int) {
			s.At(line(1), func() { upload(s, 1) })
			s.At(line(2), func() { computeAndWait(s, 3*ms) })
		}, "pageable-copies", "train.py:1 in step, 1.00 ms a step", ""},
		"a compiler": {func(s *eventtest.Stream, i int) {
			s.At(line(1+min(i, 1)), func() { compile(s) })
			computeAndWait(s, 5*ms)
		}, "recompilation", "train.py:2 in step, 9", ""},
		"the one line of all launches": {func(s *eventtest.Stream, _ int) {
			for k := range 20 {
				s.Sleep(50 * µs)
				s.ByChanceAt([]*event.Stack{line(1), nil, nil, nil}[k%4], func() { s.Launch(fmt.Sprint("k", k), 2*µs) })
			}
		}, "launch-bound", "train.py:1 in step", ""},
		"no one line of launches": {func(s *eventtest.Stream, _ int) {
			for k := range 20 {
				s.Sleep(50 * µs)
				s.ByChanceAt([]*event.Stack{line(1 + k/12), nil, nil, nil}[k%4], func() { s.Launch(fmt.Sprint("k", k), 2*µs) })
			}
		}, "launch-bound", "", ""},
		"what only the slow steps do": {func(s *eventtest.Stream, i int) {
			computeAndWait(s, 80*ms)
			away(s, line(1), 6*ms, event.Running)
			if i == 25 {
				away(s, line(2), 300*ms, event.Sleeping)
			}
		}, "outlier-step", "train.py:2 in step, about ", "extra time at that line"},
		"what only the slow requests do": {request(func(s *eventtest.Stream, i int) {
			away(s, line(1), 4*ms, event.Running)
			if i == 25 {
				away(s, line(2), 80*ms, event.WaitingForDisk)
			}
			computeAndWait(s, 10*ms)
		}), "slow-request", "train.py:2 in step, about 7", "extra time at that line"},
		"not the wait for a request that was never sampled": {request(func(s *eventtest.Stream, i int) {
			if i == 25 {
				s.Sleep(10 * ms)
			}
			computeAndWait(s, 2*ms)
		}), "slow-request", "", "On the host"},
		"what every request does, and not the wait for it": {request(func(s *eventtest.Stream, _ int) {
			away(s, line(1), 40*ms, event.Running)
			computeAndWait(s, 10*ms)
		}), starved, "train.py:1 in step, about 1.5", "Make that line faster"},
	} {
		t.Run(name, func(t *testing.T) {
			f := wantFirst(t, watch(t, func(s *eventtest.Stream) { repeat(s, 40, func(i int) { c.turn(s, i) }) }).Findings(), c.kind, c.advice)
			var lines []string
			for _, culprit := range f.Culprits() {
				lines = append(lines, culprit.Describe(new(display.Paths), ""))
			}
			got := strings.Join(lines, "; ")
			if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" || len(lines) > 1+strings.Count(c.want, ";") || f.Site != model.SiteOf(f.Stack).String() {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestASlowRequestsLineOutlastsManyLaterSpells(t *testing.T) {
	r := startRun(t, "app")
	repeat(r.Stream, maxSpells+500, func(i int) {
		r.In("request", func() {
			if i == 25 {
				away(r.Stream, line(2), 3*time.Second, event.Sleeping)
			}
			r.Launch("k", ms)
			r.Sync()
		})
		away(r.Stream, line(99), 2*ms, event.Sleeping)
	})
	f := wantFirst(t, r.finish(job.Exit{Known: true}), "slow-request")
	if f.Site != "/job/train.py:2" || len(r.processes[0].spells) > maxSpells {
		t.Errorf("got %q, with %d spells", f.Site, len(r.processes[0].spells))
	}
}

func TestACostlySiteIsKeptAmongCountlessOthers(t *testing.T) {
	var sites siteFinder
	var times siteTimes
	for i := range 2 * maxSites {
		times.add(&sites, &model.Place{Stack: line(2 + i), Time: 10}, model.IdleSync)
		times.add(&sites, &model.Place{Stack: line(1), Time: 50}, model.IdleSync)
	}
	suspects, _ := suspectsOf(times.list)
	if suspects[0].site.Line != 1 || suspects[0].time != 100*maxSites || len(times.list) > maxSitesInList || len(sites.shared) > maxSites {
		t.Errorf("the first of %d is %+v", len(times.list), suspects[0])
	}
}
