package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// A watched is a stream that feeds a pipeline and a ring, and notes what the watchdog says.
type watched struct {
	*eventtest.Stream
	ring     *recording.Ring
	said     []string
	silences []*model.Silence
	gpu      int64 // the GPU watermark, while a kernel holds it back
}

func (*watched) Add(*model.Trace) {}

func (w *watched) Silenced(s *model.Silence) {
	switch {
	case !s.Over:
		w.silences = append(w.silences, s)
		w.said = append(w.said, fmt.Sprintf("%s after %v", s.Reason, time.Duration(s.Found-s.Since).Truncate(time.Second)))
	case s.Resumed:
		w.said = append(w.said, "resumed")
	}
}

func (w *watched) pipeline() *pipeline.Pipeline {
	return pipeline.New(pipeline.Config{Warn: func(string) {}, Subscribers: []pipeline.Subscriber{w}})
}

func watch() *watched {
	w := &watched{Stream: eventtest.New()}
	p := w.pipeline()
	w.ring, _ = recording.NewRing(recording.DefaultRingSize)
	w.ring.Restate, w.ring.Progress = p.Correlator.Restate, p.Correlator.Progress
	w.Sink = func(e event.Event) {
		w.ring.Write(e)
		p.Handle(e)
	}
	w.StartJob(1)
	w.StartProcess()
	return w
}

// wait lets time pass while the agent runs.
func (w *watched) wait(d time.Duration) {
	for range d / (250 * time.Millisecond) {
		w.Sleep(250 * time.Millisecond)
		if w.gpu == 0 {
			w.Flush()
		} else {
			w.Emit(&event.Watermark{GPU: w.gpu})
		}
	}
}

// steps runs steps of that length, in a range unless name is empty.
func (w *watched) steps(n int, name string, d time.Duration) {
	for range n {
		if name != "" {
			w.Push(name)
		}
		for _, kernel := range []string{"forward", "backward", "update"} {
			w.Launch(kernel, time.Millisecond)
		}
		w.Sync()
		w.Flush()
		w.wait(d)
		if name != "" {
			w.Pop()
		}
	}
}

func (w *watched) launchForever() {
	w.gpu = w.Now
	w.CallWith(event.Call{Op: event.OpKernel, Kernel: "spin", Stream: 99}, nil)
}

func (w *watched) awayAt(frames ...string) {
	w.At(eventtest.NewStack(frames...), func() { w.Sample(event.Sleeping) })
	w.wait(long)
}

const long = 3 * time.Minute

