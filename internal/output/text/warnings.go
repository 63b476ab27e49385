package text

import (
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// Warnings says what recordings lack, and why they may not belong together.
func Warnings(all *stats.Recordings) []string {
	bounded := slices.Clone(all.Warnings)
	for _, run := range all.Runs {
		for _, caveat := range describeCaveats(run.Command) {
			bounded.Add(caveat)
		}
	}
	// However many warnings there are, the following are never left out.
	warnings := append([]string{}, bounded...)
	var commands []*model.Process
	for _, run := range all.Runs {
		commands = append(commands, run.Command)
	}
	warnings = append(warnings, describeSuspects(commands...)...)
	warnings = append(warnings, doubts(all.Runs)...)
	if all.Ledger.Filtered > 0 {
		warnings = append(warnings, "Filtered out: "+display.Counted(all.Ledger.Filtered, "event")+", by domain or name")
	}
	for _, loss := range describeLosses(&all.Ledger, all.Damage) {
		warnings = append(warnings, "LOST: "+loss)
	}
	return warnings
}

// describeCaveats says what a run's totals leave out.
func describeCaveats(command *model.Process) (caveats []string) {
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

// maxSeparateSuspects is how many suspects may each get a line. Of more, those that are alike share one, since a
// hang leaves the same suspect in every rank.
const maxSeparateSuspects = 8

// describeSuspects describes each launch that may have hung or faulted.
func describeSuspects(commands ...*model.Process) (texts []string) {
	var suspects []*model.Pending
	for _, c := range commands {
		suspects = append(suspects, c.Suspects...)
	}
	launchOf := func(s *model.Pending) string {
		where := "outside any range"
		if s.Range != "" {
			where = `in "` + display.Label(s.Range) + `"`
		}
		return display.Label(s.Name) + ", launched " + where + atSite(" at ", s.Stack)
	}
	alike := map[string]uint64{}
	for _, s := range suspects {
		alike[launchOf(s)]++
	}
	for _, s := range suspects {
		launch, others := launchOf(s), uint64(0)
		if len(suspects) > maxSeparateSuspects {
			if alike[launch] == 0 {
				continue
			}
			others, alike[launch] = alike[launch]-1, 0
		}
		text := fmt.Sprintf("SUSPECT, if the GPU hung or faulted: %s by %s, was the oldest on its stream not seen to finish in %s",
			launch, s.Process, display.Duration(s.Age))
		if s.Later > 0 {
			text += fmt.Sprintf(". A fault may be from %s after it; CUDA_LAUNCH_BLOCKING=1 would tell", display.Agreeing(s.Later, "the one", "any of the "+display.Count(s.Later)))
		}
		if others > 0 {
			text += ". The same launch is a suspect on " + display.Counted(others, "other stream")
		}
		texts = append(texts, text)
	}
	return texts
}

var kindsOfDamage = []struct {
	reason     event.LossReason
	noun, text string
}{
	{event.LostDetail, "record", "of range ends, calls, graph nodes and names did not fit the buffer; see gpuspan.incomplete on spans"},
	{event.LostStrings, "name", "did not fit the table of names (24 MiB of registered strings, 1,024 categories); format fewer names"},
	{event.LostStacks, "Python stack", "did not fit the table of stacks (16 MiB), so some calls and samples have no line"},
	{event.LostCorrupted, "piece", "of the buffer had been overwritten by the program, with an unknown number of events"},
}

// describeLosses describes each kind of loss that there was.
func describeLosses(l *ledger.Ledger, damage stats.Damage) (losses []string) {
	for reason, n := range l.Lost {
		if n > 0 {
			losses = append(losses, display.Counted(n, "event")+" "+ledger.Reason(reason).Explanation())
		}
	}
	for _, kind := range kindsOfDamage {
		if damage[kind.reason] > 0 {
			losses = append(losses, display.Counted(damage[kind.reason], kind.noun)+" "+kind.text)
		}
	}
	return losses
}
