package summary

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// Signal returns the signal that ended a run, or 0. A shell that ran the program reports its signal
// as a status above 128.
func Signal(exit job.Exit) syscall.Signal {
	switch {
	case exit.Signal != 0:
		return syscall.Signal(exit.Signal)
	case exit.Code > 128 && exit.Code < 128+32:
		return syscall.Signal(exit.Code - 128)
	}
	return 0
}

// SignalName returns a name such as SIGSEGV.
func SignalName(signal syscall.Signal) string {
	name := unix.SignalName(signal)
	if name == "" {
		return fmt.Sprintf("signal %d", int(signal))
	}
	return name
}

// AskedToStop reports whether a run was ended in one of the usual ways of stopping a healthy program.
func AskedToStop(exit job.Exit) bool {
	signal := Signal(exit)
	return signal == unix.SIGINT || signal == unix.SIGTERM || signal == unix.SIGHUP || signal == unix.SIGPIPE
}

// Ending completes a sentence that begins with a program's name. It is empty unless the run failed.
func Ending(exit job.Exit) string {
	switch signal := Signal(exit); {
	case exit.Signal != 0:
		return fmt.Sprintf("was killed by %s (status %d)", SignalName(signal), exit.Code)
	case signal != 0:
		return fmt.Sprintf("ended with status %d, which is how a shell reports %s", exit.Code, SignalName(signal))
	case exit.Code != 0:
		return fmt.Sprintf("ended with status %d", exit.Code)
	}
	return ""
}

// A LastActivity finds the last thing that a run began to do. The zero value is ready to use.
type LastActivity struct {
	process    *model.Process
	time       int64
	what, name string // as in: a launch of, saxpy

	// The innermost range that was open when its process ended.
	open struct {
		process    *model.Process
		name       string
		start, end int64
	}
}

// Add looks at a trace. It follows only the path to the trace's latest event.
func (a *LastActivity) Add(t *model.Trace) {
	for r := t.Root; ; r = r.Ranges[len(r.Ranges)-1] {
		a.addRange(t.Process, r)
		if len(r.Ranges) == 0 {
			return
		}
	}
}

func (a *LastActivity) addRange(p *model.Process, r *model.Range) {
	switch {
	case r.Kind == model.LoneMark:
		a.note(p, r.Start, "the mark", r.Name)
	case !r.IsRange():
	case !r.Unfinished:
		a.note(p, r.End, "the end of the range", r.Name)
	default:
		a.note(p, r.Start, "the start of the range", r.Name)
		if r.End > a.open.end || r.End == a.open.end && r.Start >= a.open.start {
			a.open.process, a.open.name, a.open.start, a.open.end = p, r.Name, r.Start, r.End
		}
	}
	if len(r.Marks) > 0 {
		m := &r.Marks[len(r.Marks)-1]
		a.note(p, m.Time, "the mark", m.Name)
	}
	var stall *model.Stall
	var launch *model.Launch
	for s, l := range r.Calls() {
		stall, launch = s, l
	}
	if launch == nil && stall != nil {
		launch = &model.Launch{Call: stall.Call}
	}
	if launch != nil {
		a.addCall(p, stall, launch)
	}
}

func (a *LastActivity) addCall(p *model.Process, s *model.Stall, l *model.Launch) {
	switch {
	case l.Time < a.time:
	case l.Outcome != 0:
		a.note(p, l.Time, "a launch of", l.Name)
	case l.Op == event.OpGraph:
		a.note(p, l.Time, "a launch of a graph", "")
	case len(l.Work) > 0:
		a.note(p, l.Time, "a launch of", l.Work[0].Name())
	case s != nil && l.Unfinished:
		a.note(p, l.Time, "a call that never returned,", s.Kind.String())
	case s != nil:
		a.note(p, l.Time, "the call", s.Kind.String())
	default:
		a.note(p, l.Time, "a launch", "")
	}
}

func (a *LastActivity) note(p *model.Process, time int64, what, name string) {
	if time >= a.time {
		a.process, a.time, a.what, a.name = p, time, what, name
	}
}

// Describe says printably what the last activity of command's run was, or returns "" if there was none.
func (a *LastActivity) Describe(command *model.Process) string {
	if a.process == nil {
		return ""
	}
	text := a.what
	if a.name != "" {
		text += ` "` + display.Label(a.name) + `"`
	}
	if a.open.process == a.process && a.open.end >= a.time && a.open.start < a.time {
		text += `, in "` + display.Label(a.open.name) + `"`
	}
	if a.process.PID != command.PID {
		text += ", by " + display.Printable(a.process.String())
	}
	return text + ", " + display.Duration(a.time-command.Job.Time) + " into the run"
}

// Postmortem says, in printable sentences without the last full stop, what a run was doing when it
// died, and whether a kernel is suspected. last is from [LastActivity.Describe].
func Postmortem(last string, suspects []string) string {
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

// SuspectNames returns the names of a run's suspects.
func SuspectNames(command *model.Process) (names []string) {
	for _, s := range command.Suspects {
		names = append(names, s.Name)
	}
	return names
}

// death is for a run that a signal ended.
func (s *Summary) death(line printer) {
	c := s.command
	if c != nil && Signal(c.Exit) != 0 && s.Ledger.Events() > 0 {
		line("%s %s. %s.", display.Label(c.Job.Program), Ending(c.Exit), Postmortem(s.last.Describe(c), SuspectNames(c)))
	}
}
