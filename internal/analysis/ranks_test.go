package analysis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// onRanks reports on a job whose ranks each run turn 20 times, under agents of their own whose clocks are far apart.
func onRanks(size int, turn func(s *eventtest.Stream, rank int)) Result {
	a, recordings := New(), new(stats.Recordings)
	for rank := range size {
		p := pipeline.New(pipeline.Config{Warn: func(string) {}, Subscribers: []pipeline.Subscriber{a}})
		s := eventtest.New()
		s.Sink, s.Now = p.Handle, int64(time.Duration(rank)*time.Hour+1)
		s.StartJob(uint64(rank + 1))
		s.StartProcess(fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", size))
		s.Emit(&event.Device{UUID: fmt.Sprint("GPU-", rank)})
		s.InitCommunicator(1, size, rank)
		for range 20 {
			turn(s, rank)
			s.Sync()
			s.Flush()
		}
		s.End(job.Exit{Known: true})
		p.Close()
		recordings.Runs = append(recordings.Runs, &p.Run)
	}
	return a.Result(recordings)
}

func when(condition bool, d time.Duration) time.Duration {
	if condition {
		return d
	}
	return 0
}

func wantSlowRank(t *testing.T, r Result, rank int, cause, evidence string) {
	t.Helper()
	for _, f := range r.Findings {
		if f.Kind == "slow-rank" {
			if *f.Rank != rank || f.Cause != cause || !strings.Contains(f.Evidence, evidence) {
				t.Errorf("rank %d is slow for its %s: %s", *f.Rank, f.Cause, f.Evidence)
			}
			return
		}
	}
	if cause != "" {
		t.Errorf("no rank is slow among %+v", r.Findings)
	}
}

// Four ranks form the rows 10 and 11 and the columns 20 and 21 of a square.
func row(rank int) uint64    { return uint64(10 + rank/2) }
func column(rank int) uint64 { return uint64(20 + rank%2) }

func TestARankThatWaitsForAWaitingRankIsNotTheCulprit(t *testing.T) {
	// Rank 2 waits in its row for rank 3, and so is the last in its column, where rank 0 waits for it.
	r := onRanks(4, func(s *eventtest.Stream, rank int) {
		s.Launch("attention", 2*ms+when(rank == 3, 8*ms))
		s.Launch("gemm", 3*ms)
		s.Collective("ncclAllGather", row(rank), 1<<20, ms+when(rank == 2, 8*ms))
		s.Collective("ncclAllReduce", column(rank), 1<<20, 2*ms+when(rank < 2, 8*ms))
	})
	wantSlowRank(t, r, 3, "kernel", `"attention" takes 10.0 ms a step, against 2.00 ms`)
	for i, rank := range r.Ranks {
		if rank.Wait != int64(when(i > 0, 8*ms)) || rank.Transfer != int64(3*ms) || rank.Estimated {
			t.Errorf("row %d is %+v", i, rank)
		}
	}
	want := Collective{Operation: "all-reduce", Bytes: 1 << 20, CountPerStep: 1, Mean: int64(6 * ms), Wait: int64(4 * ms), Transfer: int64(2 * ms), Bandwidth: 500 << 20}
	if len(r.Ranks) != 4 || len(r.Collectives) != 2 || r.Collectives[0] != want {
		t.Errorf("%d ranks have the collectives %+v", len(r.Ranks), r.Collectives)
	}
}

func TestAGPUWhoseKernelsAreAllSlowIsBlamedOnItsClocksIfTheyAreLow(t *testing.T) {
	for cause, mhz := range map[string]int64{"clocks": 990, "gpu": 1980} {
		r := onRanks(3, func(s *eventtest.Stream, rank int) {
			reading := &event.Reading{Header: event.Header{Time: s.Now}, UUID: fmt.Sprint("GPU-", rank), SMClock: 1980}
			if rank == 1 {
				reading.SMClock, reading.Throttle = mhz, event.ThrottleThermal
			}
			s.Add(reading)
			s.Launch("gemm", 8*ms+when(rank == 1, 8*ms))
			s.Launch("softmax", ms+when(rank == 1, ms))
			s.Collective("ncclAllReduce", 1, 8, ms+when(rank != 1, 9*ms))
		})
		wantSlowRank(t, r, 1, cause, map[string]string{"clocks": "990 MHz, held down by heat, against 1980 MHz", "gpu": "No single kernel"}[cause])
	}
}

func TestASlowLinkIsWhereTheSlowCommunicatorsMeet(t *testing.T) {
	run := func(inRow, inColumn time.Duration) Result {
		return onRanks(4, func(s *eventtest.Stream, rank int) {
			s.Launch("gemm", 5*ms)
			s.Collective("ncclAllGather", row(rank), 1<<20, ms+when(row(rank) == row(2), inRow))
			s.Collective("ncclAllReduce", column(rank), 1<<20, ms+when(row(rank) != row(2), inRow)+when(column(rank) == column(2), inColumn))
		})
	}
	wantSlowRank(t, run(4*ms, 6*ms), 2, "link", "Only rank 2 is in all")
	wantSlowRank(t, run(0, 6*ms), 0, "link", "one of these ranks: 0, 2.")
	wantSlowRank(t, run(ms/4, ms/4), -1, "", "")
}
