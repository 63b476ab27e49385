package analysis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestAHostThatIsAwayInEveryStepStarvesTheGPU(t *testing.T) {
	found := watch(t, func(s *eventtest.Stream) {
		repeat(s, 30, func(int) {
			compute(s, 5*ms)
			s.In("load", func() { s.Sleep(20 * ms) })
		})
	}).Findings()
	f := wantOnly(t, found, starved, "A server that waits for work looks the same", "step ", "of rank 0", `in "load"`)
	wantAbout(t, f.PerStep, 15*ms)
	if strings.Contains(f.Evidence, "waited") || f.Rank == nil || f.At <= 0 {
		t.Errorf("got %+v", f)
	}
}

func TestStarvedMentionsTheWaitThatKeepsTheHostFromRunningAhead(t *testing.T) {
	wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 30, func(int) {
			computeAndWait(s, 20*ms)
			s.Sleep(15 * ms)
		})
	}).Findings(), starved, "also waited for the GPU once a step", "Without the wait")
}

func TestALoaderThatRunsDryEveryEighthStepIsNoOutlier(t *testing.T) {
	wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 80, func(i int) {
			computeAndWait(s, 5*ms)
			if i%8 == 7 {
				s.Sleep(60 * ms)
			}
		})
	}).Findings(), starved)
}

func TestAScriptWithoutALoopIsStarvedIfItKeepsPausing(t *testing.T) {
	wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 8, func(i int) {
			s.Launch(fmt.Sprint("stage", i), 10*ms)
			s.Sleep(time.Second)
		})
	}).Findings(), starved, "Outside any step")
}

func TestAServerIsStarvedInItsRequestsButNotBetweenThem(t *testing.T) {
	run := func(inside, between time.Duration) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 20, func(i int) {
				s.In(fmt.Sprint("request ", i), func() {
					s.Sleep(inside)
					computeAndWait(s, 10*ms)
				})
				s.Sleep(between)
			})
		})
	}
	wantNone(t, run(0, 500*ms), "as a server is that waits for work")
	wantOnly(t, run(40*ms, 500*ms).Findings(), starved, `A usual "request N" takes 50.0 ms`)
}
