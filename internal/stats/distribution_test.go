package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var halves [2]Distribution
		values := make([]int64, 1+random.IntN(500))
		for i := range values {
			values[i] = random.Int64N(1 << (1 + random.IntN(1+int(seed)/2)))
			halves[i%2].Add(values[i])
		}
		halves[0].Merge(&halves[1])
		slices.Sort(values)
		for _, q := range []float64{0.25, 0.5, 0.9, 0.99, 1} {
			want := values[int(math.Ceil(q*float64(len(values))))-1]
			got := halves[0].Quantile(q)
			if math.Abs(float64(got-want)) > 0.008*float64(want) {
				t.Fatalf("seed %d: quantile %v is %d, want %d", seed, q, got, want)
			}
		}
	}
}
