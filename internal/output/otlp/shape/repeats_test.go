package shape

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRepeatsAreFoundAsBuilt(t *testing.T) {
	var f repeatFinder
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		f.reset()
		var want []repeat
		for stage := range 1 + random.IntN(3) {
			f.add(fmt.Sprint("before", stage))
			r := repeat{len(f.sequence), 8 + random.IntN(30), 3 + random.IntN(10)}
			// A block has one name of its own, and shares the others with itself and with other blocks.
			block := []string{fmt.Sprint("own", stage)}
			for len(block) < r.period {
				block = append(block, fmt.Sprint("k", random.IntN(6)))
			}
			for _, name := range slices.Repeat(block, r.turns) {
				f.add(name)
			}
			want = append(want, r)
		}
		got := f.find()
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestALongBlockMayDifferInAName(t *testing.T) {
	var f repeatFinder
	f.reset()
	for i := range 4 * 20 {
		name := fmt.Sprint("k", i%20)
		if i%20 == 10 {
			name = fmt.Sprint("fused", i)
		}
		f.add(name)
	}
	got := f.find()
	if !slices.Equal(got, []repeat{{0, 20, 4}}) {
		t.Errorf("got %v", got)
	}
}

func TestNoRepeatIsFoundInNamesThatDiffer(t *testing.T) {
	var f repeatFinder
	f.reset()
	for i := range 1000 {
		f.add(fmt.Sprint("k", i))
	}
	got := f.find()
	if len(got) > 0 {
		t.Errorf("got %v", got)
	}
}
