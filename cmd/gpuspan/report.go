package main

import (
	"cmp"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/analysis/narrow"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/output/page"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/pipeline"
)

var (
	textFormat, jsonFormat = format{"text", nil}, format{"json", []string{".json"}}
	csvFormat, htmlFormat  = format{"csv", []string{".csv"}}, format{"html", []string{".html", ".htm"}}
)

// answerFlags are those that report and diff share.
type answerFlags struct {
	format, output string
	top            int
	traces         correlate.Config
}

// add gives each format but the first a flag of its own, which may name the output too.
func (a *answerFlags) add(f *pflag.FlagSet, formats ...format) {
	f.SortFlags = false
	for _, format := range formats[1:] {
		f.BoolFunc(format.name, "short for --format "+format.name, func(value string) error {
			on, err := parseSwitch(value)
			if err != nil {
				on, a.output = true, value
			}
			if on {
				a.format = format.name
			}
			return nil
		})
	}
	formatFlag(f, &a.format, formats...)
	f.StringVarP(&a.output, "output", "o", "", "the `FILE` to write")
	limitFlag(f, &a.top, "top", 15, "the most rows in a table of text; 0: all")
	parentFlags(f, &a.traces)
}

func (a *answerFlags) rows() int {
	if a.top < 0 {
		return math.MaxInt
	}
	return a.top
}

func newReport() *cobra.Command {
	var a answerFlags
	var from time.Duration
	var scope analysis.Scope
	formats := []format{textFormat, jsonFormat, csvFormat, htmlFormat}
	cmd := &cobra.Command{
		Use:   "report [flags] [FILE...]",
		Short: "Say where a recording's time went, and what looks wrong",
		Long: `Say how long a step takes and why, in one run or in the ranks of one job, and what looks wrong.
Without a file, read the latest recording that gpuspan run kept for want of a collector.

--html writes one page that needs no network, with the same tables and a timeline.`,
		Example: `  gpuspan report run.gpuspan
  gpuspan report --from 1.5s --to 2s --range backward run.gpuspan
  gpuspan report --html rank-*.gpuspan
  gpuspan report --json run.gpuspan | jq .findings`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := checkScope(cmd.Flags(), &scope); err != nil {
				return err
			}
			// As in: report --html page.html run.gpuspan. A file that exists and stands alone was meant to be read.
			i := slices.IndexFunc(paths, func(path string) bool {
				implied, _ := chooseFormat("", path, formats...)
				_, err := os.Stat(path)
				return implied != "" && implied == a.format && (len(paths) > 1 || err != nil)
			})
			if i >= 0 && a.output == "" {
				a.output = paths[i]
				paths = slices.Delete(paths, i, i+1)
			}
			format, err := chooseFormat(a.format, a.output, formats...)
			if err != nil {
				return err
			}
			in, err := openInput(paths)
			if err != nil {
				return err
			}
			if format == "html" {
				return writePage(in, &a, scope, from)
			}
			return writeTo(a.output, func(w io.Writer) error { return writeReport(w, in, &a, scope, format) })
		},
	}
	a.add(cmd.Flags(), formats...)
	hangFlag(cmd.Flags(), &a.traces)
	scopeFlags(cmd.Flags(), &scope)
	cmd.Flags().Var((*duration)(&from), "timeline-from", "begin the detail of the page's timeline this long after the start of the run")
	return cmd
}

// analyse replays what is in scope into an analysis and the other followers.
func analyse(in *input, a *answerFlags, scope analysis.Scope, others ...narrow.Follower) (*text.Report, error) {
	analysed := analysis.New()
	subscribers := []pipeline.Subscriber{analysed}
	for _, other := range others {
		subscribers = append(subscribers, other)
	}
	var filter *narrow.Filter
	if scope != (analysis.Scope{}) {
		filter = narrow.New(scope, analysed, others...)
		subscribers = []pipeline.Subscriber{filter}
	}
	recordings, err := in.replay(a.traces, subscribers...)
	if err != nil {
		return nil, err
	}
	if err := checkStart(&scope, recordings); err != nil {
		return nil, err
	}
	if scope.Range != "" {
		if names, missed := filter.Missed(); missed {
			return nil, noSuchRange(scope.Range, names)
		}
	}
	return text.NewReport(analysed, recordings), nil
}

func writeReport(w io.Writer, in *input, a *answerFlags, scope analysis.Scope, format string) error {
	r, err := analyse(in, a, scope)
	if err != nil {
		return err
	}
	switch format {
	case "json":
		return text.WriteJSON(w, r)
	case "csv":
		return r.WriteCSV(w)
	default:
		return r.WriteText(w, a.rows())
	}
}

func writePage(in *input, a *answerFlags, scope analysis.Scope, from time.Duration) error {
	name := strings.TrimSuffix(filepath.Base(in.readers[0].Path()), ".gpuspan")
	if name == "-" {
		name = "gpuspan"
	}
	path := cmp.Or(a.output, name+".html")
	err := writeTo(path, func(w io.Writer) error {
		timeline := page.Timeline{From: from}
		defer timeline.Close()
		r, err := analyse(in, a, scope, &timeline)
		if err != nil {
			return err
		}
		omissions, err := page.Write(w, r, &timeline)
		for _, omission := range omissions {
			say("%s", omission)
		}
		return err
	})
	if err == nil && path != "-" {
		inform("wrote the report and its timeline; open %s in a browser", path)
	}
	return err
}
