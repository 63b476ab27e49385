package diff

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Part is the time that a steady step spends on one thing, on average: a kernel, a cause of idle time, or a range
// on the host. Idle time is that of the slowest rank, and the others are averages over all ranks.
type Part struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	A       int64   `json:"a_ns"`
	B       int64   `json:"b_ns"`
	CallsA  float64 `json:"calls_a"` // 0 for idle time
	CallsB  float64 `json:"calls_b"`
	Changed bool    `json:"changed"` // by enough to matter, both to itself and to the step
}

// explain divides the steady steps of both runs into parts, with the largest change first.
func explain(t *timing) []Part {
	type sum struct{ time, calls [2]float64 }
	sums := map[[2]string]*sum{} // by kind and name
	add := func(kind, name string, side int, time int64, calls uint64, steps uint64) {
		if time == 0 {
			return
		}
		key, share := [2]string{kind, name}, [2]float64{1, t.factor}[side]/float64(steps)
		if sums[key] == nil {
			sums[key] = new(sum)
		}
		sums[key].time[side] += float64(time) * share
		sums[key].calls[side] += float64(calls) * share
	}
	for i, side := range t.sides {
		for key, v := range side.steady.Variants() {
			add(Kernel, key.Name, i, v.Sum, v.Count, side.steady.Steps)
		}
		loop := side.loops[max(slices.IndexFunc(side.loops, func(l *stats.Loop) bool { return l.Process == t.paces[i].process.Process }), 0)]
		for cause := range model.Untraced {
			add(Idle, cause.String(), i, loop.Usage.Idle[cause], 0, loop.Steady.Count)
		}
	}
	for name, pair := range pairRanges([2]*stats.Tables{&t.sides[0].steady.Tables, &t.sides[1].steady.Tables}) {
		for i, side := range t.sides {
			whole, partial := &pair[i].whole.Host, &pair[i].partial.Host
			add(Range, name, i, whole.Sum+partial.Sum, whole.Count+partial.Count, side.steady.Steps)
		}
	}
	step, parts := mean(&t.paces[0].kept)*t.calls, []Part{}
	for key, s := range sums {
		p := Part{Kind: key[0], Name: key[1], A: int64(s.time[0]), B: int64(s.time[1]), CallsA: s.calls[0], CallsB: s.calls[1]}
		share := hostShare
		if p.Kind == Kernel {
			share = gpuShare
		}
		p.Changed = float64(abs(p.B-p.A)) > max(share*s.time[0], minImpact/2*step)
		parts = append(parts, p)
	}
	slices.SortFunc(parts, func(a, b Part) int {
		return cmp.Or(cmp.Compare(abs(b.B-b.A), abs(a.B-a.A)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return parts
}
