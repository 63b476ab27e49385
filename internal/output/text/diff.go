package text

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis/diff"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Diff is a comparison of two runs with its answer. Its JSON is what `gpuspan diff --json` prints.
type Diff struct {
	Summary string `json:"summary"`
	// Incomparable holds the reasons why the comparison cannot be trusted.
	Incomparable []string `json:"incomparable"`
	diff.Result

	limits Limits
}

// Limits holds the percentages by which B may be slower, and have a higher peak of memory. Each is infinite if there is no such check.
type Limits struct{ Time, Memory float64 }

// NewDiff compares the sides, into which those recordings were replayed. With a finite limit, runs
// that cannot be trusted are not compared at all.
func NewDiff(sides [2]*diff.Side, recordings [2]*stats.Recordings, limits Limits) *Diff {
	d := &Diff{Result: *diff.Compare(sides[0], sides[1], limits.Time), Incomparable: flaws(recordings), limits: limits}
	d.Memory = diff.CompareMemory(sides[0], sides[1], limits.Memory)
	d.Fails = d.Fails || slices.ContainsFunc(d.Memory, func(c diff.MemoryChange) bool { return c.Fails })
	d.Incomparable = append(d.Incomparable, d.memoryFlaws()...)
	// A run that ended early says little about its program.
	if len(d.Incomparable) == 0 && d.Unrelated != "" {
		d.Incomparable = append(d.Incomparable, d.Unrelated)
	}
	if d.Refused() {
		d.Result = diff.Result{Verdict: "incomparable", PerStep: []diff.Part{}, Changes: []diff.Change{}}
	}
	d.Warnings = append([]string{}, slices.Concat(Warnings(recordings[0]), Warnings(recordings[1]), d.Incomparable, d.Warnings)...)
	d.Summary = strings.Join(d.answer(plainName), " ")
	return d
}

// Refused reports whether there is a check, which these runs can neither pass nor fail.
func (d *Diff) Refused() bool {
	return len(d.Incomparable) > 0 && !math.IsInf(min(d.limits.Time, d.limits.Memory), 1)
}

// flaws says which of the runs failed, are cut short or hold nothing to compare. It is no flaw that all were asked
// to stop, since that is how a server's run ends.
func flaws(sides [2]*stats.Recordings) []string {
	flaws := []string{}
	runs := slices.Concat(sides[0].Runs, sides[1].Runs)
	allStopped := !slices.ContainsFunc(runs, func(run *stats.Run) bool { return !AskedToStop(run.Command.Exit) })
	for _, run := range runs {
		ending := Ending(run.Command.Exit)
		switch {
		case ending != "" && !allStopped:
			flaws = append(flaws, fmt.Sprintf("the run in %s %s", run.Path, ending))
		case run.Cut:
			flaws = append(flaws, run.Path+" is cut short or damaged, and lacks part of its run")
		}
	}
	if len(flaws) > 0 {
		return slices.Compact(flaws)
	}
	hasWork := func(r *stats.Recordings) bool { return r.Ledger.Work > r.Ledger.TotalLost() }
	for i, side := range sides {
		path := side.Runs[0].Path
		switch {
		case side.Ledger.Events() == 0:
			flaws = append(flaws, path+" has no ranges or GPU work, so a check would pass anything (gpuspan report says why)")
		case !hasWork(side) && hasWork(sides[1-i]):
			flaws = append(flaws, fmt.Sprintf("only %s has GPU work, so a check would pass anything (gpuspan report %s says why)", sides[1-i].Runs[0].Path, display.ShellWord(path)))
		}
	}
	return slices.Compact(flaws)
}

// WriteText writes the answer and then the tables, with at most that many rows in each.
func (d *Diff) WriteText(w io.Writer, most int) error {
	var b strings.Builder
	for _, sentence := range d.answer(plainName) {
		fmt.Fprintln(&b, sentence)
	}
	tables, notes := d.Tables(most)
	for _, t := range tables {
		writeTable(&b, t)
	}
	if len(notes) > 0 {
		fmt.Fprintf(&b, "\n%s\n", strings.Join(notes, "\n"))
	}
	_, err := io.WriteString(w, b.String())
	return err
}
