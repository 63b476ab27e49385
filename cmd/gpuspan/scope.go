package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A moment is a time since the start of a run. A bare number is in seconds, as in every other flag.
type moment int64

func (m *moment) Set(text string) error {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("give a time since the start of the run, such as 200ms, 1.5s or 2m30s")
	}
	*m = moment(min(value, longestDuration))
	return nil
}

func (m *moment) String() string { return time.Duration(*m).String() }
func (*moment) Type() string     { return "TIME" }

func scopeFlags(f *pflag.FlagSet, s *analysis.Scope) {
	f.Var((*moment)(&s.From), "from", "report only on what came this long or longer after the start of the run")
	f.Var((*moment)(&s.To), "to", "report only on what came before this time")
	f.StringVar(&s.Range, "range", "", "report only on the ranges with this `NAME`, or a pattern such as \"step N\", and what is in them")
}

func checkScope(f *pflag.FlagSet, s *analysis.Scope) error {
	switch {
	case f.Changed("to") && s.To <= s.From:
		return fmt.Errorf("--to (%v) must be after --from (%v); both count from the start of the run", time.Duration(s.To), time.Duration(s.From))
	case f.Changed("range") && s.Range == "":
		return errors.New("--range needs the name of a range")
	}
	return nil
}

// checkStart refuses a scope that begins after every run has ended.
func checkStart(s *analysis.Scope, recordings *stats.Recordings) error {
	var length int64
	for _, run := range recordings.Runs {
		length = max(length, run.End-recordings.Start())
	}
	if s.From > 0 && s.From >= length {
		return fmt.Errorf("--from (%v) is beyond the end of the run, which took %s; a number without a unit is in seconds", time.Duration(s.From), display.Duration(length))
	}
	return nil
}

// noSuchRange names the ranges that are like the wanted one, or else the first of all.
func noSuchRange(wanted string, names []string) error {
	const most = 5
	if len(names) == 0 {
		return fmt.Errorf("there is no range %q, since the run has no NVTX ranges; --from and --to narrow a report by time", wanted)
	}
	typos, lower := similar(wanted, names), strings.ToLower(wanted)
	near := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		folded := strings.ToLower(name)
		return !slices.Contains(typos, name) && !strings.Contains(folded, lower) && !strings.HasPrefix(lower, strings.TrimSuffix(folded, " n")+" ")
	})
	quoted := func(names []string, separator string) string {
		var texts []string
		for _, name := range names[:min(len(names), most)] {
			texts = append(texts, `"`+display.Label(name)+`"`)
		}
		return strings.Join(texts, separator)
	}
	if len(near) > 0 {
		return fmt.Errorf("there is no range %q; did you mean %s?", wanted, quoted(near, " or "))
	}
	return fmt.Errorf("there is no range %q; those with the most time are %s", wanted, quoted(names, ", "))
}
