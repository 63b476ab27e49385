package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

// twoRanks runs turn 20 times in each of two ranks.
func twoRanks(t *testing.T, turn func(s *eventtest.Stream, rank int)) *watchedRun {
	t.Helper()
	return watch(t, func(s *eventtest.Stream) {
		repeat(s, 20, func(int) { turn(s, 0) })
		s.Process = 2
		s.StartProcess("RANK=1")
		repeat(s, 20, func(int) { turn(s, 1) })
	})
}

func TestTheRankThatTheOthersWaitForInACollectiveIsSlow(t *testing.T) {
	found := twoRanks(t, func(s *eventtest.Stream, rank int) {
		s.Sleep(time.Duration(rank) * 10 * ms)
		compute(s, 5*ms)
		s.Launch("ncclDevKernel_AllReduce", time.Duration(1-rank)*10*ms+100*µs)
		s.Sync()
	}).Findings()
	f := wantFirst(t, found, "slow-rank", "In rank 1, a step takes 15.0 ms", "on the host")
	wantAbout(t, f.PerStep, 10*ms)
}

func TestWithoutGPUWorkARankIsSlowIfItsRangesTakeAFifthLonger(t *testing.T) {
	run := func(extra time.Duration) *watchedRun {
		return twoRanks(t, func(s *eventtest.Stream, rank int) {
			s.In("step", func() {
				s.Sleep(10*ms + time.Duration(rank)*extra)
				s.In("barrier", func() { s.Sleep(time.Duration(1-rank) * extra) })
			})
		})
	}
	wantOnly(t, run(5*ms).Findings(), "slow-rank", `In rank 1, "step" takes 15.0 ms`)
	wantNone(t, run(ms), "")
}