func TestWatchdogTellsAHangFromOtherSilence(t *testing.T) {
	for _, c := range []struct {
		name, stepRange string
		then            func(w *watched)
		want            string
	}{
		{"a kernel that never ends", "", func(w *watched) { w.launchForever(); w.wait(long) }, "launch after 1m0s"},
		{"a wait that never returns", "", func(w *watched) { w.Call(event.OpEventSync, func() { w.wait(long) }) }, "call after 1m0s, resumed"},
		{"a step that never ends", "step", func(w *watched) { w.Push("step"); w.wait(long) }, "step after 1m0s"},
		{"a repeated range that never ends", "work", func(w *watched) { w.Push("work"); w.wait(long) }, "step after 1m0s"},
		{"just under the limit", "step", func(w *watched) { w.In("step", func() { w.wait(59 * time.Second) }) }, ""},
		{"a stopped process", "", func(w *watched) { w.Emit(&job.Stop{Stopped: true}); w.wait(long) }, "stopped after 1m0s"},
		{"a server without requests", "request", func(w *watched) { w.wait(long); w.steps(1, "request", 0) }, "nothing-unfinished after 1m0s, resumed"},
		{"a server that waits in a range", "", func(w *watched) {
			for _, d := range []time.Duration{0, 0, 0, long} {
				w.Push("wait for work")
				w.wait(d)
				if d == 0 {
					w.Pop()
				}
			}
		}, "nothing-unfinished after 1m0s"},
		{"a heartbeat on another thread", "step", func(w *watched) {
			w.Push("step")
			w.Thread++
			for range 90 {
				w.In("heartbeat", func() { w.wait(time.Second) })
			}
		}, "step after 1m0s"},
		{"a long evaluation", "step", func(w *watched) {
			for range 100 {
				w.Launch("evaluate", time.Millisecond)
				w.wait(2 * time.Second)
			}
		}, ""},
		{"a persistent kernel", "request", func(w *watched) {
			w.launchForever()
			for range 3 {
				w.In("request", func() { w.CallWith(event.Call{Op: event.OpStreamSync, Stream: 7}, nil) })
			}
			w.wait(long)
		}, "nothing-unfinished after 1m0s"},
		{"a checkpoint between steps", "step", func(w *watched) { w.wait(long); w.steps(1, "step", 0) }, "nothing-unfinished after 1m0s, resumed"},
		{"a checkpoint's range in a step", "step", func(w *watched) { w.Push("step"); w.Push("save checkpoint"); w.wait(time.Hour) }, "checkpoint after 1m0s"},
		{"torch.save in a step", "step", func(w *watched) {
			w.Push("step")
			w.awayAt("/site-packages/torch/serialization.py:900 _save", "train.py:4 train")
		}, "checkpoint after 1m0s"},
		{"recomputed activations", "step", func(w *watched) {
			w.Push("step")
			w.awayAt("/site-packages/torch/utils/checkpoint.py:400 checkpoint", "train.py:4 train")
		}, "step after 1m0s"},
		{"a checkpoint whose kernel never ends", "step", func(w *watched) { w.Push("checkpoint"); w.launchForever(); w.wait(time.Hour) },
			"checkpoint after 1m0s, launch after 10m0s"},
		{"a load", "step", func(w *watched) { w.Push("step"); w.Emit(&event.Call{Op: event.OpLink}); w.wait(time.Hour) }, "loading after 1m0s"},
		{"a compiler", "step", func(w *watched) {
			w.Push("step")
			w.awayAt("/site-packages/triton/compiler/compiler.py:3 compile", "train.py:4 train")
		}, "loading after 1m0s"},
		{"a pause", "step", func(w *watched) {
			w.Push("step")
			w.Emit(&event.Switch{})
			w.wait(long)
			w.Emit(&event.Switch{On: true})
			w.wait(30 * time.Second)
		}, ""},
		{"between the budget's periods", "step", func(w *watched) { w.Push("step"); w.Emit(&event.Switch{GPU: true}); w.wait(long) }, ""},
		{"Ctrl-Z", "step", func(w *watched) {
			w.Push("step")
			w.Emit(&job.Stop{Stopped: true})
			w.Stream.Add(&job.Stop{Header: event.Header{Time: w.Now}, Stopped: true})
			w.wait(long)
			w.Stream.Add(&job.Stop{Header: event.Header{Time: w.Now}})
			w.wait(time.Second)
		}, ""},
		{"the agent is stopped too", "step", func(w *watched) { w.Push("step"); w.wait(time.Second); w.Sleep(time.Hour); w.wait(time.Second) }, ""},
		{"unwinding after a hang", "step", func(w *watched) {
			w.In("step", func() { w.wait(long) })
			w.wait(time.Second)
			w.End(job.Exit{})
		}, "step after 1m0s"},
		{"the same long wait again", "step", func(w *watched) {
			for range 2 {
				w.In("step", func() { w.wait(long) })
				w.steps(50, "step", 0)
			}
		}, "step after 1m0s, resumed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := watch()
			w.steps(60, c.stepRange, 250*time.Millisecond)
			c.then(w)
			if strings.HasSuffix(c.want, "resumed") {
				w.wait(3 * time.Second)
			}
			if got := strings.Join(w.said, ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWatchdogLeavesAProcessWithoutALoopAlone(t *testing.T) {
	w := watch()
	w.Push("step")
	w.launchForever()
	w.wait(time.Hour)
	if w.said != nil {
		t.Errorf("got %q", w.said)
	}
}

func TestEvidenceHasEachThreadAndTheOldestLaunch(t *testing.T) {
	w := watch()
	w.steps(10, "step", 0)
	w.Push("step")
	w.At(eventtest.NewStack("train.py:7 train"), func() { w.In("reduce", w.launchForever) })
	w.Launch("later", time.Millisecond)
	w.Thread++
	w.Push("log")
	w.Thread--
	w.awayAt("data.py:41 load", "train.py:3 train")
	s := w.silences[0]
	main := s.Threads[0]
	if s.Launch.Name != "spin" || s.Launch.Range != "reduce" || model.SiteOf(s.Launch.Stack).Line != 7 || s.Launches != 2 || len(s.Threads) != 2 ||
		model.SiteOf(main.Stack).String() != "data.py:41" || main.Stale || main.State != event.Sleeping || main.Ranges[0].Name != "step" || s.Threads[1].Ranges[0].Name != "log" {
		t.Errorf("got %+v with %+v", s, s.Launch)
	}
}

// With steps of 40 s, the ring holds too few to learn the pace from.
func TestRingGivesTheSameHangAsTheRun(t *testing.T) {
	for step, want := range map[time.Duration]string{250 * time.Millisecond: "step after 1m0s", 40 * time.Second: "step after 13m20s"} {
		live := watch()
		live.steps(int(10*time.Minute/step)+30, "step", step)
		live.Push("step")
		live.wait(15 * time.Minute)
		t.Setenv("XDG_STATE_HOME", t.TempDir())
		path, _ := recording.SnapshotPath("app", 1, 1)
		if err := live.ring.Snapshot(true, live.Now).Save(path, nil); err != nil {
			t.Fatal(err)
		}
		readers, err := recording.Open([]string{path})
		if err != nil {
			t.Fatal(err)
		}
		replayed := new(watched)
		if err := pipeline.Replay(func() {}, pipeline.Input{Source: readers[0], Pipeline: replayed.pipeline()}); err != nil {
			t.Fatal(err)
		}
		if !readers[0].LacksBeginning() || fmt.Sprint(live.said) != "["+want+"]" || fmt.Sprint(replayed.said) != "["+want+"]" ||
			live.silences[0].Ref != replayed.silences[0].Ref {
			t.Errorf("the run gave %q, and its ring %q", live.said, replayed.said)
		}
		readers[0].Close()
	}
}
