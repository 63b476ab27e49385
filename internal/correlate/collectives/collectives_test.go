package collectives_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
)

const ms = time.Millisecond

// A rank holds what one process's stretches said.
type rank struct {
	process   *model.Process
	exchanges []model.Exchange
	steady    []model.Stretch
}

func (r *rank) Add(*model.Trace) {}

func (r *rank) Stepped(p *model.Process, s *model.Stretch) {
	r.process, r.exchanges = p, append(r.exchanges, s.Exchanges...)
	if s.Phase == model.Steady {
		r.steady = append(r.steady, *s)
	}
}

func (r *rank) names() (names []string) {
	for _, e := range r.exchanges {
		for c := range e.Calls() {
			names = append(names, fmt.Sprint(c.Communicator, " ", c))
		}
	}
	return names
}

func (r *rank) keys() (keys []model.JobStep) {
	for i := range r.steady {
		keys = append(keys, r.steady[i].Job)
	}
	return keys
}

func replay(events []event.Event) *rank {
	r := new(rank)
	p := pipeline.New(pipeline.Config{Warn: func(string) {}, Subscribers: []pipeline.Subscriber{r}})
	for _, e := range events {
		p.Handle(e)
	}
	p.Close()
	return r
}

// stream returns the events of one of four ranks, which share communicator 1.
func stream(number int, program func(s *eventtest.Stream)) []event.Event {
	s := eventtest.New()
	s.StartJob(uint64(number + 1))
	s.StartProcess(fmt.Sprint("RANK=", number), "WORLD_SIZE=4")
	s.InitCommunicator(1, 4, number)
	program(s)
	s.Sync()
	s.Flush()
	s.End(job.Exit{Known: true})
	return s.Events
}

func recorded(t *testing.T, name string) (ranks []*rank) {
	paths, _ := filepath.Glob("../../../test/testdata/ranks/" + name + "-?.gpuspan")
	for _, path := range paths {
		readers, err := recording.Open([]string{path})
		if err != nil {
			t.Fatal(err)
		}
		ranks = append(ranks, new(rank))
		if _, err := pipeline.ReplayRecordings(readers, correlate.Config{}, func() {}, ranks[len(ranks)-1]); err != nil {
			t.Fatal(err)
		}
	}
	if len(ranks) < 3 {
		t.Fatalf("%s has %d ranks", name, len(ranks))
	}
	return ranks
}

// wantSameSteps checks that b's steady steps, but for a few at the edges, are among a's, and that no two are the same.
func wantSameSteps(t *testing.T, a, b *rank, least int) {
	t.Helper()
	seen, shared := map[model.JobStep]bool{}, 0
	for _, key := range b.keys() {
		if !key.Known() || seen[key] {
			t.Fatalf("a step is %+v, among %+v", key, b.keys())
		}
		seen[key] = true
		if slices.Contains(a.keys(), key) {
			shared++
		}
	}
	if shared < least {
		t.Errorf("the ranks share %d of %d and %d steps, want %d", shared, len(a.steady), len(b.steady), least)
	}
}

func TestRealRanksAgreeOnTheirCollectivesAndSteps(t *testing.T) {
	for name, steps := range map[string]int{"healthy": 45, "slow-host": 45, "slow-kernel": 45, "two-groups": 45, "graphs": 200} {
		t.Run(name, func(t *testing.T) {
			ranks, takers := recorded(t, name), map[string]int{}
			for _, r := range ranks {
				wantSameSteps(t, ranks[0], r, steps)
				for _, e := range r.exchanges {
					if !e.Identified() {
						t.Fatalf("%v of %v has no identity", e.Collective, r.process)
					}
					takers[fmt.Sprint(e.Communicator, e.Collective, e.Bytes, e.Replay)]++
				}
			}
			want := map[bool]int{true: 2, false: 3}[name == "two-groups"]
			for identity, n := range takers {
				if n != want {
					t.Fatalf("%d ranks have %s, want %d", n, identity, want)
				}
			}
			if len(takers) < 150 || name == "graphs" && len(takers) != 251 {
				t.Errorf("there are %d collectives", len(takers))
			}
		})
	}
}

