package main

import "testing"

func TestIntervalOfTheMedianFollowsTheSignTest(t *testing.T) {
	for n, want := range map[int]int{5: -1, 6: 0, 15: 3, 30: 9} {
		got := outside(n)
		if got != want {
			t.Errorf("of %d values %d lie below it, want %d", n, got, want)
		}
	}
}
