package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// describedRuns is how many runs that failed, and how many others, get a sentence of their own.
const describedRuns = 4

// listedRuns is how many further runs that failed in one way are named.
const listedRuns = 16

// A Run is what one recording was of.
type Run struct {
	File     string    `json:"file"`
	Program  string    `json:"program"`
	Host     string    `json:"host"`
	Job      string    `json:"job,omitempty"`
	Start    time.Time `json:"start"`
	Duration int64     `json:"duration_ns"`
	ExitCode *int      `json:"exit_code"` // nil if unknown

	Signal       string   `json:"signal,omitempty"`        // that ended it, such as SIGSEGV
	LastActivity string   `json:"last_activity,omitempty"` // if a signal did, or the recording lacks its end
	Suspects     []string `json:"suspects,omitempty"`      // the kernels that may have hung or faulted

	exit job.Exit
}

func runOf(from *stats.Run) Run {
	c := from.Command
	run := Run{
		File: from.Path, Program: c.Job.Program, Host: c.Job.Host(), Job: c.Job.ID(c.Place),
		Start: time.Unix(0, from.Start).UTC(), Duration: from.End - from.Start, Suspects: suspectNames(c), exit: c.Exit,
	}
	if c.Exit.Known {
		run.ExitCode = &c.Exit.Code
	}
	if signalOf(c.Exit) != 0 {
		run.Signal = signalName(signalOf(c.Exit))
	}
	if run.died() {
		run.LastActivity = lastActivity(from)
	}
	return run
}

func (run *Run) endIsMissing() bool { return !run.exit.Known && !run.exit.Stopped }

func (run *Run) died() bool { return run.Signal != "" || run.endIsMissing() }

// ending completes a sentence about a run. It is empty unless the run failed.
func (run *Run) ending() string {
	if run.endIsMissing() {
		return "did not have its end recorded"
	}
	return Ending(run.exit)
}

// blame is lowest for the failures that are likeliest to have caused the others. When one rank
// fails, its launcher stops the rest.
func (run *Run) blame() int {
	switch {
	case AskedToStop(run.exit):
		return 3
	case run.Signal != "":
		return 0
	case run.exit.Known:
		return 1
	}
	return 2
}

func (r *Report) describeRun(run *Run) string {
	line := fmt.Sprintf("%s ran for %s", run.Program, display.Duration(run.Duration))
	if run.Host != "" {
		line += fmt.Sprintf(" on %s, from %s", run.Host, run.Start.Format("2006-01-02 15:04:05 MST"))
	}
	if run.ending() != "" {
		line += ", and " + run.ending()
		if len(r.Runs) > 1 {
			line = run.File + ": " + line
		}
	}
	line = display.Printable(line) + "."
	if run.Signal != "" || run.LastActivity != "" {
		line += " " + postmortem(run.LastActivity, run.Suspects) + "."
	}
	return line
}

// Failed says, in printable sentences, which runs failed and how. None is left out.
func (r *Report) Failed() []string { return r.failed(nil) }

func (r *Report) failed(source *sources) (lines []string) {
	lines = describeDeaths(&r.Memory, source)
	failed := slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.ending() == "" })
	slices.SortStableFunc(failed, func(a, b Run) int { return cmp.Compare(a.blame(), b.blame()) })
	var endings []string
	files := map[string][]string{}
	for i, run := range failed {
		if i < describedRuns {
			lines = append(lines, r.describeRun(&run))
			continue
		}
		if files[run.ending()] == nil {
			endings = append(endings, run.ending())
		}
		files[run.ending()] = append(files[run.ending()], run.File)
	}
	for _, ending := range endings {
		names := files[ending]
		if len(names) > listedRuns {
			names = append(names[:listedRuns], "and "+display.Count(uint64(len(names)-listedRuns))+" more, which --json lists")
		}
		lines = append(lines, display.Printable(fmt.Sprintf("The run of each of these recordings also %s: %s.", ending, strings.Join(names, ", "))))
	}
	return lines
}

// Overview says, in printable sentences, which runs did not fail, and how much happened in all runs.
func (r *Report) Overview() (lines []string) {
	healthy := slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.ending() != "" })
	for _, run := range healthy[:min(len(healthy), describedRuns)] {
		lines = append(lines, r.describeRun(&run))
	}
	if len(healthy) > describedRuns {
		more := uint64(len(healthy) - describedRuns)
		lines = append(lines, fmt.Sprintf("There %s %s.", display.Agreeing(more, "is", "are"), display.Counted(more, "more recording")))
	}
	e := &r.Events
	return append(lines, fmt.Sprintf("%s, %s, %s.", display.Counted(e.Ranges, "range"), display.Counted(e.Marks, "mark"), display.Counted(e.GPUOps, "GPU operation")))
}