func peer(function string, s *eventtest.Stream, to int) {
	s.InNCCL(function, fmt.Sprintf(`{"NCCL communicator ID":7,"Message size [bytes]":8,"Peer rank":%d}`, to), nil)
}

func group(s *eventtest.Stream, calls func()) {
	s.InNCCL("ncclGroupStart", "", nil)
	calls()
	s.InNCCL("ncclGroupEnd", "", func() { s.LaunchNCCL(ms) })
}

func TestEachKernelGetsItsOwnCalls(t *testing.T) {
	r := replay(stream(0, func(s *eventtest.Stream) {
		s.InNCCL("ncclAllReduce", `{"NCCL communicator ID":9,"Message size [bytes]":8}`, nil) // of one rank, so it has no kernel
		s.Collective("ncclAllReduce", 1, 8, ms)
		group(s, func() {
			peer("ncclSend", s, 1)
			peer("ncclRecv", s, 1)
			peer("ncclSend", s, 1)
		})
		s.InNCCL("ncclBroadcast", `{"NCCL communicator ID":1,"Message size [bytes]":8}`, nil)
		s.Thread = 2
		s.LaunchNCCL(ms)
		s.Thread = 1
		s.InNCCL("ncclAllGather", `{"NCCL communicator ID":1,"Message size [bytes]":8}`, nil)
	}))
	want := []string{"0x1 all-reduce 1", "0x7 send 1", "0x7 receive 1", "0x7 send 2", "0x1 broadcast 2"}
	if !slices.Equal(r.names(), want) || r.exchanges[1].Name() != "group" {
		t.Errorf("got %q, want %q", r.names(), want)
	}
	world := r.process.Communicators[0]
	if world.Size != 4 || world.Entered.String() != "all-gather 3" || world.Finished.String() != "broadcast 2" {
		t.Errorf("the communicator is %+v", *world)
	}
}

func TestAfterAGapOnlyTheLibrarysCountGivesANumber(t *testing.T) {
	r := replay(stream(0, func(s *eventtest.Stream) {
		s.Collective("ncclAllReduce", 1, 8, ms)
		s.Emit(&event.Gap{})
		s.Collective("ncclAllReduce", 1, 8, ms)
		counted(s, 1, 9112)
	}))
	want := []string{"0x1 all-reduce 1", "0x1 all-reduce", "0x1 all-reduce 9,112"}
	if !slices.Equal(r.names(), want) {
		t.Errorf("got %q, want %q", r.names(), want)
	}
}

// counted makes an all-reduce that the capture library has numbered.
func counted(s *eventtest.Stream, communicator, number uint64) {
	s.PushWith(event.Push{Annotation: event.Annotation{
		Domain: "NCCL", Message: "ncclAllReduce", Payload: event.Payload{Type: event.PayloadUint, Bits: number},
		Fields: fmt.Sprintf(`{"NCCL communicator ID":%d,"Message size [bytes]":8}`, communicator),
	}})
	s.LaunchNCCL(ms)
	s.PopWith(event.Pop{Domain: "NCCL"})
}

// train makes 60 steps with two all-reduces each, of which the stream has only those that seen allows.
func train(communicator uint64, seen func(step uint64) bool) func(*eventtest.Stream) {
	return func(s *eventtest.Stream) {
		for step := range uint64(60) {
			if !seen(step) {
				s.Sleep(4 * ms)
				s.Emit(&event.Gap{})
				continue
			}
			s.Launch("forward", ms)
			counted(s, communicator, 6+2*step)
			s.Launch("backward", ms)
			counted(s, communicator, 7+2*step)
			s.Sync()
			s.Flush()
		}
	}
}

