package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func newDiff(status *int) *cobra.Command {
	var a answerFlags
	failAbove := math.Inf(1)
	cmd := &cobra.Command{
		Use:   "diff [flags] A B",
		Short: "Say what changed between two recordings",
		Long: `Say what changed from recording A to recording B, for each kernel and range, with the most time at
stake first. A change within the spread of the calls' own times counts as none.

With --fail-above, a recording that is cut short, or of a run that failed, is an error.`,
		Example: `  gpuspan diff before.gpuspan after.gpuspan
  gpuspan diff --fail-above 10% main.gpuspan branch.gpuspan`,
		RunE: func(_ *cobra.Command, paths []string) error {
			format, err := chooseFormat(a.format, a.output, textFormat, jsonFormat)
			if err != nil {
				return err
			}
			d, err := compare(paths, &a, failAbove)
			if err != nil {
				return err
			}
			err = writeTo(a.output, func(w io.Writer) error {
				if format == "json" {
					return text.WriteJSON(w, d)
				}
				return text.WriteDiff(w, d, a.rows())
			})
			for _, c := range d.Failed() {
				say("%s is %.1f%% slower, and --fail-above is %v%%", text.ChangeLabel(&c), c.Percent, failAbove)
				*status = 1
			}
			return err
		},
	}
	cmd.Flags().Var((*percentage)(&failAbove), "fail-above", "exit with status 1 if anything that matters is slower by more than this")
	a.add(cmd.Flags(), textFormat, jsonFormat)
	return cmd
}

func compare(paths []string, a *answerFlags, failAbove float64) (*analysis.Diff, error) {
	if len(paths) != 2 {
		return nil, errors.New("diff takes two recordings: gpuspan diff before.gpuspan after.gpuspan")
	}
	var inputs [2]*input
	analyses := [2]*analysis.Analysis{analysis.New(), analysis.New()}
	var err error
	for i := range inputs {
		if inputs[i], err = openInput(paths[i : i+1]); err != nil {
			return nil, err
		}
	}
	warnings := []string{}
	var work [2]uint64
	var runs [2][]*stats.Run
	for i, in := range inputs {
		recordings, err := in.replay(a.traces, analyses[i])
		if err != nil {
			return nil, err
		}
		warnings, runs[i] = append(warnings, text.Warnings(recordings)...), recordings.Runs
		work[i] = recordings.Ledger.Work - min(recordings.Ledger.Work, recordings.Ledger.TotalLost())
		if recordings.Ledger.Events() == 0 && !math.IsInf(failAbove, 1) {
			return nil, fmt.Errorf("%s has no ranges or GPU work, so --fail-above would pass anything; see gpuspan report for why", paths[i])
		}
	}
	i := slices.Index(work[:], 0)
	if i >= 0 && work[1-i] > 0 && !math.IsInf(failAbove, 1) {
		return nil, fmt.Errorf("only %s has GPU work, so --fail-above would pass anything; see gpuspan report %s for why", paths[1-i], paths[i])
	}
	flaws := flawsOf(runs)
	if len(flaws) > 0 && !math.IsInf(failAbove, 1) {
		return nil, fmt.Errorf("%s, so --fail-above cannot vouch for it; record the run again, or leave --fail-above out to compare what there is", flaws[0])
	}
	d := analysis.Compare(analyses[0], analyses[1], failAbove)
	for _, warning := range append(flaws, d.Warnings...) {
		say("%s", warning)
	}
	d.Warnings = append(append(warnings, flaws...), d.Warnings...)
	return d, nil
}

// flawsOf says which of the runs are cut short or failed. It is no flaw that both were asked to stop,
// since that is how a server's run ends.
func flawsOf(sides [2][]*stats.Run) (flaws []string) {
	runs := slices.Concat(sides[:]...)
	allStopped := !slices.ContainsFunc(runs, func(run *stats.Run) bool { return !text.AskedToStop(run.Command.Exit) })
	for _, run := range runs {
		ending := text.Ending(run.Command.Exit)
		switch {
		case run.Cut:
			flaws = append(flaws, run.Path+" lacks part of its run")
		case ending != "" && !allStopped:
			flaws = append(flaws, fmt.Sprintf("the run in %s %s", run.Path, ending))
		}
	}
	return flaws
}
