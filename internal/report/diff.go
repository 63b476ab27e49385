package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
)

// What two runs of the same code may differ by, however steady each is in itself.
const (
	gpuNoise, gpuShare   = float64(500 * time.Nanosecond), 0.02
	hostNoise, hostShare = float64(20 * time.Microsecond), 0.05
	// A host range needs this many calls for its spread to be known. GPU work with fewer is given loneShare.
	minCalls  = 5
	loneShare = 0.05
	// A change that is less than this share of the run fails no check.
	minImpact = 0.01
)

// The verdicts of a [Change].
const (
	slower, faster, same = "slower", "faster", "same"
	added, removed       = "added", "removed"
	unknown              = "too few calls"
	incomplete           = "incomplete"
)

// A Diff is what changed between two runs. Its JSON is what `gpuspan diff --json` prints.
type Diff struct {
	Changes  []Change `json:"changes"` // the most at stake first
	Warnings []string `json:"warnings"`
}

// A Change is about one kernel, one range's time on the host or on the GPU, or the total.
type Change struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Verdict string  `json:"verdict"`
	CountA  uint64  `json:"count_a"`
	CountB  uint64  `json:"count_b"`
	A       int64   `json:"a_ns"` // a usual call's time
	B       int64   `json:"b_ns"`
	Percent float64 `json:"percent"`
	Spread  float64 `json:"spread_percent"` // within which it is the same
	Stake   int64   `json:"stake_ns"`       // what the change of time, and of calls, adds to B
	Fails   bool    `json:"fails"`

	paired uint64 // calls that were compared
	whole  int64  // the time that it is part of
}

// A comparison gathers pairs of like calls.
type comparison struct {
	countA, countB, paired uint64
	usualA, usualB         float64  // each side's calls at their medians
	a, b, noise            float64  // B's paired calls, at either side's medians
	lone                   [2]tally // calls whose shape only one side has
	spreadKnown            bool
}

func (c *comparison) add(a, b *distribution, floor, share float64) {
	medianA, medianB, n := float64(a.median()), float64(b.median()), float64(b.count)
	c.countA, c.countB = c.countA+a.count, c.countB+b.count
	c.usualA, c.usualB = c.usualA+medianA*float64(a.count), c.usualB+medianB*n
	if a.count == 0 || b.count == 0 {
		c.lone[0].add(tally{count: a.count, time: int64(medianA) * int64(a.count)})
		c.lone[1].add(tally{count: b.count, time: int64(medianB) * int64(b.count)})
		return
	}
	if min(a.count, b.count) >= minCalls {
		c.spreadKnown = true
	} else {
		share = max(share, loneShare)
	}
	c.paired, c.a, c.b = c.paired+b.count, c.a+medianA*n, c.b+medianB*n
	c.noise += n * max(floor, share*medianA, spread(a)+spread(b))
}

// spread is half the distance between the quartiles, and twice the median's standard error.
func spread(d *distribution) float64 {
	return float64(d.quantile(0.75)-d.quantile(0.25)) * (0.5 + 2/math.Sqrt(float64(d.count)))
}

func (c *comparison) change(kind, name string, whole int64, needsSpread bool) Change {
	if a, b := c.lone[0], c.lone[1]; a.count > 0 && b.count > 0 { // its shape has changed
		before := float64(a.time) / float64(a.count) * float64(b.count)
		c.paired, c.a, c.b = c.paired+b.count, c.a+before, c.b+float64(b.time)
		c.noise += max(gpuNoise*float64(b.count), loneShare*before)
	}
	ch := Change{Kind: kind, Name: name, CountA: c.countA, CountB: c.countB, Stake: int64(c.usualB - c.usualA), paired: c.paired, whole: whole}
	switch {
	case c.countA == 0:
		ch.Verdict, ch.B = added, int64(c.usualB)/int64(c.countB)
		return ch
	case c.countB == 0:
		ch.Verdict, ch.A = removed, int64(c.usualA)/int64(c.countA)
		return ch
	case needsSpread && !c.spreadKnown:
		ch.Verdict = unknown
	case c.b-c.a > c.noise:
		ch.Verdict = slower
	case c.a-c.b > c.noise:
		ch.Verdict = faster
	default:
		ch.Verdict = same
	}
	percent := func(ns float64) float64 { return math.Round(1000*ns/max(c.a, 1)) / 10 }
	ch.A, ch.B, ch.Percent, ch.Spread = int64(c.a)/int64(c.paired), int64(c.b)/int64(c.paired), percent(c.b-c.a), percent(c.noise)
	return ch
}

