// Package interval measures the time covered by intervals that may overlap.
package interval

import (
	"cmp"
	"slices"
)

// An Interval runs from Start up to End.
type Interval struct{ Start, End int64 }

// Merge sorts s and joins its overlapping intervals, in place. It also returns the time covered.
func Merge(s []Interval) (merged []Interval, covered int64) {
	for i := 1; i < len(s); i++ {
		if s[i].Start < s[i-1].Start {
			slices.SortFunc(s, func(a, b Interval) int { return cmp.Compare(a.Start, b.Start) })
			break
		}
	}
	merged = s[:0]
	for _, next := range s {
		n := len(merged)
		if n == 0 || next.Start > merged[n-1].End {
			merged = append(merged, next)
			covered += next.End - next.Start
		} else if next.End > merged[n-1].End {
			last := &merged[n-1]
			covered += next.End - last.End
			last.End = next.End
		}
	}
	return merged, covered
}
