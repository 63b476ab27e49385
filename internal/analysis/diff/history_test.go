package diff

import (
	"math"
	"math/rand/v2"
	"testing"
)

// A noise gives the time of each step of a made-up run of n steps, as a multiple of the usual time.
type noise func(r *rand.Rand, n int) func(i int) float64

func jitter(r *rand.Rand, share float64) float64 { return math.Exp(share * r.NormFloat64()) }

var noises = map[string]noise{
	"steady": func(r *rand.Rand, _ int) func(int) float64 { return func(int) float64 { return jitter(r, 0.02) } },
	"one hiccup": func(r *rand.Rand, n int) func(int) float64 {
		at, size := r.IntN(2*n), 2+100*r.Float64()
		return func(i int) float64 { return jitter(r, 0.02) * slowIf(i == at, size) }
	},
	"one burst": func(r *rand.Rand, n int) func(int) float64 {
		at := r.IntN(2 * n)
		return func(i int) float64 { return jitter(r, 0.02) * slowIf(i >= at && i <= at+n/20, 3) }
	},
	"alternating": func(r *rand.Rand, _ int) func(int) float64 {
		return func(i int) float64 { return jitter(r, 0.03) * slowIf(i%2 == 0, 2.3) }
	},
	"checkpoints": func(r *rand.Rand, _ int) func(int) float64 {
		return func(i int) float64 { return jitter(r, 0.02) * slowIf(i%50 == 49, 30) }
	},
	"varying shapes": func(r *rand.Rand, _ int) func(int) float64 { return func(int) float64 { return jitter(r, 0.3) } },
	"random stalls": func(r *rand.Rand, _ int) func(int) float64 {
		return func(int) float64 { return jitter(r, 0.02) * slowIf(r.IntN(30) == 0, 1+5*r.ExpFloat64()) }
	},
}

func slowIf(condition bool, factor float64) float64 {
	if condition {
		return factor
	}
	return 1
}

// failures returns how many of that many pairs of runs fail a check of 10%. The steps of B are also multiplied by change.
func failures(pairs int, kind noise, stepsA, stepsB int, change func(i int) float64) (failed int) {
	r := rand.New(rand.NewPCG(uint64(stepsA), uint64(stepsB)))
	for range pairs {
		var a, b history
		inA, inB := kind(r, stepsA), kind(r, stepsB)
		for i := range stepsA {
			a.add(int64(1e7 * inA(i)))
		}
		for i := range stepsB {
			b.add(int64(1e7 * inB(i) * change(i)))
		}
		step, tail := compareMeans(a.sample(), b.sample()), compareTails(a.sample(), b.sample(), hostNoise)
		if step.Verdict == Slower && step.Percent > 10 || tail.Verdict == Slower && tail.Percent > 10 {
			failed++
		}
	}
	return failed
}

func TestRerunsPass(t *testing.T) {
	const pairs = 200
	// Where every step's time is drawn at random, a few pairs really do differ.
	allowed := map[string]int{"varying shapes": pairs * 2 / 100, "random stalls": pairs * 2 / 100}
	for name, kind := range noises {
		total := 0
		for _, steps := range [][2]int{{3, 3}, {5, 5}, {10, 10}, {30, 30}, {100, 100}, {1000, 1000}, {10, 100}, {30, 1000}, {100, 150}, {1000, 30}} {
			failed := failures(pairs, kind, steps[0], steps[1], func(int) float64 { return 1 })
			total += failed
			if failed > allowed[name] {
				t.Errorf("%s, %v steps: %d of %d reruns fail", name, steps, failed, pairs)
			}
		}
		t.Logf("%s: %d of %d reruns fail", name, total, 10*pairs)
	}
}

func TestSlowerMeansAndRecurringTailsFail(t *testing.T) {
	const pairs = 100
	every := func(n int, factor float64) func(int) float64 {
		return func(i int) float64 { return slowIf(i%n == n-1, factor) }
	}
	for _, c := range []struct {
		noise         string
		steps, every  int
		factor, least float64
	}{
		{"steady", 5, 1, 1.2, 1}, {"steady", 30, 1, 1.13, 1}, {"one hiccup", 30, 1, 1.13, 1}, {"one burst", 300, 1, 1.13, 1},
		{"alternating", 60, 1, 1.13, 1}, {"varying shapes", 300, 1, 1.2, 0.95}, {"random stalls", 1000, 1, 1.25, 0.9},
		{"steady", 15, 5, 10, 1}, {"steady", 1000, 5, 10, 1}, {"one hiccup", 30, 5, 10, 1}, {"varying shapes", 30, 5, 10, 0.95},
		{"steady", 100, 20, 2, 1}, {"steady", 1000, 50, 3, 1}, {"steady", 2000, 200, 20, 1},
	} {
		failed := failures(pairs, noises[c.noise], c.steps, c.steps, every(c.every, c.factor))
		t.Logf("%+v: %d of %d fail", c, failed, pairs)
		if float64(failed) < c.least*pairs {
			t.Errorf("%+v: too few fail", c)
		}
	}
}

func TestAHistoryStaysSmallAndLosesNothing(t *testing.T) {
	var h history
	for i := range 100_000 {
		h.add(int64(1000 + i%10))
	}
	s := h.sample()
	if len(h.batches) > maxBatches || s.all.Count != 100_000 || s.kept.Sum != 100_450_000 {
		t.Errorf("%d batches hold %+v", len(h.batches), s.all.Tally)
	}
}

func TestChanceIsFishersExactTest(t *testing.T) {
	// Of the 70 ways to pick four of eight, 17 have at least three of B's four.
	p := chance(1, 4, 3, 4)
	if math.Abs(p-17.0/70) > 1e-9 {
		t.Errorf("got %v", p)
	}
}
