package summary

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
)

const topRows = 5

// A Summary is what there is to say at the end of a run.
type Summary struct {
	Totals
	Ledger ledger.Ledger
	Quiet  bool // say only what went wrong

	// Losses that cost no whole event, or none that can be counted.
	damage map[event.LossReason]uint64

	Spans       uint64 // that the collector accepted
	Refused     uint64 // that it did not
	Spooled     uint64 // spans that wait on disk
	SendCommand string // that sends those
	Collector   string // empty if there was none
	NoCollector string // why not, unless the user wanted none
	Recording   string // the file, if one was kept
	Shortfall   string // what it lacks
}

var damage = []struct {
	reason     event.LossReason
	noun, text string
}{
	{event.LostDetail, "record", "of range ends, calls, graph nodes and names did not fit the buffer; see gpuspan.incomplete on spans"},
	{event.LostStrings, "name", "did not fit the table of names (24 MiB of registered strings, 1,024 categories); format fewer names"},
	{event.LostCorrupted, "piece", "of the buffer had been overwritten by the program, with an unknown number of events"},
}

// AddDamage counts a loss that the ledger has no place for.
func (s *Summary) AddDamage(e *event.Loss) {
	if s.damage == nil {
		s.damage = map[event.LossReason]uint64{}
	}
	s.damage[e.Reason] += e.Count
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
	if s.command != nil {
		fmt.Fprintf(&b, "gpuspan: %s ran for %s\n", display.Label(s.command.Job.Program), display.Duration(s.duration))
	}
	s.death(line)
	s.devicesAndTables(line)

	switch {
	case l.Events() == 0:
		line("No NVTX ranges or CUDA work were seen. If there should be some, try gpuspan doctor.")
	case l.Work == 0:
		line("%s, %s, no GPU work.", display.Counted(l.Ranges, "range"), display.Counted(l.Marks, "mark"))
	default:
		line("%s, %s, %s.", display.Counted(l.Ranges, "range"), display.Counted(l.Marks, "mark"), display.Counted(l.Work, "GPU operation"))
	}
	if l.Calls > 0 {
		line("%s waited, loaded code or failed.", display.Counted(l.Calls, "CUDA call"))
	}
	if l.Work > 0 && l.Ranges == 0 {
		line("No ranges were seen, so the work is grouped in windows. NVTX ranges would name its steps.")
	}
	if s.command != nil {
		for _, caveat := range append(Caveats(s.command), Suspects(s.command)...) {
			line("%s.", display.Printable(caveat))
		}
	}
	s.accounts(line)
	s.destinations(line, line)
	return b.String()
}

// Caveats says what a run's totals leave out.
func Caveats(command *model.Process) (caveats []string) {
	e := command.Estimate
	if command.Paused > 0 {
		caveats = append(caveats, "Tracing was paused for "+display.Duration(command.Paused)+", which the totals leave out")
	}
	if e.Skipped > 0 {
		caveats = append(caveats, fmt.Sprintf("To keep to --max-overhead, the totals leave out the GPU work of %s. ESTIMATED for the whole run: %s, taking %s",
			display.Duration(e.Skipped), display.Counted(e.Ops, "GPU operation"), display.Duration(e.Time)))
	}
	return caveats
}

// Suspects describes each launch that may have hung or faulted.
func Suspects(command *model.Process) (texts []string) {
	for _, s := range command.Suspects {
		where := "outside any range"
		if s.Range != "" {
			where = `in "` + display.Label(s.Range) + `"`
		}
		text := fmt.Sprintf("SUSPECT, if the GPU hung or faulted: %s, launched %s by %s, was the oldest on its stream not seen to finish in %s",
			display.Label(s.Name), where, s.Process, display.Duration(s.Age))
		if s.Later > 0 {
			text += fmt.Sprintf(". A fault may be from %s after it; CUDA_LAUNCH_BLOCKING=1 would tell", display.Agreeing(s.Later, "the one", "any of the "+display.Count(s.Later)))
		}
		texts = append(texts, text)
	}
	return texts
}

type printer func(format string, args ...any)

func (s *Summary) devicesAndTables(line printer) {
	for _, d := range slices.SortedFunc(maps.Values(s.byUUID), func(a, b *Device) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID))
	}) {
		busy := d.busy.Covered()
		line("GPU %d (%s) was busy for %s: %s of the run, %s from its first work to its last.",
			d.Index, display.Label(cmp.Or(d.Model, "unknown model")), display.Duration(busy), display.Share(busy, s.duration), display.Share(busy, d.span()))
	}
	rows := func(t table, heading, name string, third func(*Row) string) {
		if len(t.rows) == 0 {
			return
		}
		const format = "%10s %11s %10s  %s"
		line(format, "time", "count", heading, name)
		for _, r := range t.sorted()[:min(topRows, len(t.rows))] {
			line(format, display.Duration(r.Time), display.Count(r.Count), third(r), display.Label(r.Name))
		}
	}
	mean := func(r *Row) string { return display.Duration(r.Time / int64(r.Count)) }
	rows(s.work, "mean", "top kernels and copies", mean)
	rows(s.ranges.bySeries(), "GPU busy", "top ranges", func(r *Row) string {
		if r.OnGPU == 0 {
			return "-"
		}
		return display.Duration(r.OnGPU)
	})
	rows(s.stalls, "mean", "host threads held up", mean)
	for _, r := range s.failures.sorted()[:min(topRows, len(s.failures.rows))] {
		line("%s failed: %s.", display.Counted(r.Count, "CUDA call"), display.Printable(r.Name))
	}
}

// Losses describes each kind of loss that there was.
func (s *Summary) Losses() (losses []string) {
	for reason, n := range s.Ledger.Lost {
		if n > 0 {
			losses = append(losses, display.Counted(n, "event")+" "+ledger.Reason(reason).Explanation())
		}
	}
	for _, d := range damage {
		if n := s.damage[d.reason]; n > 0 {
			losses = append(losses, display.Counted(n, d.noun)+" "+d.text)
		}
	}
	return losses
}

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
	if s.command != nil {
		if !AskedToStop(s.command.Exit) {
			s.death(line)
		}
		for _, text := range Suspects(s.command) {
			line("%s.", display.Printable(text))
		}
	}
	s.losses(line)
	s.destinations(func(string, ...any) {}, line)
}

func (s *Summary) destinations(line, trouble printer) {
	if s.Collector != "" && s.command != nil {
		line("Sent %s to %s as service %s.", display.Counted(s.Spans, "span"), display.Printable(s.Collector), display.Label(s.command.Job.Service()))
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
