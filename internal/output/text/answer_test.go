package text

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A timeline gives tables one process's stretches, one after another.
type timeline struct {
	tables  *stats.Tables
	process *model.Process
	now     int64
	counts  map[*model.Loop]uint64
}

func newTimeline(tables *stats.Tables, place job.Place) *timeline {
	p := &model.Process{Job: &job.Start{Program: "app"}, Place: place, Start: 1, Epoch: new(int64)}
	return &timeline{tables: tables, process: p, now: 1, counts: map[*model.Loop]uint64{}}
}

type idle = [model.Causes]int64

const ms = int64(time.Millisecond)

func (t *timeline) add(n int, loop *model.Loop, phase model.Phase, busy int64, idle idle) {
	for range n {
		s := &model.Stretch{Phase: phase, Loop: loop, Index: t.counts[loop], Start: t.now, From: t.now, Usage: model.Usage{Busy: busy, Idle: idle}}
		t.now += stats.Length(&s.Usage)
		s.End, s.To = t.now, t.now
		t.counts[loop]++
		t.tables.Stepped(t.process, s)
	}
}

func checkAnswer(t *testing.T, tables *stats.Tables, want ...string) {
	t.Helper()
	got := strings.Join(describeAnswer(new(analysis.AnswerOf(tables, 0)), false), "\n")
	if got != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

func TestTheAnswerLeavesOutTheWarmUp(t *testing.T) {
	var tables stats.Tables
	p, loop := newTimeline(&tables, job.Place{}), new(model.Loop)
	p.add(1, nil, model.NoStep, ms, idle{model.IdleHost: 99 * ms})
	p.add(2, loop, model.WarmUp, 50*ms, idle{model.IdleCompile: 950 * ms})
	p.add(98, loop, model.Steady, 33_500_000, idle{model.IdleLaunch: 5_880_000, model.IdleSync: 420_000, model.IdleHost: 900})
	checkAnswer(t, &tables, "100 steps of 39.8 ms (p99 39.8 ms): GPU busy 33.5 ms, idle 6.3 ms (launch 5.9 ms, sync 0.4 ms). Warm-up 2.10 s.")
}

func TestTheAnswerHasTheMedianOfUnevenStepsAndWhatCameBetweenThem(t *testing.T) {
	var tables stats.Tables
	p, train, eval := newTimeline(&tables, job.Place{}), new(model.Loop), &model.Loop{Number: 1, Range: "eval\x1b"}
	p.add(1, nil, model.NoStep, ms, idle{})
	for range 3 {
		p.add(9, train, model.Steady, 30*ms, idle{})
		p.add(1, train, model.Steady, 30*ms, idle{model.IdleHost: 100 * ms})
		p.add(10, eval, model.Steady, 10*ms, idle{})
	}
	checkAnswer(t, &tables, "30 steps of 40.0 ms on average (median 30.0 ms, p99 130 ms): GPU busy 30.0 ms, idle 10.0 ms (host 10.0 ms). Warm-up 1.00 ms.",
		`2 interruptions took 200 ms, the longest 100 ms. After the last step came 100 ms, with the GPU busy for 100 ms. Another loop: 30 steps of 10.0 ms ("eval\x1b").`)
}

func TestTheAnswerForManyRanksIsOfOneAndNamesTheExtremes(t *testing.T) {
	var tables stats.Tables
	for rank := range 64 {
		p, busy := newTimeline(&tables, job.Place{Ranked: true, Rank: rank}), 20*ms
		if rank == 5 {
			busy = 36 * ms
		}
		p.add(10, new(model.Loop), model.Steady, busy, idle{model.IdlePeer: 40*ms - busy})
	}
	checkAnswer(t, &tables, "Across 64 ranks, 10 steps of 40.0 ms (p99 40.0 ms): GPU busy 20.3 ms, idle 19.7 ms (peer 19.7 ms).",
		"They differ: the GPU is busy for 20.0 ms in rank 0 and 36.0 ms in rank 5.")
}

func TestWithoutALoopTheAnswerStillHasTheCauses(t *testing.T) {
	var tables stats.Tables
	checkAnswer(t, &tables)
	newTimeline(&tables, job.Place{}).add(3, nil, model.NoStep, ms, idle{model.IdleHost: 199 * ms, model.IdleCompile: 800 * ms, model.Untraced: 500 * ms})
	checkAnswer(t, &tables, "No steady steps were found. 4.50 s from the first GPU work to the last: "+
		"GPU busy 3.00 ms, idle 3.00 s (compile 2.40 s, host 0.60 s), untraced 1.50 s.")
}

func TestTheFiguresOfTheAnswerAddUpAsTheyAreShown(t *testing.T) {
	random, number := rand.New(rand.NewPCG(1, 6)), regexp.MustCompile(`[\d.]+`)
	for range 5000 {
		size := int64(math.Pow(10, 2+10*random.Float64()))
		s := analysis.Split{Busy: size/10 + random.Int64N(size), Idle: map[string]int64{}}
		for cause := range model.Untraced {
			s.Idle[cause.String()] = random.Int64N(size) >> random.IntN(12)
		}
		text := display.Duration(lengthOf(&s)) + ": " + describeSplit(&s)
		var shown []float64
		for _, digits := range number.FindAllString(text, -1) {
			value, _ := strconv.ParseFloat(digits, 64)
			shown = append(shown, value)
		}
		causes := 0.0
		for _, value := range shown[3:] {
			causes += value
		}
		if math.Abs(shown[0]-shown[1]-shown[2]) > 1e-6 || math.Abs(shown[2]-causes) > 1e-6 {
			t.Fatalf("%+v is shown as %s", s, text)
		}
	}
}
