package analysis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	µs = time.Microsecond
	ms = time.Millisecond
)

// A watchedRun is a made-up run that goes through a pipeline into a Watch. No GPU is involved.
type watchedRun struct {
	*eventtest.Stream
	*Watch
	steps    stats.Loops
	pipeline *pipeline.Pipeline
}

func (r *watchedRun) Add(t *model.Trace) { r.Watch.Add(t) }

func (r *watchedRun) Stepped(p *model.Process, s *model.Stretch) {
	r.steps.Stepped(p, s)
	r.Watch.Stepped(p, s)
}

func startRun(t *testing.T, executable string) *watchedRun {
	t.Helper()
	r := &watchedRun{Stream: eventtest.New()}
	r.Watch = NewWatch(&r.steps)
	r.pipeline = pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{r}})
	r.Sink = r.pipeline.Handle
	r.StartJob(1)
	r.Emit(&event.ProcessStart{PID: 1, Executable: executable, Variables: []string{"RANK=0"}})
	return r
}

func (r *watchedRun) finish(exit job.Exit) []Finding {
	r.Sync()
	r.Flush()
	r.End(exit)
	r.pipeline.Close()
	return r.Findings()
}

// watch returns a run that did what build does, and ended well.
func watch(t *testing.T, build func(*eventtest.Stream)) *watchedRun {
	t.Helper()
	r := startRun(t, "app")
	build(r.Stream)
	r.finish(job.Exit{Known: true})
	return r
}

// wantFirst checks the kind of the first finding, and that its evidence, advice or place has each text.
func wantFirst(t *testing.T, found []Finding, kind string, texts ...string) Finding {
	t.Helper()
	if len(found) == 0 || found[0].Kind != kind {
		t.Fatalf("want %s first, got %+v", kind, found)
	}
	all := found[0].Evidence + "\n" + found[0].Advice + "\n" + found[0].Where()
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("want %q in:\n%s", text, all)
		}
	}
	return found[0]
}

// wantOnly is like wantFirst, and wants no other finding.
func wantOnly(t *testing.T, found []Finding, kind string, texts ...string) Finding {
	t.Helper()
	if len(found) > 1 {
		t.Errorf("want only %s, got %+v", kind, found)
	}
	return wantFirst(t, found, kind, texts...)
}

func wantNone(t *testing.T, r *watchedRun, bound string) {
	t.Helper()
	if len(r.Findings()) > 0 || !strings.Contains(r.Bound(), bound) {
		t.Errorf("want no finding and %q, got %+v and %q", bound, r.Findings(), r.Bound())
	}
}

func wantAbout(t *testing.T, got int64, want time.Duration) {
	t.Helper()
	if got < int64(want)*9/10 || got > int64(want)*11/10 {
		t.Errorf("got %v, want about %v", time.Duration(got), want)
	}
}

// repeat runs n turns of a loop, and delivers their work as it goes.
func repeat(s *eventtest.Stream, n int, body func(i int)) {
	for i := range n {
		body(i)
		s.Flush()
	}
}

// compute launches ten different kernels that take d together.
func compute(s *eventtest.Stream, d time.Duration) {
	for i := range 10 {
		s.Launch(fmt.Sprint("layer", i), d/10)
	}
}

// computeAndWait also waits for the kernels.
func computeAndWait(s *eventtest.Stream, d time.Duration) {
	compute(s, d)
	s.Sync()
}

func TestFindingsAreRankedByWhatTheyCostAStep(t *testing.T) {
	for away, want := range map[time.Duration][]string{6 * ms: {"alloc-in-loop", starved}, 20 * ms: {starved, "alloc-in-loop"}} {
		found := watch(t, func(s *eventtest.Stream) {
			repeat(s, 40, func(int) {
				computeAndWait(s, 2*ms)
				s.Call(event.OpAlloc, func() { s.Sleep(12 * ms) })
				s.Launch("fill", 10*µs)
				s.Sleep(away)
			})
		}).Findings()
		if len(found) != 2 || found[0].Kind != want[0] || found[1].Kind != want[1] || found[0].PerStep <= found[1].PerStep {
			t.Errorf("want %v, got %+v", want, found)
		}
	}
}

