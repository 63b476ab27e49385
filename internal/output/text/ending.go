package text

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// signalOf returns the signal that ended a run, or 0. A shell that ran the program reports its signal
// as a status above 128.
func signalOf(exit job.Exit) syscall.Signal {
	switch {
	case exit.Signal != 0:
		return syscall.Signal(exit.Signal)
	case exit.Code > 128 && exit.Code < 128+32:
		return syscall.Signal(exit.Code - 128)
	}
	return 0
}

// signalName returns a name such as SIGSEGV.
func signalName(signal syscall.Signal) string {
	name := unix.SignalName(signal)
	if name == "" {
		return fmt.Sprintf("signal %d", int(signal))
	}
	return name
}

// AskedToStop reports whether a run was ended in one of the usual ways of stopping a healthy program.
func AskedToStop(exit job.Exit) bool {
	signal := signalOf(exit)
	return signal == unix.SIGINT || signal == unix.SIGTERM || signal == unix.SIGHUP || signal == unix.SIGPIPE
}

// Ending completes a sentence that begins with a program's name. It is empty unless the run failed.
func Ending(exit job.Exit) string {
	signal := signalOf(exit)
	switch {
	case exit.Signal != 0:
		return fmt.Sprintf("was killed by %s (status %d)", signalName(signal), exit.Code)
	case signal != 0:
		return fmt.Sprintf("ended with status %d, which is how a shell reports %s", exit.Code, signalName(signal))
	case exit.Code != 0:
		return fmt.Sprintf("ended with status %d", exit.Code)
	}
	return ""
}

var activities = [...]string{
	stats.Marked:        "the mark",
	stats.RangeStarted:  "the start of the range",
	stats.RangeEnded:    "the end of the range",
	stats.Launched:      "a launch of",
	stats.LaunchedGraph: "a launch of a graph",
	stats.Called:        "the call",
	stats.NeverReturned: "a call that never returned,",
}

// lastActivity says printably what a run did last, or returns "" if it did nothing.
func lastActivity(run *stats.Run) string {
	a := &run.Last
	if a.Process == nil {
		return ""
	}
	text := activities[a.Kind]
	if a.Name != "" {
		text += ` "` + display.Label(a.Name) + `"`
	} else if a.Kind == stats.Launched {
		text = "a launch"
	}
	if name, ok := a.Within(); ok {
		text += `, in "` + display.Label(name) + `"`
	}
	text += atSite(", at ", a.Stack)
	if a.Process.PID != run.Command.PID {
		text += ", by " + display.Printable(a.Process.String())
	}
	return text + ", " + display.Duration(a.Time-run.Command.Job.Time) + " into the run" + lastSeen(a)
}

// lastSeen returns a clause on where the process went after its last activity, if it was sampled there.
func lastSeen(a *stats.LastActivity) string {
	s := &a.Process.LastSample
	if s.Time <= a.Time || s.Age > 0 || s.Stack == nil {
		return ""
	}
	text := "; " + display.Duration(s.Time-a.Time) + " later it was"
	if s.State != 0 {
		text += " " + s.State.String()
	}
	return text + atSite(" at ", s.Stack)
}

// postmortem says, in printable sentences without the last full stop, what a run was doing when it
// died, and whether a kernel is suspected. last is from [lastActivity].
func postmortem(last string, suspects []string) string {
	text := "It had made no range, mark or CUDA call."
	if last != "" {
		text = "Its last activity was " + last + "."
	}
	switch len(suspects) {
	case 0:
		return text + " No kernel is suspected"
	case 1:
		return fmt.Sprintf("%s The kernel %s is suspected", text, display.Label(suspects[0]))
	}
	return fmt.Sprintf("%s The kernel %s and %s are suspected", text, display.Label(suspects[0]), display.Counted(uint64(len(suspects)-1), "other"))
}

// suspectNames returns the names of a run's suspects.
func suspectNames(command *model.Process) (names []string) {
	for _, s := range command.Suspects {
		names = append(names, s.Name)
	}
	return names
}
