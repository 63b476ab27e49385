package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A pace is how one process gets through its main loop or, without GPU work, a series of ranges.
type pace struct {
	*part
	pattern string              // of the range of each turn, if there is one
	own     *stats.Distribution // the turns' durations, without the time spent on other processes
	turns   *histogram
	isLoop  bool
}

const slowRankTitle = "A slow rank: the others wait for it"

// findSlowRank looks for a process whose usual step is a fifth slower than that of its peers.
func findSlowRank(q *inquiry) {
	alike := map[string][]pace{}
	for _, p := range q.parts {
		for _, next := range p.paces() {
			if next.own.Count >= minRepeats {
				alike[next.pattern] = append(alike[next.pattern], next)
			}
		}
	}
	for _, pattern := range slices.Sorted(maps.Keys(alike)) {
		findSlowestOf(q, alike[pattern])
	}
	if len(q.findings) > 0 {
		found := q.findings[0]
		q.slowRank = &found
	}
}

func (p *part) paces() (paces []pace) {
	if p.main != nil {
		l := p.loops[p.main.Number]
		return []pace{{p, p.main.Range, &l.own, &l.steps, true}}
	}
	for _, s := range p.series {
		paces = append(paces, pace{p, s.pattern, &s.own, &s.turns, false})
	}
	return paces
}

// findSlowestOf compares the paces of several processes at the same thing.
func findSlowestOf(q *inquiry, alike []pace) {
	byMedian := func(a, b pace) int { return cmp.Compare(a.own.Median(), b.own.Median()) }
	slowest := slices.MaxFunc(alike, byMedian)
	others := slices.DeleteFunc(alike, func(other pace) bool { return !arePeers(other, slowest) })
	if len(others) == 0 {
		return
	}
	slices.SortStableFunc(others, byMedian)
	peer := others[len(others)/2]
	own, usual := slowest.own.Median(), peer.own.Median()
	stake := (own - usual) * int64(slowest.own.Count)
	// Three quarters of its steps must be slower, so that its own spread does not explain the difference.
	if own <= usual+usual/5 || slowest.own.Quantile(0.25) <= usual || !reaches(stake, 0.1, slowest.whole) {
		return
	}
	turn, steps := "a step", uint64(0)
	if slowest.pattern != "" {
		turn = quoted(slowest.pattern)
	}
	if slowest.isLoop {
		steps = slowest.own.Count
	}
	f := Finding{
		Kind:  "slow-rank",
		Title: slowRankTitle,
		Stake: stake,
		Evidence: fmt.Sprintf("In %s, %s takes %s without waiting for others, against %s in %s.", display.Printable(slowest.String()), turn,
			display.Duration(own), display.Duration(usual), display.Counted(uint64(len(others)), "other")),
	}
	explainSlowRank(q, &f, slowest, peer, own-usual)
	q.found(f, placeOf(slowest.watched, &slowest.turns.usual().longest, slowest.isLoop, model.IdleHost), steps)
}

// computing returns the time for which a usual turn keeps the GPU busy with more than collectives.
func (p pace) computing() int64 {
	usual := p.turns.usual()
	return usual.mean(usual.Busy - usual.Exposed)
}

// arePeers reports whether a and b are different ranks or, if a has no rank, two processes of one program in one run.
// One executable may run many scripts, so without a range to go by, their steps must launch as much.
func arePeers(a, b pace) bool {
	switch {
	case a.isLoop != b.isLoop:
		return false
	case a.Place.Ranked:
		return b.Place.Ranked && a.Place.Rank != b.Place.Rank
	}
	return a.watched != b.watched && a.Job == b.Job && a.Executable == b.Executable && (a.pattern != "" || a.main.Launches == b.main.Launches)
}
