package analysis

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestEverySlowStepIsCountedAndTheWorstIsExplained(t *testing.T) {
	found := watch(t, func(s *eventtest.Stream) {
		repeat(s, 400, func(i int) {
			computeAndWait(s, 2*ms)
			if i%40 == 20 {
				s.Sleep(time.Duration(20+i/40) * ms)
			}
		})
	}).Findings()
	f := wantOnly(t, found, "outlier-step", "10 of ", "Step 380 took 31.0 ms: 29.0 ms more on the host, the GPU the same", "step 380 of rank 0")
	wantAbout(t, f.Stake, 245*ms)
}

func TestAStepMayBeSlowOnTheGPU(t *testing.T) {
	wantOnly(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 40, func(i int) {
			if i == 25 {
				computeAndWait(s, 20*ms)
			} else {
				computeAndWait(s, 2*ms)
			}
		})
	}).Findings(), "outlier-step", "Step 25 took 20.0 ms: 18.0 ms more on the GPU", "a larger input")
}

func TestAnEvaluationIsNoOutlier(t *testing.T) {
	wantNone(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 100, func(i int) {
			computeAndWait(s, 2*ms)
			if i%30 == 29 {
				repeat(s, 40, func(k int) { s.Launch(fmt.Sprint("score", k), ms) })
				s.Sync()
			}
		})
	}), "bound by the GPU")
}

func TestWithoutGPUWorkTheOutermostRangesAreComparedAfterAWarmUp(t *testing.T) {
	run := func(name string, slow int) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			s.In("main", func() {
				repeat(s, 20, func(i int) {
					s.In(name, func() {
						s.Sleep(ms)
						if i == slow {
							s.Sleep(30 * ms)
						}
					})
				})
			})
		})
	}
	for _, name := range []string{"step", "async_step", "SyncBatchNorm"} {
		wantOnly(t, run(name, 10).Findings(), "outlier-step", "Number 11 took 31.0 ms: 30.0 ms more on the host")
	}
	wantNone(t, run("step", warmUpTurns-1), "")
	wantNone(t, run("barrier", 10), "")
}
