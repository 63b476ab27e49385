// Package diff says whether one run is slower than another, and why. docs/diff.md has the rules.
//
// Each run is replayed into a [Side], whose memory does not grow with the run's length. [Compare] judges
// the runs' steps if they have any, and otherwise their ranges and kernels.
package diff

import (
	"cmp"
	"math"
	"slices"
)

// The verdicts of a [Change]. The first three are also those of a [Result].
const (
	Slower      = "slower"
	Faster      = "faster"
	Same        = "same"
	Added       = "added"
	Removed     = "removed"
	TooFewCalls = "too few calls"
	Incomplete  = "incomplete"
)

// The kinds of [Change]. Kernel, Range and Idle are the kinds of [Part].
const (
	Step           = "step"       // the mean of the steady steps
	StepTail       = "step tail"  // a high percentile of them
	Throughput     = "throughput" // their mean, with each step's share of recompilations and interruptions
	Recompilation  = "recompilation"
	Kernel         = "kernel" // or a copy
	Total          = "total"
	Range          = "range"
	RangeOnGPU     = "range on GPU"
	RangeTail      = "range tail"
	RangeTailOnGPU = "range tail on GPU"
	Idle           = "idle"
)

// A Result is what changed between two runs, under the keys that `gpuspan diff --json` prints.
type Result struct {
	Verdict  string         `json:"verdict"`
	Fails    bool           `json:"fails"`
	Steps    *Steps         `json:"steps"`    // nil if no steps were compared
	PerStep  []Part         `json:"per_step"` // the largest change first; empty unless both runs have the same loop
	Changes  []Change       `json:"changes"`  // the most at stake first
	Warnings []string       `json:"warnings"`
	Memory   []MemoryChange `json:"memory,omitempty"` // from [CompareMemory]
	// Lines has the largest change first. It is nil unless both runs have stacks.
	Lines []LineChange `json:"lines,omitzero"`

	// Unrelated says why the runs seem to be of different programs. It is empty if they do not.
	Unrelated string `json:"-"`
}

// A Change is about the steps, or about one kernel or range over the whole run.
type Change struct {
	Kind       string  `json:"kind"`
	Name       string  `json:"name"`
	Percentile float64 `json:"percentile,omitempty"` // of a tail
	Verdict    string  `json:"verdict"`
	CountA     uint64  `json:"count_a"`
	CountB     uint64  `json:"count_b"`
	A          int64   `json:"a_ns"` // a usual call's time, or the figure that Kind names
	B          int64   `json:"b_ns"`
	Percent    float64 `json:"percent"`
	Spread     float64 `json:"spread_percent"` // within which it is the same
	Stake      int64   `json:"stake_ns"`       // what the change of time, and of calls, adds to B
	Decides    bool    `json:"decides"`        // its verdict counts for the result's; the others only explain
	Fails      bool    `json:"fails"`

	paired uint64 // calls that were compared
}

// Compare says what changed from a to b, whose runs must have been set. A change that decides fails if it
// is slower by more than failAbove percent.
func Compare(a, b *Side, failAbove float64) *Result {
	a.finish()
	b.finish()
	d := &Result{Verdict: Same, PerStep: []Part{}, Changes: []Change{}, Warnings: []string{}, Unrelated: whyUnrelated(a, b)}
	whole := d.compareRanges(a, b, d.compareKernels(a, b))
	d.compareRangeTails(a, b, whole)
	paces := chooseTiming(a, b)
	if paces == nil {
		d.compareWithoutSteps(a, b, whole)
	} else {
		d.leaveToSteps(a, b)
		d.compareSteps(paces, failAbove)
	}
	d.compareLines(a, b, paces)
	for i := range d.Changes {
		c := &d.Changes[i]
		c.Fails = c.Decides && c.Verdict == Slower && c.Percent > failAbove
		d.Fails = d.Fails || c.Fails
	}
	slices.SortFunc(d.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(abs(b.Stake), abs(a.Stake)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	decisive := d.Decisive()
	if decisive != nil {
		d.Verdict = decisive.Verdict
	}
	return d
}

// Decisive returns the change that gives the result its verdict, or nil if nothing that decides has changed.
// One that fails comes before one that is slower, and that before one that is faster.
func (d *Result) Decisive() (decisive *Change) {
	rank := func(c *Change) int {
		order := 1 + slices.Index([]string{StepTail, Step, Throughput}, c.Kind)
		switch {
		case c.Fails:
			return 20 + order
		case c.Verdict == Slower:
			return 10 + order
		}
		return order
	}
	for i := range d.Changes {
		c := &d.Changes[i]
		if c.Decides && (c.Verdict == Slower || c.Verdict == Faster) && (decisive == nil || rank(c) > rank(decisive)) {
			decisive = c
		}
	}
	return decisive
}

// Find returns the first change of a kind, or nil.
func (d *Result) Find(kind string) *Change {
	i := slices.IndexFunc(d.Changes, func(c Change) bool { return c.Kind == kind })
	if i < 0 {
		return nil
	}
	return &d.Changes[i]
}

// percent returns part as a percentage of whole, to one decimal place.
func percent(part, whole float64) float64 {
	return math.Round(1000*part/max(whole, 1)) / 10
}

func abs(n int64) int64 { return max(n, -n) }