func TestARankThatStartsLateOrLosesEventsHasTheSameSteps(t *testing.T) {
	for _, communicators := range [][2]uint64{{1, 1}, {5, 6}} {
		whole := replay(stream(0, train(communicators[0], func(uint64) bool { return true })))
		wantSameSteps(t, whole, replay(stream(1, train(communicators[1], func(step uint64) bool { return step >= 23 }))), 30)
		wantSameSteps(t, whole, replay(stream(2, train(communicators[1], func(step uint64) bool { return step/7 != 4 }))), 42)
	}
}

func TestThePipelinesStagesHaveTheSameSteps(t *testing.T) {
	stage := func(number int) *rank {
		return replay(stream(number, func(s *eventtest.Stream) {
			for range 40 {
				s.Launch("forward", ms)
				if number > 0 {
					group(s, func() { peer("ncclRecv", s, number-1); peer("ncclSend", s, number-1) })
				}
				s.Launch("backward", ms)
				s.Collective("ncclAllReduce", uint64(20+number), 8, ms)
				if number < 3 {
					group(s, func() { peer("ncclSend", s, number+1); peer("ncclRecv", s, number+1) })
				}
				s.Sync()
				s.Flush()
			}
		}))
	}
	for number := 1; number < 4; number++ {
		wantSameSteps(t, stage(0), stage(number), 35)
	}
}

func TestOtherJobsHaveOtherSteps(t *testing.T) {
	a, b := recorded(t, "healthy")[0], recorded(t, "slow-host")[0]
	if slices.ContainsFunc(a.keys(), func(key model.JobStep) bool { return slices.Contains(b.keys(), key) }) {
		t.Error("two jobs share a step")
	}
}

func TestCommunicationIsExposedOnlyWhileNothingElseRuns(t *testing.T) {
	events := stream(0, func(s *eventtest.Stream) {
		for range 30 {
			s.Launch("forward", 2*ms)
			s.Collective("ncclAllReduce", 1, 8, 3*ms)
			s.Sync()
			s.Flush()
		}
	})
	for _, e := range events {
		if w, ok := e.(*event.Work); ok && w.Kernel.Name == "forward" {
			w.End += int64(ms)
		}
	}
	r := replay(events)
	for _, s := range r.steady {
		if s.Exposed != int64(2*ms) || s.Collectives.Time != int64(3*ms) {
			t.Fatalf("%d of %d ns are exposed", s.Exposed, s.Collectives.Time)
		}
	}
	shuffled := replay(eventtest.Shuffled(events, rand.New(rand.NewPCG(1, 2))))
	if len(r.steady) < 25 || !reflect.DeepEqual(r.keys(), shuffled.keys()) || !slices.Equal(r.names(), shuffled.names()) {
		t.Errorf("%d steps, which depend on the order of the records", len(r.steady))
	}
}

func FuzzPayloads(f *testing.F) {
	f.Add("ncclSend", `{"NCCL communicator ID":1,"Peer rank":-1}`)
	f.Add("ncclCommInitAll", `{"NCCL communicator ID":1,"No. of devices":99999999999999999999`)
	f.Add("ncclCommAbort", `{"NCCL communicator ID":1,"No. of ranks":18446744073709551615}`)
	f.Fuzz(func(t *testing.T, name, fields string) {
		r := replay(stream(0, func(s *eventtest.Stream) {
			s.PushWith(event.Push{Annotation: event.Annotation{Domain: "NCCL", Message: name, Fields: fields}})
			s.LaunchNCCL(ms)
			s.PopWith(event.Pop{Domain: "NCCL", Fields: fields})
			s.Collective("ncclAllReduce", 1, 8, ms)
		}))
		for _, c := range r.process.Communicators {
			if c.Size < 0 || c.Rank < 0 {
				t.Errorf("a communicator is %+v", *c)
			}
		}
	})
}
