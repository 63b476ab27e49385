package analysis

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/internal/model"
)

func TestTheSlowTurnsOfAHistogramAreCountedExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s histogram
	var durations []int64
	for range 10_000 {
		d := int64(ms) + random.Int64N(int64(100*µs))
		if random.IntN(50) == 0 {
			d *= 1 + random.Int64N(30)
		}
		durations = append(durations, d)
		s.add(d, &model.Usage{Busy: d / 2}, func(t *turn) { t.end = d })
	}
	_, slow := s.split()
	var want sum
	for _, d := range durations {
		if d >= slow[0].floor {
			want.add(&sum{count: 1, time: d, Usage: model.Usage{Busy: d / 2}})
		}
	}
	if sumOf(slow) != want || want.count < 100 {
		t.Errorf("got %+v, want %+v", sumOf(slow), want)
	}
	slices.Sort(durations)
	for i := range s.slowest {
		if s.slowest[i].duration() != durations[len(durations)-1-i] {
			t.Errorf("number %d of the slowest took %d", i, s.slowest[i].duration())
		}
	}
}
