package shape

import (
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A rankAgent shapes the steps of one rank.
type rankAgent struct {
	*Shaper
	process *model.Process
	loop    *model.Loop
}

func newRankAgent(rank, size int, usual time.Duration) rankAgent {
	return rankAgent{New(0, 0), &model.Process{Place: job.Place{Ranked: true, Rank: rank, Size: size}}, &model.Loop{Usual: int64(usual)}}
}

// step shapes a step that has ranges of so many different names, and in which the rank's own work took the given time.
func (a rankAgent) step(number uint64, ranges int, duration, own time.Duration) *Node {
	start := int64(number) * a.loop.Usual
	key := model.SpanID(1).Derive(number)
	step := &model.Stretch{Phase: model.Steady, Loop: a.loop, Start: start, End: start + int64(duration), Job: model.JobStep{Job: 1, Key: key, Number: number}}
	step.Busy, step.Exposed = int64(duration), int64(duration-own)
	root := &model.Range{Kind: model.StepRoot, ID: key, Start: step.Start, End: step.End}
	for i := range ranges {
		r := &model.Range{ID: key.Derive(uint64(i)), Start: start + int64(i), End: start + int64(i) + 1}
		r.Name = string(rune('一' + i))
		root.Ranges = append(root.Ranges, r)
	}
	n, _ := a.Shape(&model.Trace{Process: a.process, Root: root, Step: step, SampleKey: uint64(key)})
	return n
}

func TestAJobsStepFitsTheLimitWhateverItsRanksDo(t *testing.T) {
	for _, size := range []int{2, 39, 40, 1024, 1999} {
		total, detailed := 0, 0
		for rank := range size {
			n := newRankAgent(rank, size, time.Second).step(7, min(1200, 20_000/size+130), time.Second, time.Second)
			if n.Apart {
				n.Children = nil
			}
			n.Walk(func(*Node) { total++ })
			detailed += len(n.Children)
		}
		if total > model.DefaultMaxTraceSpans || size < 40 && detailed != size || size <= 1024 && detailed < min(size, 8) {
			t.Errorf("%d ranks make %d spans, and %d of them have detail", size, total, detailed)
		}
	}
}

func TestARankThatBecomesSlowHasItsDetailEvenOutOfTurn(t *testing.T) {
	const ms = time.Millisecond
	slow, waiting := newRankAgent(317, 1024, 100*ms), newRankAgent(5, 1024, 100*ms)
	for number := range uint64(24) {
		duration, own := 100*ms, 80*ms
		if number >= 20 {
			duration, own = 140*ms, 120*ms
		}
		n := slow.step(number, 200, duration, own)
		if number >= 20 && len(n.Children) == 0 || number > 0 && number < 20 && n.Apart || waiting.step(number, 200, duration, 20*ms).Apart {
			t.Errorf("in step %d, the slow rank has %d children, apart: %t", number, len(n.Children), n.Apart)
		}
	}
}

func TestARankThatDoesNotWaitHasDetailEveryMinute(t *testing.T) {
	a, detailed := newRankAgent(317, 4096, 10*time.Second), 0
	for number := range uint64(60) {
		detailed += len(a.step(number, 200, 10*time.Second, 9*time.Second).Children)
	}
	if detailed != 10 {
		t.Errorf("%d steps in ten minutes have detail", detailed)
	}
}

func TestRanksKeepTheSameStepsWhateverEachHasSeen(t *testing.T) {
	const usual, steps = 3 * time.Millisecond, 8000
	kept := func(rank, ranges int, missed func(uint64) bool) (numbers []uint64) {
		a := newRankAgent(rank, 4, usual)
		for number := range uint64(steps) {
			jitter := time.Duration(model.Scramble(number+uint64(rank)<<32) % uint64(usual/10))
			if !missed(number) && a.step(number, ranges, usual+jitter, usual/2) != nil && number >= 5010 {
				numbers = append(numbers, number)
			}
		}
		return numbers
	}
	whole := kept(0, 40, func(uint64) bool { return false })
	late := kept(1, 2, func(number uint64) bool { return number < 5000 })
	lossy := kept(2, 10, func(number uint64) bool { return number/1000 == 3 })
	if len(whole) < 100 || len(whole) > 300 || !slices.Equal(whole, late) || !slices.Equal(whole, lossy) {
		t.Errorf("the ranks keep %d, %d and %d steps", len(whole), len(late), len(lossy))
	}
}
