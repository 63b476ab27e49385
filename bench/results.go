package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// results holds repeated measurements by name.
type results struct{ values map[string][]float64 }

func (r *results) add(name string, value float64) {
	if r.values == nil {
		r.values = map[string][]float64{}
	}
	r.values[name] = append(r.values[name], value)
}

func (r *results) report(title string) {
	fmt.Println(title)
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		report(name, r.values[name])
	}
}

// ratios divides each measurement in a by the one in b from the same round.
func ratios(a, b []float64) (r []float64) {
	for i := range a {
		r = append(r, a[i]/b[i])
	}
	return r
}

func report(name string, values []float64) {
	v := slices.Sorted(slices.Values(values))
	n := len(v)
	fmt.Printf("  %-60s %-9.5g quartiles %.5g to %.5g, n=%d", name, (v[n/2]+v[(n-1)/2])/2, v[n/4], v[n-1-n/4], n)
	k := outside(n)
	if k >= 0 {
		fmt.Printf("; 95%% interval of the median %.5g to %.5g", v[k], v[n-1-k])
	}
	fmt.Println()
}

// outside returns how many of n sorted values lie below the median's 95% interval, by the sign
// test, or -1 if they are too few to give one.
func outside(n int) int {
	k, p := 0, math.Pow(0.5, float64(n))
	for tail := p; tail <= 0.025 && k < n/2; tail += p {
		p, k = p*float64(n-k)/float64(k+1), k+1
	}
	return k - 1
}