func TestTheWarmUpIsNotJudged(t *testing.T) {
	wantNone(t, watch(t, func(s *eventtest.Stream) {
		upload(s, 50)
		repeat(s, 40, func(i int) {
			if i < 2 {
				s.Call(event.OpLoad, func() { s.Sleep(time.Second) })
			}
			computeAndWait(s, 5*ms)
		})
	}), "bound by the GPU")
}

// upload copies pageable memory to the GPU n times, for 1 ms each.
func upload(s *eventtest.Stream, n int) {
	for range n {
		s.LaunchWork(event.Work{Op: event.OpMemcpy, Copy: event.Copy{Source: 1}, Bytes: 1 << 20}, ms)
	}
}

func TestSetUpIsJudgedOnlyOnceTheRunHasEndedWell(t *testing.T) {
	for _, code := range []int{0, 139} {
		r := startRun(t, "app")
		repeat(r.Stream, 3000, func(int) {
			upload(r.Stream, 1)
			r.Sync()
		})
		if len(r.Findings()) > 0 {
			t.Errorf("while it ran: %+v", r.Findings())
		}
		found := r.finish(job.Exit{Known: true, Code: code})
		if code == 0 {
			wantFirst(t, found, "pageable-copies")
		} else {
			wantNone(t, r, "before it reached a steady state")
		}
	}
}

func TestALoopIsJudgedWhileItRunsAndAfterACrash(t *testing.T) {
	r := startRun(t, "app")
	repeat(r.Stream, 200, func(int) {
		compute(r.Stream, 5*ms)
		r.Sleep(20 * ms)
	})
	wantOnly(t, r.Findings(), starved)
	wantOnly(t, r.finish(job.Exit{Known: true, Code: 139, Signal: 11}), starved)
}

func TestAScriptThatOnlyStartsUpIsToldSo(t *testing.T) {
	wantNone(t, watch(t, func(s *eventtest.Stream) {
		upload(s, 3)
		s.Launch("fill", 10*µs)
		s.Sleep(3 * time.Second)
		s.Launch("add", 10*µs)
	}), "The GPU stood idle for 99.9% of the 3.00 s")
}

func TestRecordedLoopsHaveTheirKnownFirstFindings(t *testing.T) {
	for name, want := range map[string][]string{
		"healthy": nil, "eager": nil, "compiled": nil, "ranged": nil, "jax": nil, "crash": nil,
		"starved":           {starved, "DataLoader"},
		"starved-operators": {starved, "DataLoader"},
		"ranged-stalled":    {starved, "also waited for the GPU"},
		"item":              {"sync-in-loop", ".item()"},
		"numba":             {"pageable-copies", "4 copies a step", "16 MiB", "pinned_array"},
		"malloc-loop":       {"alloc-in-loop", "cudaMallocAsync"},
		"server":            {"launch-bound", "torch.compile"},
	} {
		t.Run(name, func(t *testing.T) {
			found := findingsOf(t, "../../test/testdata/loops/"+name+".gpuspan")
			switch {
			case want == nil && len(found) > 0:
				t.Errorf("got %+v", found)
			case want != nil:
				wantFirst(t, found, want[0], want[1:]...)
			}
			if name == "server" {
				wantFirst(t, found[1:], "slow-request", "5 of 19", `"request 9"`, "more on the GPU", `"request 13"`, "more on the host, the GPU the same", "while 2 others ran")
			}
		})
	}
}

func findingsOf(t *testing.T, path string) []Finding {
	t.Helper()
	readers, err := recording.Open([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	r := new(watchedRun)
	r.Watch = NewWatch(&r.steps)
	if _, err := pipeline.ReplayRecordings(readers, correlate.Config{}, func() {}, r); err != nil {
		t.Fatal(err)
	}
	return r.Findings()
}
