package model

import (
	"math/rand"
	"slices"
	"testing"
)

func TestATrackIsExactOrErrsOutwards(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	const apart, changes = 1000, 3000
	for _, limit := range []int{8, 100, 2 * changes} {
		var track Track
		amounts := make([]int64, changes)
		for i := range amounts {
			amounts[i] = random.Int63n(1 << 30)
			track.Add(int64(i)*apart, amounts[i], limit)
		}
		if len(track.Levels) > limit {
			t.Errorf("%d levels, with a limit of %d", len(track.Levels), limit)
		}
		for range 500 {
			from := random.Intn(changes - 1)
			part := amounts[from : from+1+random.Intn(min(50, changes-from))]
			low, peak := track.Between(int64(from)*apart+1, int64(from+len(part))*apart)
			exact := low == slices.Min(part) && peak == slices.Max(part)
			if low > slices.Min(part) || peak < slices.Max(part) || limit > changes && !exact {
				t.Fatalf("limit %d: got %d to %d for %v", limit, low, peak, part)
			}
		}
		var drawn []int64
		for _, amount := range track.Points {
			drawn = append(drawn, amount)
		}
		if slices.Max(drawn) != slices.Max(amounts) || drawn[len(drawn)-1] != amounts[changes-1] {
			t.Errorf("limit %d: the drawing lacks the peak or the end", limit)
		}
	}
}
