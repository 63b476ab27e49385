package analysis_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func wantHang(t *testing.T, result analysis.Result, want string) {
	t.Helper()
	got := ""
	for i, f := range result.Findings {
		if f.Kind == "hang" && i > 0 {
			t.Errorf("the hang comes after %s", result.Findings[0].Kind)
		}
		if f.Kind == "hang" {
			got = fmt.Sprintf("%s [%s]: %s", f.Process, filepath.Base(f.Site), f.Evidence)
		}
	}
	if !regexp.MustCompile("^" + want + "$").MatchString(got) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

// The recordings are of test/gpu/programs/ranks.py, which was killed about five seconds into each hang.
func TestRealRanksThatHangAreNamed(t *testing.T) {
	for name, want := range map[string]string{
		"skips":            `rank 1 \[ranks.py:36\]: rank 1 never entered all-reduce 127; it is at ranks.py:36 in average_loss, sleeping. Ranks 0, 2 wait in it.`,
		"stopped":          `rank 1 \[ranks.py:61\]: rank 1 never entered all-reduce 125; .*stopped.* somewhere after ranks.py:61 .* Ranks 0, 2 wait in it.`,
		"other-collective": `rank 1 \[ranks.py:38\]: rank 1 entered broadcast 127 of 4 MiB at ranks.py:38 .*, but ranks 0, 2 entered all-reduce 127 of 4 bytes at ranks.py:39 .*`,
		"healthy":          "",
		"slow-host":        "",
	} {
		t.Run(name, func(t *testing.T) {
			paths, _ := filepath.Glob("../../test/testdata/ranks/" + name + "-?.gpuspan")
			readers, err := recording.Open(paths)
			if err != nil || len(readers) != 3 {
				t.Fatalf("%d recordings: %v", len(readers), err)
			}
			a := analysis.New()
			all, err := pipeline.ReplayRecordings(readers, correlate.Config{HangAfter: 1500 * time.Millisecond}, func() {}, a)
			if err != nil {
				t.Fatal(err)
			}
			wantHang(t, a.Result(all), want)
		})
	}
}

// Each real rank replays a graph with an all-reduce. Here their events are cut off: those of rank 1 just before a replay,
// and those of the others once they have launched it.
func TestARankThatMissesAReplayOfAGraphIsNamed(t *testing.T) {
	const replay = 200
	a := analysis.New()
	for rank := range 3 {
		readers, err := recording.Open([]string{fmt.Sprintf("../../test/testdata/ranks/graphs-%d.gpuspan", rank)})
		if err != nil {
			t.Fatal(err)
		}
		defer readers[0].Close()
		p := pipeline.New(pipeline.Config{Traces: correlate.Config{HangAfter: time.Second}, Warn: func(string) {}, Subscribers: []pipeline.Subscriber{a}})
		var cut *event.Call
		for replays := 0; replays < replay; {
			e, err := readers[0].Next()
			if err != nil {
				t.Fatal(err)
			}
			call, isCall := e.(*event.Call)
			if isCall && call.Op == event.OpGraph {
				replays, cut = replays+1, new(*call)
			}
			if replays < replay || rank != 1 {
				p.Handle(e)
			}
		}
		h := cut.Header
		if rank != 1 {
			p.Handle(&event.Return{Header: h, Correlation: cut.Correlation})
		}
		for {
			e, err := readers[0].Next()
			if err != nil {
				break
			}
			work, isWork := e.(*event.Work)
			if isWork && work.End < cut.Time {
				work.Time = cut.Time
				p.Handle(work)
			}
		}
		for range 8 {
			h.Time += int64(250 * time.Millisecond)
			p.Handle(&event.Watermark{Header: h, GPU: cut.Time - 1})
		}
		p.Handle(&event.ProcessEnd{Header: h})
		p.Handle(&job.End{Header: event.Header{Time: h.Time}})
	}
	wantHang(t, a.Result(new(stats.Recordings)), `rank 1 .*: rank 1 never entered replay 200 of the graph with all-reduce 2; .* Ranks 0, 2 wait in it.`)
}

// A stuckRank is one of a job in which each rank is in a pair, and in a group with every second rank.
type stuckRank struct {
	*eventtest.Stream
	rank        int
	pair, group uint64
	gpu         int64 // the GPU watermark, once a kernel holds it back
	exits, busy bool  // it is not silent while the others hang
	resumes     bool
}

func (r *stuckRank) allReduce(communicator uint64) {
	r.Collective("ncclAllReduce", communicator, 8, time.Millisecond)
}

// waitIn enters a collective that never finishes.
func (r *stuckRank) waitIn(communicator uint64) {
	r.Flush()
	r.gpu = r.Now
	r.allReduce(communicator)
}

// hang runs the listed ranks of a job of that size. Their hosts' clocks are hours apart.
func hang(size int, present func(rank int) bool, last func(r *stuckRank)) analysis.Result {
	a := analysis.New()
	for rank := range size {
		if !present(rank) {
			continue
		}
		p := pipeline.New(pipeline.Config{Traces: correlate.Config{HangAfter: time.Second}, Warn: func(string) {}, Subscribers: []pipeline.Subscriber{a}})
		r := &stuckRank{Stream: eventtest.New(), rank: rank, pair: uint64(10 + rank/2), group: uint64(1 + rank%2)}
		r.Sink = p.Handle
		r.StartJob(uint64(rank + 1))
		r.Emit(&event.Clock{Unix: 1e18 - int64(rank)*int64(time.Hour)})
		r.StartProcess(fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", size))
		r.InitCommunicator(r.pair, 2, rank%2)
		r.InitCommunicator(r.group, size/2, rank/2)
		for range 5 {
			r.In("step", func() { r.allReduce(r.pair); r.allReduce(r.group); r.Sync() })
			r.Flush()
		}
		r.Push("step")
		last(r)
		for i := 0; i < 8 && !r.exits; i++ {
			r.Sleep(250 * time.Millisecond)
			if r.busy {
				r.Launch("evaluate", time.Millisecond)
			}
			if r.gpu == 0 {
				r.Flush()
			} else {
				r.Emit(&event.Watermark{GPU: r.gpu})
			}
		}
		if r.resumes {
			r.gpu = 0
			if r.busy {
				r.allReduce(r.pair)
			}
			r.Launch("next", time.Millisecond)
			r.Flush()
		}
		r.End(job.Exit{Known: true, Code: 137, Signal: 9})
	}
	return a.Result(new(stats.Recordings))
}

func TestTheRankThatOthersWaitForIsNamed(t *testing.T) {
	all := func(int) bool { return true }
	// The guilty rank's partner waits for it in their pair, and the two groups wait for them both.
	behind := func(guilty int, fault func(r *stuckRank)) func(*stuckRank) {
		return func(r *stuckRank) {
			switch r.rank {
			case guilty:
				fault(r)
			case guilty ^ 1:
				r.waitIn(r.pair)
			default:
				r.allReduce(r.pair)
				r.waitIn(r.group)
			}
		}
	}
	loading := func(r *stuckRank) {
		r.At(eventtest.NewStack("data.py:41 load"), func() { r.Sample(event.Sleeping) })
	}
	for _, c := range []struct {
		name    string
		size    int
		present func(int) bool
		last    func(*stuckRank)
		want    string
	}{
		{"on the host, among 1,024", 1024, all, behind(317, loading), `rank 317 \[data.py:41\]: rank 317 never entered all-reduce 6; it is at data.py:41 in load, .*`},
		{"stopped", 6, all, behind(3, func(r *stuckRank) { r.Emit(&job.Stop{Stopped: true}) }), `rank 3 .*never entered all-reduce 6; it is stopped.*`},
		{"behind its own kernel", 6, all, behind(4, func(r *stuckRank) {
			r.gpu = r.Now
			r.CallWith(event.Call{Op: event.OpKernel, Kernel: "spin"}, nil)
			r.allReduce(r.pair)
			r.allReduce(r.group)
		}), `rank 4 .*spin.* has not finished.*The same hang holds ranks 0-3, 5.`},
		{"crashed", 6, all, behind(3, func(r *stuckRank) { r.exits = true }),
			`rank 3 .*: rank 3 never entered all-reduce 6; it ended .* after it entered all-reduce 5. Rank.* wait.* in it.`},
		{"busy with an evaluation", 6, all, behind(0, func(r *stuckRank) { r.busy = true }),
			`rank 0 .*: rank 0 never entered all-reduce 6; it has been doing something else since all-reduce 5. Rank.* wait.* in it.`},
		{"back from an evaluation", 2, all, func(r *stuckRank) {
			r.resumes = true
			behind(1, func(r *stuckRank) { r.busy = true })(r)
		}, `.*Meanwhile rank 1 made progress, .* Progress resumed after .*`},
		{"paused", 6, all, behind(3, func(r *stuckRank) { r.Emit(&event.Switch{}) }), `.*There is no evidence here from rank 3, .*`},
		{"without evidence", 6, func(rank int) bool { return rank != 3 }, behind(3, nil), `.*There is no evidence here from rank 3, .*`},
		{"in another order", 4, all, func(r *stuckRank) { r.waitIn(map[bool]uint64{true: r.pair, false: r.group}[r.rank%3 == 0]) },
			`.*never entered all-reduce 6; it waits in all-reduce 6.*`},
		{"nobody", 4, all, func(r *stuckRank) { r.waitIn(r.pair) }, `.*Every rank waits in a collective.*`},
		{"inside NCCL's call", 2, all, behind(1, func(r *stuckRank) {
			r.PushWith(event.Push{Annotation: event.Annotation{Domain: "NCCL", Message: "ncclAllGather", Fields: `{"NCCL communicator ID":10,"Message size [bytes]":8}`}})
		}), `.*entered all-reduce 6 of 8 bytes, but rank 1 entered all-gather 6 of 8 bytes.`},
	} {
		t.Run(c.name, func(t *testing.T) { wantHang(t, hang(c.size, c.present, c.last), c.want) })
	}
}
