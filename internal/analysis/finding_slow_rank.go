package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
)

// findSlowRank looks for a process whose usual step is a fifth slower than that of its peers.
func findSlowRank(q *inquiry) {
	rest := slices.DeleteFunc(slices.Clone(q.loops), func(s *series) bool { return s.usual.Count < 3 })
	for len(rest) > 0 {
		n := 1
		for n < len(rest) && rest[n].pattern == rest[0].pattern {
			n++
		}
		findSlowestOf(q, rest[:n])
		rest = rest[n:]
	}
}

// findSlowestOf compares the series of one pattern in several processes.
func findSlowestOf(q *inquiry, alike []*series) {
	slowest := slices.MaxFunc(alike, func(a, b *series) int { return cmp.Compare(a.usual.Median(), b.usual.Median()) })
	var others []int64
	for _, s := range alike {
		if arePeers(s.process, slowest.process) {
			others = append(others, s.usual.Median())
		}
	}
	if len(others) == 0 {
		return
	}
	slices.Sort(others)
	own, usual := slowest.usual.Median(), others[len(others)/2]
	// Three quarters of its steps must be slower, so that its own spread does not explain the difference.
	if own <= usual+usual/5 || slowest.usual.Quantile(0.25) <= usual {
		return
	}
	q.found(Finding{
		Kind:  "slow-rank",
		Title: "A slow rank: the others wait for it",
		Stake: (own - usual) * int64(slowest.count),
		Evidence: fmt.Sprintf("In %s, %s takes %s without its waits and collectives, against %s in %s. It ran %s.", slowest.process, quoted(slowest.pattern),
			display.Duration(own), display.Duration(usual), display.Counted(uint64(len(others)), "other"), display.Counted(slowest.count, "time")),
		Advice: "Compare its share of the data, its CPU and its GPU's clocks with the others'.",
	}, 0.1, q.working)
}

// arePeers reports whether a and b are different ranks or, if a has no rank, two processes of one program in one run.
func arePeers(a, b *process) bool {
	if a.Place.Ranked {
		return b.Place.Ranked && a.Place.Rank != b.Place.Rank
	}
	return a != b && a.Job == b.Job && a.Executable == b.Executable
}
