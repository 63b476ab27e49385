package interval

import (
	"math/rand/v2"
	"testing"
)

func TestUnionCountsEachInstantOnce(t *testing.T) {
	const n = 5 * maxKept
	random, covered := rand.New(rand.NewPCG(1, 1)), make([]bool, 10*n+200)
	var u Union
	var want int64
	for i := range int64(n) {
		start := 10*i + random.Int64N(100)
		next := Interval{start, start + random.Int64N(12)}
		u.Add(next)
		for at := next.Start; at < next.End; at++ {
			if !covered[at] {
				covered[at] = true
				want++
			}
		}
		if i < 2*maxKept && random.IntN(50) == 0 && u.Covered() != want {
			t.Fatalf("after %d intervals got %d, want %d", i+1, u.Covered(), want)
		}
	}
	got := u.Covered()
	if got != want || len(u.recent) > 3*maxKept {
		t.Errorf("got %d from %d intervals, want %d", got, len(u.recent), want)
	}
}

func TestUnionCountsWorkThatComesLongAfterLaterWork(t *testing.T) {
	const n = 300_000
	var u Union
	for i := range int64(n) {
		u.Add(Interval{20_000 * i, 20_000*i + 5000})
	}
	for i := range int64(n) {
		u.Add(Interval{20_000*i + 4000, 20_000*i + 8000})
	}
	got := u.Covered()
	if got != 8000*n {
		t.Errorf("got %d, want %d", got, int64(8000*n))
	}
	u.Add(Interval{0, 20_000 * n})
	got = u.Covered()
	if got != 20_000*n {
		t.Errorf("with one that covers all, got %d", got)
	}
}

func TestUnionStaysWithinItsBytes(t *testing.T) {
	const n, period = 600_000, 1 << 40
	var u Union
	for i := range int64(n) {
		u.Add(Interval{period * i, period*i + period/2})
	}
	got := u.Covered()
	if got != n*period/2 || u.packed > maxPacked || u.floor == 0 {
		t.Errorf("got %d, in %d bytes from %d on", got, u.packed, u.floor)
	}
}
