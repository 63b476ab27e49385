// Package text puts the figures of packages stats and analysis into words: the summary at the end of a
// run, the report, the diff, and the warnings about what they lack. It computes no figure itself.
package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const topRows = 5

// A Summary is what there is to say at the end of a run.
type Summary struct {
	Run    *stats.Run
	Totals *stats.Totals
	Ledger ledger.Ledger
	Quiet  bool // say only what went wrong

	Findings []analysis.Finding // from the costliest
	Bound    string             // what limits the run, to say if there is no finding

	Spans       uint64 // spans that the collector accepted
	Refused     uint64 // spans that it did not accept
	Spooled     uint64 // spans that wait on disk
	SendCommand string // the command that sends the spooled spans
	Collector   string // empty if there was none
	NoCollector string // why there was none, unless the user wanted none
	Recording   string // the file, if one was kept
	Shortfall   string // what the recording lacks
}

// String returns the summary as lines for a terminal.
func (s *Summary) String() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, "  "+format+"\n", args...) }
	if s.Quiet {
		s.troubles(func(format string, args ...any) { fmt.Fprintf(&b, "gpuspan: "+format+"\n", args...) })
		return b.String()
	}
	l := &s.Ledger
	if s.Run.Command != nil {
		exit := s.Run.Command.Exit
		failed := onlyIf(exit.Code != 0 && signalOf(exit) == 0, ", and "+Ending(exit)) // a signal gets a line of its own
		fmt.Fprintf(&b, "gpuspan: %s ran for %s%s\n", display.Label(s.Run.Command.Job.Program), display.Duration(s.Run.Duration), failed)
	}
	memory := analysis.MemoryOf([]*stats.Run{s.Run}, s.Run.Start)
	s.outOfMemory(line, &memory)
	s.death(line)
	answer := analysis.AnswerOf(&s.Totals.Tables, s.Run.Start)
	for _, text := range describeAnswer(&answer, false) {
		line("%s", text)
	}
	b.WriteString(s.findings())
	s.devices(line, answer.Steady != nil)
	for _, text := range describePeaks(&memory) {
		line("%s", text)
	}
	if answer.Steady != nil && answer.Steady.Count > 0 {
		summarizeSteps(line, answer.Steady)
	} else {
		s.wholeTables(line)
	}
	failures := s.Totals.Failures()
	for _, f := range failures[:min(topRows, len(failures))] {
		line("%s failed: %s%s.", display.Counted(f.Count, "CUDA call"), display.Printable(f.Error), atSite(", last at ", f.Stack))
	}

	switch {
	case l.Events() == 0:
		line("No NVTX ranges or CUDA work were seen. If there should be some, try gpuspan doctor.")
	case l.Work == 0:
		line("%s, %s, no GPU work.", display.Counted(l.Ranges, "range"), display.Counted(l.Marks, "mark"))
	default:
		line("%s, %s, %s.", display.Counted(l.Ranges, "range"), display.Counted(l.Marks, "mark"), display.Counted(l.Work, "GPU operation"))
	}
	if l.Calls > 0 {
		line("%s waited, allocated memory, loaded code or failed.", display.Counted(l.Calls, "CUDA call"))
	}
	if l.Work > 0 && l.Ranges == 0 && answer.Steady == nil {
		line("No ranges were seen, so the work is grouped in windows. NVTX ranges would name its parts.")
	}
	if s.Run.Command != nil {
		for _, caveat := range append(describeCaveats(s.Run.Command), describeSuspects(s.Run.Command)...) {
			line("%s.", display.Printable(caveat))
		}
	}
	s.accounts(line)
	s.destinations(line, line)
	return b.String()
}

type printer func(format string, args ...any)

// death says what a run that was ended by a signal had been doing.
func (s *Summary) death(line printer) {
	c := s.Run.Command
	if c != nil && signalOf(c.Exit) != 0 && s.Ledger.Events() > 0 {
		line("%s %s. %s.", display.Label(c.Job.Program), Ending(c.Exit), postmortem(lastActivity(s.Run), suspectNames(c)))
	}
}

// findings gives the first finding whole, and only the titles and the lines of the others.
func (s *Summary) findings() (text string) {
	paths, source := pathsOf(s.Findings, nil), newSources(s.Run.Start)
	for i, f := range s.Findings {
		text += fmt.Sprintf("  %d. %s. At stake: %s.\n", i+1, f.Title, f.Cost()) + indented("     ", describeCulprits(&f, paths, source))
		if i == 0 {
			text += wrap("     ", f.Evidence+" Look at "+f.Where()+".", f.Advice)
		}
	}
	return cmp.Or(text, wrap("  ", s.Bound))
}

// devices gives no share of a run that has steps, since that would say more of its warm-up than of them.
func (s *Summary) devices(line printer, hasSteps bool) {
	for _, d := range s.Totals.Sorted() {
		busy, shares := d.Busy(), " in all"
		if !hasSteps {
			shares = fmt.Sprintf(": %s of the run, %s from its first work to its last", display.Share(busy, s.Run.Duration), display.Share(busy, d.Span()))
		}
		line("GPU %d (%s) was busy for %s%s.", d.Index, display.Label(cmp.Or(d.Model, "unknown model")), display.Duration(busy), shares)
	}
}

