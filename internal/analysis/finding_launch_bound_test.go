package analysis

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestShortKernelsThatAreLaunchedLateAreLaunchBound(t *testing.T) {
	run := func(kernel time.Duration) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 50, func(int) {
				for i := range 20 {
					s.Launch(fmt.Sprint("layer", i), kernel)
					s.Sleep(20 * µs)
				}
			})
		})
	}
	f := wantOnly(t, run(2*µs).Findings(), "launch-bound", "20 operations a step, of 2.00 µs", "capture the repeated launches in a CUDA graph")
	wantAbout(t, f.PerStep, 20*18*µs)
	wantNone(t, run(18*µs), "bound by the GPU")
}

func TestAProgramThatReplaysGraphsIsNotToldToUseThem(t *testing.T) {
	wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 500, func(int) {
			s.LaunchWork(event.Work{Op: event.OpGraph, Graph: 1}, 5*µs)
			s.Sleep(20 * µs)
		})
	}).Findings(), "launch-bound", "already come from CUDA graphs")
}

func TestAProgramThatLaunchesMuchBesideItsGraphIsToldOfThoseLaunches(t *testing.T) {
	check := func(advice string, replay func(s *eventtest.Stream, step int)) {
		t.Helper()
		wantOnly(t, watch(t, func(s *eventtest.Stream) {
			repeat(s, 100, func(step int) {
				replay(s, step)
				for i := range 40 {
					s.Launch(fmt.Sprint("sample", i), 2*µs)
					s.Sleep(20 * µs)
				}
			})
		}).Findings(), "launch-bound", advice)
	}
	nodes, whole := eventtest.Chain(1, 0, 2*µs, 2*µs, 2*µs), event.Work{Op: event.OpGraph, Graph: 1}
	check("the launches between the replays", func(s *eventtest.Stream, _ int) { s.Replay(nodes, 0) })
	check("the launches between the replays", func(s *eventtest.Stream, _ int) { s.LaunchWork(whole, 6*µs) })
	check("capture the repeated launches in a CUDA graph", func(s *eventtest.Stream, step int) {
		if step == 50 {
			s.Replay(nodes, 0)
		}
	})
}
