package analysis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
)

// A Finding is something that looks wrong.
type Finding struct {
	Kind     string `json:"kind"`
	Title    string `json:"title"`
	Stake    int64  `json:"stake_ns"` // an estimate of the time that mending it could save
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
}

// rules has one function for each kind of finding. A rule may look at the findings of those before it.
var rules = []func(*inquiry){
	findLaunchBound,
	findSyncInLoop,
	findPageableCopies,
	findRecompilation,
	findOutlierStep,
	findSlowRank,
}

const minStake = int64(time.Millisecond)

// An inquiry is what the rules look at. Of each kind, it keeps the finding with the most at stake.
type inquiry struct {
	*Analysis
	gpus     []*device
	loops    []*series // by pattern, and then by rank
	start    int64     // of the earliest run
	working  int64     // the working time of the busiest device or, without one, of the longest series
	findings map[string]Finding
}

func (a *Analysis) findings(start int64, gpus []*device) []Finding {
	q := &inquiry{Analysis: a, gpus: gpus, start: start, findings: map[string]Finding{}}
	q.loops = slices.SortedFunc(maps.Values(a.series), func(a, b *series) int {
		return cmp.Or(cmp.Compare(a.pattern, b.pattern), cmp.Compare(a.process.Place.Rank, b.process.Place.Rank), cmp.Compare(a.process.PID, b.process.PID))
	})
	for _, gpu := range gpus {
		q.working = max(q.working, gpu.working)
	}
	if len(gpus) == 0 {
		for _, s := range q.loops {
			q.working = max(q.working, s.usual.Sum)
		}
	}
	for _, rule := range rules {
		rule(q)
	}
	return slices.SortedFunc(maps.Values(q.findings), func(a, b Finding) int { return cmp.Or(cmp.Compare(b.Stake, a.Stake), cmp.Compare(a.Kind, b.Kind)) })
}

// found keeps f if its stake is at least the given share of the whole.
func (q *inquiry) found(f Finding, share float64, whole int64) {
	if f.Stake >= minStake && float64(f.Stake) >= share*float64(whole) && f.Stake > q.findings[f.Kind].Stake {
		q.findings[f.Kind] = f
	}
}

func mean(t tally) string { return display.Duration(t.time / int64(max(t.count, 1))) }

func quoted(name string) string { return `"` + display.Label(name) + `"` }

// costliest returns the key with the highest cost, and of several the first in order.
func costliest[V any](m map[string]V, cost func(V) int64) (key string) {
	var most int64
	for _, k := range slices.Sorted(maps.Keys(m)) {
		c := cost(m[k])
		if c > most {
			key, most = k, c
		}
	}
	return key
}
