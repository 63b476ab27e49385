package stats

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// An ActivityKind is a kind of thing that a program does.
type ActivityKind uint8

// The kinds of [LastActivity].
const (
	Marked ActivityKind = iota + 1
	RangeStarted
	RangeEnded
	Launched // Name is empty if the work is unknown
	LaunchedGraph
	Called        // a wait or a load
	NeverReturned // from a wait or a load
)

// A LastActivity is the last thing that a run began to do. The zero value has seen nothing.
type LastActivity struct {
	Process *model.Process // nil if there was no activity
	Time    int64
	Kind    ActivityKind
	Name    string
	Stack   *event.Stack // nil if none was taken

	// This is the innermost range that was open when its process ended.
	open struct {
		process    *model.Process
		name       string
		start, end int64
	}
}

// Add looks at a trace. It does not walk all of it, but follows only the path to its latest event.
func (a *LastActivity) Add(t *model.Trace) {
	for r := t.Root; ; r = r.Ranges[len(r.Ranges)-1] {
		a.addRange(t.Process, r)
		if len(r.Ranges) == 0 {
			return
		}
	}
}

// Within returns the name of the unfinished range that the activity was in, if there is one.
func (a *LastActivity) Within() (name string, ok bool) {
	return a.open.name, a.open.process == a.Process && a.open.end >= a.Time && a.open.start < a.Time
}

func (a *LastActivity) addRange(p *model.Process, r *model.Range) {
	switch {
	case r.Kind == model.LoneMark:
		a.note(p, r.Start, Marked, r.Name, r.Stack)
	case !r.IsRange():
	case !r.Unfinished:
		a.note(p, r.End, RangeEnded, r.Name, nil)
	default:
		a.note(p, r.Start, RangeStarted, r.Name, r.Stack)
		if r.End > a.open.end || r.End == a.open.end && r.Start >= a.open.start {
			a.open.process, a.open.name, a.open.start, a.open.end = p, r.Name, r.Start, r.End
		}
	}
	if len(r.Marks) > 0 {
		m := &r.Marks[len(r.Marks)-1]
		a.note(p, m.Time, Marked, m.Name, m.Stack)
	}
	if len(r.Launches) > 0 {
		a.addLaunch(p, r.Launches[len(r.Launches)-1])
	}
	if len(r.Stalls) > 0 {
		a.addStall(p, r.Stalls[len(r.Stalls)-1])
	}
}

func (a *LastActivity) addLaunch(p *model.Process, l *model.Launch) {
	switch {
	case l.Time < a.Time:
	case l.Outcome != 0:
		a.note(p, l.Time, Launched, l.Name, l.Stack)
	case l.Op == event.OpGraph:
		a.note(p, l.Time, LaunchedGraph, "", l.Stack)
	case len(l.Work) > 0:
		a.note(p, l.Time, Launched, l.Work[0].Name(), l.Stack)
	default:
		a.note(p, l.Time, Launched, "", l.Stack)
	}
}

func (a *LastActivity) addStall(p *model.Process, s *model.Stall) {
	l := s.Launch
	switch {
	case l != nil && (l.Outcome != 0 || l.Op == event.OpGraph || len(l.Work) > 0): // its work says more
	case s.Unfinished:
		a.note(p, s.Time, NeverReturned, s.Kind.String(), s.Stack)
	default:
		a.note(p, s.Time, Called, s.Kind.String(), s.Stack)
	}
}

func (a *LastActivity) note(p *model.Process, time int64, kind ActivityKind, name string, stack *event.Stack) {
	if time >= a.Time {
		a.Process, a.Time, a.Kind, a.Name, a.Stack = p, time, kind, name, stack
	}
}