// Compare says what changed from a to b. A change fails if it is slower by more than failAbove percent.
func Compare(a, b *Analysis, failAbove float64) *Diff {
	d := &Diff{Changes: []Change{}, Warnings: []string{}}
	gpuTime := d.compareKernels(a, b)
	d.compareRanges(a, b, gpuTime)
	for i := range d.Changes {
		c := &d.Changes[i]
		c.Fails = c.Verdict == slower && c.Percent > failAbove && float64(c.B-c.A)*float64(c.paired) >= minImpact*float64(c.whole)
	}
	slices.SortFunc(d.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(max(b.Stake, -b.Stake), max(a.Stake, -a.Stake)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return d
}

func (d *Diff) compareKernels(a, b *Analysis) (gpuTime int64) {
	byName, none := map[string]*comparison{}, new(variant)
	var total comparison
	for side, from := range [2]*Analysis{a, b} {
		for key := range from.variants {
			if side == 1 && a.variants[key] != nil {
				continue
			}
			if byName[key.name] == nil {
				byName[key.name] = new(comparison)
			}
			inA, inB := cmp.Or(a.variants[key], none), cmp.Or(b.variants[key], none)
			// The host has a hand in a copy's time, and other ranks in a collective's.
			share := gpuShare
			if from.variants[key].class != computes {
				share = 2 * hostShare
			}
			byName[key.name].add(&inA.distribution, &inB.distribution, gpuNoise, share)
			if from.variants[key].class == computes {
				total.add(&inA.distribution, &inB.distribution, gpuNoise, share)
			}
			gpuTime += inA.sum
		}
	}
	balance := 0 // of the kernels that ran equally often, over those that did not
	for name, c := range byName {
		d.Changes = append(d.Changes, c.change("kernel", name, gpuTime, isTransfer(name)))
		if c.countA == c.countB {
			balance++
		} else if c.countA > 0 && c.countB > 0 {
			balance--
		}
	}
	// The total shows a kernel that was replaced by a slower one, if the runs are of one length.
	if balance >= 0 && total.countA > 0 && total.countB > 0 && len(byName) > 1 {
		sum := comparison{
			countA: 1, countB: 1, paired: 1, usualA: total.usualA, usualB: total.usualB, a: total.usualA, b: total.usualB,
			noise: max(total.noise, gpuShare*total.usualA), spreadKnown: true,
		}
		if c := sum.change("total", "all kernels", gpuTime, false); !d.explains(c) {
			d.Changes = append(d.Changes, c)
		}
	}
	return gpuTime
}

func isTransfer(name string) bool {
	return strings.HasPrefix(name, "memcpy ") || strings.HasPrefix(name, "migration ")
}

// explains reports whether the total says nothing that the kernels which both runs have do not.
func (d *Diff) explains(total Change) bool {
	rest := total.Stake
	for _, c := range d.Changes {
		if c.CountA == c.CountB && !isTransfer(c.Name) {
			rest -= (c.B - c.A) * int64(c.paired)
		}
	}
	return float64(max(rest, -rest)) <= minImpact*float64(total.A)
}

// Failed returns the changes that fail.
func (d *Diff) Failed() []Change {
	return slices.DeleteFunc(slices.Clone(d.Changes), func(c Change) bool { return !c.Fails })
}

// WriteText writes what changed, in tables of at most that many rows.
func (d *Diff) WriteText(w io.Writer, most int) error {
	var b strings.Builder
	columns := []string{"at stake", "A", "B", "change", "spread", "calls", "verdict", "name"}
	tables := []*Table{{Title: "Kernels and copies", Columns: columns}, {Title: "Ranges", Columns: columns}}
	var unchanged, doubtful uint64
	for _, c := range d.Changes {
		t := tables[0]
		if strings.HasPrefix(c.Kind, "range") {
			t = tables[1]
		}
		switch {
		case c.Verdict == same && c.CountA == c.CountB:
			unchanged++
		case c.Verdict == unknown && c.CountA == c.CountB:
			doubtful++
		case len(t.Rows) >= most && !c.Fails:
			t.Omitted++
		default:
			t.Rows = append(t.Rows, c.cells())
		}
	}
	for _, t := range tables {
		if len(t.Rows) > 0 {
			writeTable(&b, *t)
		}
	}
	if b.Len() == 0 {
		b.WriteString("Nothing changed by more than its spread.\n")
	}
	fmt.Fprintf(&b, "\nWithin their spread: %s. Called too few times to tell: %s.\n", display.Count(unchanged), display.Count(doubtful))
	_, err := io.WriteString(w, strings.TrimLeft(b.String(), "\n"))
	return err
}

func (c *Change) cells() []string {
	a, b, change, spread := display.Duration(c.A), display.Duration(c.B), fmt.Sprintf("%+.1f%%", c.Percent), fmt.Sprintf("±%.1f%%", c.Spread)
	switch c.Verdict {
	case added:
		a, change, spread = "-", "-", "-"
	case removed:
		b, change, spread = "-", "-", "-"
	case incomplete:
		a, b, change, spread = "-", "-", "-", "-"
	}
	calls, stake, verdict := display.Count(c.CountA), display.Duration(c.Stake), c.Verdict
	if c.CountA != c.CountB {
		calls += " → " + display.Count(c.CountB)
	}
	if c.Stake > 0 {
		stake = "+" + stake
	} else if c.Verdict == incomplete {
		stake = "-"
	}
	if c.Fails {
		verdict = "FAILS"
	}
	return []string{stake, a, b, change, spread, calls, verdict, c.Label()}
}

// Label names what changed, printably.
func (c *Change) Label() string {
	if c.Kind == "range on GPU" {
		return display.Printable(c.Name) + " (GPU busy)"
	}
	return display.Printable(c.Name)
}