// topTable writes the first rows of one of the summary's tables. cells returns a row's three figures and its name.
func topTable[T any](line printer, headings [4]string, rows []T, cells func(*T) [4]string) {
	write := func(c [4]string) { line("%10s %11s %10s  %s", c[0], c[1], c[2], display.Label(c[3])) }
	for i := range min(topRows, len(rows)) {
		if i == 0 {
			write(headings)
		}
		write(cells(&rows[i]))
	}
}

// summaryTables writes the three tables. cells is told whether the third figure is a range's busy time.
func summaryTables[T any](line printer, time string, kernels, ranges, stalls []T, cells func(row *T, busy bool) [4]string) {
	mean := func(row *T) [4]string { return cells(row, false) }
	topTable(line, [4]string{time, "count", "mean", "top kernels and copies"}, kernels, mean)
	topTable(line, [4]string{time, "count", "GPU busy", "top ranges"}, ranges, func(row *T) [4]string { return cells(row, true) })
	topTable(line, [4]string{time, "count", "mean", "host threads held up"}, stalls, mean)
}

func (s *Summary) wholeTables(line printer) {
	summaryTables(line, "time", s.Totals.Kernels(), s.Totals.Ranges(), s.Totals.Stalls(), func(row *stats.Row, busy bool) [4]string {
		third := display.Duration(row.Mean)
		if busy {
			third = durationOrDash(row.Busy)
		}
		return [4]string{display.Duration(row.Total), display.Count(row.Count), third, row.Name}
	})
}

func summarizeSteps(line printer, s *analysis.Steady) {
	summaryTables(line, "per step", s.Kernels, s.Ranges, s.Stalls, func(row *analysis.StepRow, busy bool) [4]string {
		third := display.Duration(row.Mean)
		if busy {
			third = durationOrDash(row.BusyPerStep)
		}
		return [4]string{display.Duration(row.PerStep), countPerStep(row), third, row.Name}
	})
	only := slices.DeleteFunc(slices.Clone(s.Outside.Kernels), func(row analysis.OutsideRow) bool { return !row.WarmUpOnly })
	if len(only) == 0 {
		return
	}
	names, total := display.Label(only[0].Name), int64(0)
	for _, row := range only {
		total += row.Total
	}
	if len(only) > 1 {
		names += " and " + display.Count(uint64(len(only)-1)) + " more"
	}
	line("Only in the warm-up: %s, for %s.", names, display.Duration(total))
}

// Losses describes each kind of loss that there was.
func (s *Summary) Losses() []string { return describeLosses(&s.Ledger, s.Run.Damage) }

func (s *Summary) accounts(line printer) {
	l, losses := &s.Ledger, s.Losses()
	for _, account := range []struct {
		events uint64
		format string
	}{
		{l.Filtered, "Filtered out: %s, by domain or name."},
		{l.Folded, "Folded: %s, into spans that sum them up. --max-trace-spans sets the limit."},
		{l.SampledOut, "Sampled out: %s, as a caller's trace flags or OTEL_TRACES_SAMPLER asked."},
		{l.OverRate, "Sampled out: %s, to keep to --max-spans-per-second and --max-trace-spans. The totals here have them all."},
	} {
		if account.events > 0 {
			line(account.format, display.Counted(account.events, "event"))
		}
	}
	if l.Events() > 0 && len(losses) == 0 {
		line("Nothing was lost.")
	}
	s.losses(line)
}

func (s *Summary) losses(line printer) {
	for _, loss := range s.Losses() {
		line("LOST: %s.", loss)
	}
	if !s.Ledger.Balanced() {
		line("The counts do not add up, which is a fault in gpuspan: %+v", s.Ledger)
	}
}

func (s *Summary) troubles(line printer) {
	s.outOfMemory(line, new(analysis.MemoryOf([]*stats.Run{s.Run}, s.Run.Start)))
	if s.Run.Command != nil {
		if !AskedToStop(s.Run.Command.Exit) {
			s.death(line)
		}
		for _, text := range describeSuspects(s.Run.Command) {
			line("%s.", display.Printable(text))
		}
	}
	s.losses(line)
	s.destinations(func(string, ...any) {}, line)
}

func (s *Summary) destinations(line, trouble printer) {
	if s.Collector != "" && s.Run.Command != nil {
		line("Sent %s to %s as service %s.", display.Counted(s.Spans, "span"), display.Printable(s.Collector), display.Label(s.Run.Command.Job.Service()))
	}
	if s.Spooled > 0 {
		trouble("NOT SENT: %s, kept on disk. To send them: %s", display.Counted(s.Spooled, "span"), display.Printable(s.SendCommand))
	}
	switch {
	case s.NoCollector != "" && s.Recording != "":
		line("No traces were sent: %s.", s.NoCollector)
	case s.NoCollector != "":
		trouble("No traces were sent: %s. Name a collector with --endpoint, or keep a recording with --output.", s.NoCollector)
	}
	if s.Recording != "" && s.Ledger.Events() > 0 {
		path := display.Printable(display.ShellWord(s.Recording))
		line("Kept a recording. To see where the time went: gpuspan report %s", path)
		line("Add --html for a timeline. To send it to a collector: gpuspan export %s", path)
	}
	switch {
	case s.Shortfall == "":
	case s.Recording == "":
		trouble("NO RECORDING was kept: %s.", display.Printable(s.Shortfall))
	default:
		trouble("The recording is NOT WHOLE: %s.", display.Printable(s.Shortfall))
	}
}
