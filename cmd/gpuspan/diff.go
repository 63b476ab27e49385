package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/analysis/diff"
	"github.com/gpuspan/gpuspan/internal/output/page"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

var markdownFormat = format{"markdown", []string{".md", ".markdown"}}

func newDiff(status *int) *cobra.Command {
	var a answerFlags
	limits := text.Limits{Time: math.Inf(1), Memory: math.Inf(1)}
	formats := []format{textFormat, jsonFormat, markdownFormat, htmlFormat}
	cmd := &cobra.Command{
		Use:   "diff [flags] A B",
		Short: "Say whether a run has become slower, and why",
		Long: `Say whether the run in recording B is slower than that in A, and why. The steady steps decide: their
mean and their tail, with repeated compilation counted and warm-up left out. Kernels, idle time and
ranges explain the change. If the runs have no steps, their ranges and kernels decide.

With --fail-above, the status is 0 if B is not slower by more than that, and 1 if it is. It is 2 if the
runs cannot be compared: one failed or is cut short, or they are of unrelated programs.
--fail-memory-above does the same for the peak of GPU memory.`,
		Example: `  gpuspan diff before.gpuspan after.gpuspan
  gpuspan diff --fail-above 10% -o comment.md main.gpuspan branch.gpuspan`,
		RunE: func(_ *cobra.Command, paths []string) error {
			format, err := chooseFormat(a.format, a.output, formats...)
			if err != nil {
				return err
			}
			var pages *[2]page.Side
			if format == htmlFormat.name {
				pages, a.output = new([2]page.Side), cmp.Or(a.output, "diff.html")
				defer pages[0].Timeline.Close()
				defer pages[1].Timeline.Close()
			}
			d, err := compare(paths, &a, limits, pages)
			if err != nil {
				return err
			}
			err = writeTo(a.output, func(w io.Writer) error { return writeDiff(w, d, format, a.rows(), pages) })
			if err == nil && pages != nil && a.output != "-" {
				inform("wrote the diff and both runs' timelines; open %s in a browser", a.output)
			}
			switch {
			case d.Refused():
				flag := "--fail-above"
				if math.IsInf(limits.Time, 1) {
					flag = "--fail-memory-above"
				}
				return errors.Join(fmt.Errorf("%s\n%s needs two whole, successful runs of one program; leave it out to compare what there is",
					strings.Join(d.Incomparable, "\n"), flag), err)
			case d.Fails:
				*status = 1
				say("%s", d.Summary) // a job's log must say why it failed, wherever the result has gone
			}
			return err
		},
	}
	cmd.Flags().Var((*percentage)(&limits.Time), "fail-above", "exit with status 1 if B is slower by more than this, and 2 if the runs cannot be compared")
	cmd.Flags().Var((*percentage)(&limits.Memory), "fail-memory-above", "the same, if the peak of B's GPU memory is higher by more than this")
	a.add(cmd.Flags(), formats...)
	return cmd
}

func writeDiff(w io.Writer, d *text.Diff, format string, rows int, pages *[2]page.Side) error {
	switch format {
	case htmlFormat.name:
		return page.WriteDiff(w, d, pages)
	case jsonFormat.name:
		return text.WriteJSON(w, d)
	case markdownFormat.name:
		return d.WriteMarkdown(w, rows)
	}
	return d.WriteText(w, rows)
}

// compare replays both recordings, and gives the warnings about them. It fills in pages, unless that is nil.
func compare(paths []string, a *answerFlags, limits text.Limits, pages *[2]page.Side) (*text.Diff, error) {
	if len(paths) != 2 {
		return nil, errors.New("diff takes two recordings: gpuspan diff before.gpuspan after.gpuspan; -o FILE names an output")
	}
	var inputs [2]*input
	var err error
	for i := range inputs {
		if inputs[i], err = openInput(paths[i : i+1]); err != nil {
			return nil, err
		}
	}
	sides := [2]*diff.Side{diff.NewSide(), diff.NewSide()}
	var recordings [2]*stats.Recordings
	var said []string
	for i, in := range inputs {
		subscribers, analysed := []pipeline.Subscriber{sides[i]}, analysis.New()
		if pages != nil {
			subscribers = append(subscribers, analysed, &pages[i].Timeline)
		}
		if recordings[i], err = in.replay(a.traces, subscribers...); err != nil {
			return nil, err
		}
		if pages != nil {
			pages[i].Report = text.NewReport(analysed, recordings[i])
		}
		sides[i].Runs, said = recordings[i].Runs, append(said, text.Warnings(recordings[i])...)
	}
	d := text.NewDiff(sides, recordings, limits)
	for _, warning := range d.Warnings {
		if !d.Refused() && !slices.Contains(said, warning) {
			say("%s", warning)
		}
	}
	return d, nil
}
