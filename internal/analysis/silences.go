package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file keeps the watchdog's evidence, and words it for every output.

// A Watch keeps the latest silences of each process, up to these limits.
const maxSilencesEach, maxSilentProcesses = 4, 1 << 14

type silences struct {
	processes []*model.Process // in the order of their first silences
	of        map[*model.Process][]*model.Silence
}

// Silenced implements [model.SilenceObserver].
func (w *Watch) Silenced(s *model.Silence) {
	if s.Over {
		return // it is kept already
	}
	all := &w.silences
	w.noteStart(s.Process)
	kept := all.of[s.Process]
	if kept == nil {
		all.processes = append(all.processes, s.Process)
	}
	if len(kept) == maxSilencesEach {
		// Idle time goes first, so that a server's quiet nights do not push a hang out.
		i := max(slices.IndexFunc(kept, func(old *model.Silence) bool { return !old.IsHang() }), 0)
		kept = slices.Delete(kept, i, i+1)
	}
	lazy.Set(&all.of, s.Process, append(kept, s))
	if len(all.processes) > maxSilentProcesses {
		delete(all.of, all.processes[0])
		all.processes = all.processes[1:]
	}
}

// Silenced implements [model.SilenceObserver].
func (a *Analysis) Silenced(s *model.Silence) { a.watch.Silenced(s) }

func (all *silences) each(yield func(*model.Silence) bool) {
	for _, p := range all.processes {
		for _, s := range all.of[p] {
			if !yield(s) {
				return
			}
		}
	}
}

// DescribeSilence words a silence printably, as it was when it was found. It leaves out the last full stop.
func DescribeSilence(s *model.Silence) string {
	text := fmt.Sprintf("%s has made no progress for %s", display.Printable(s.Process.String()), display.Duration(s.Found-s.Since))
	if s.Usual > 0 {
		text += ", though a step takes " + display.Duration(s.Usual)
	}
	text += ": " + describeReason(s)
	place := describePlace(s)
	if place != "" {
		text += "; it " + place
	}
	return text
}

func describeReason(s *model.Silence) string {
	switch s.Reason {
	case model.LoadingCode:
		return "it is loading or compiling code"
	case model.Checkpointing:
		return "it is writing a checkpoint"
	case model.Stopped:
		return "it is stopped, by a signal or a debugger"
	case model.UnfinishedCollective:
		var stack *event.Stack
		if s.Launch != nil {
			stack = s.Launch.Stack
		}
		return "it waits in " + describeCollective(s.Collective) + strings.Replace(atStack(stack), " at ", ", launched at ", 1)
	case model.UnfinishedLaunch:
		return fmt.Sprintf("%s%s has not finished", display.Label(s.Launch.Name), launchedIn(s.Launch))
	case model.UnfinishedCall:
		return "a CUDA call has not returned"
	case model.UnfinishedStep:
		return "its step has not ended"
	}
	return "nothing is unfinished"
}

func describeCollective(c *model.Collective) string {
	switch c.Op {
	case model.Send:
		return fmt.Sprintf("%s to rank %d of its communicator", c, c.Peer)
	case model.Receive:
		return fmt.Sprintf("%s from rank %d of its communicator", c, c.Peer)
	default:
		return c.String()
	}
}

func launchedIn(launch *model.Ongoing) string {
	var text string
	if launch.Range != "" {
		text = " in " + quoted(launch.Range)
	}
	text += atStack(launch.Stack)
	if text == "" {
		return ""
	}
	return ", launched" + text + ","
}

func describeSite(site model.Site) string {
	var paths display.Paths
	paths.Add(site.File)
	return DescribeSite(site, false, &paths, "")
}

// describePlace completes a sentence about a silent process with where its main thread is. It is empty if that is unknown.
func describePlace(s *model.Silence) string {
	if len(s.Threads) == 0 {
		return ""
	}
	t, site := &s.Threads[0], model.SiteOf(s.Threads[0].Stack)
	var parts []string
	switch {
	case site.Known() && !t.Stale:
		parts = append(parts, "at "+describeSite(site))
	case site.Known():
		parts = append(parts, fmt.Sprintf("somewhere after %s, where it was %s earlier", describeSite(site), display.Duration(s.Found-t.StackTime)))
	}
	if t.Call != nil {
		parts = append(parts, "in a call ("+t.Call.Name+")")
	} else if t.State != 0 {
		parts = append(parts, t.State.String())
	}
	if t.Open > 0 {
		parts = append(parts, "in "+quoted(t.Ranges[len(t.Ranges)-1].Name))
	}
	if parts == nil {
		return ""
	}
	return "is " + strings.Join(parts, ", ")
}

// A Silence is a [model.Silence] as a report gives it.
type Silence struct {
	Kind        string `json:"kind"` // hang or idle
	Reason      string `json:"reason"`
	Description string `json:"description"`
	Process     string `json:"process"`
	Rank        *int   `json:"rank,omitempty"`
	At          int64  `json:"at_ns"` // of the latest progress, since the earliest run began
	Duration    int64  `json:"duration_ns"`
	Resumed     bool   `json:"resumed"`

	Threads       []SilentThread       `json:"threads"`
	Communicators []SilentCommunicator `json:"communicators,omitempty"`
}

// A SilentCommunicator names the last collectives that a silent process entered and finished in one communicator.
type SilentCommunicator struct {
	ID       string `json:"id"`
	Entered  string `json:"entered,omitempty"`
	Finished string `json:"finished,omitempty"`
}

// DescribeCommunicator words c for a report or a span.
func DescribeCommunicator(c *model.SilentCommunicator) SilentCommunicator {
	shown := SilentCommunicator{ID: c.String()}
	if c.Entered != nil {
		shown.Entered = describeCollective(c.Entered)
	}
	if c.Finished != nil {
		shown.Finished = describeCollective(c.Finished)
	}
	return shown
}

// A SilentThread is a [model.SilentThread] as a report gives it.
type SilentThread struct {
	ID       uint32   `json:"id"`
	Name     string   `json:"name"`
	Ranges   []string `json:"ranges"` // from the outermost
	Call     string   `json:"call,omitempty"`
	State    string   `json:"state,omitempty"`
	Site     string   `json:"site,omitempty"`
	Stack    []string `json:"stack,omitempty"`        // FILE:LINE FUNCTION, from the innermost
	StackAge int64    `json:"stack_age_ns,omitempty"` // set if the thread may have moved on since
}

// SilenceKind returns "hang" or "idle".
func SilenceKind(s *model.Silence) string {
	if s.IsHang() {
		return "hang"
	}
	return "idle"
}

// result returns the silences by process, with times since origin.
func (all *silences) result(origin int64) (list []Silence) {
	for s := range all.each {
		shown := Silence{
			Kind: SilenceKind(s), Reason: s.Reason.String(), Description: DescribeSilence(s), Process: s.Process.String(), Rank: rankOf(s.Process),
			At: s.Process.Date(s.Since) - origin, Duration: s.Duration(), Resumed: s.Resumed, Threads: []SilentThread{},
		}
		for i := range s.Threads {
			shown.Threads = append(shown.Threads, silentThread(&s.Threads[i], s.Found))
		}
		for i := range s.Communicators {
			shown.Communicators = append(shown.Communicators, DescribeCommunicator(&s.Communicators[i]))
		}
		list = append(list, shown)
	}
	return list
}

func silentThread(t *model.SilentThread, now int64) SilentThread {
	shown := SilentThread{ID: t.ID, Name: t.Name, Ranges: []string{}, Site: model.SiteOf(t.Stack).String()}
	for _, r := range t.Ranges {
		shown.Ranges = append(shown.Ranges, r.Name)
	}
	if t.Call != nil {
		shown.Call = t.Call.Name
	}
	if t.State != 0 {
		shown.State = t.State.String()
	}
	if t.Stack == nil {
		return shown
	}
	for _, f := range t.Stack.Frames {
		shown.Stack = append(shown.Stack, model.Site{Frame: f}.String()+" "+f.Function)
	}
	if t.Stale {
		shown.StackAge = now - t.StackTime
	}
	return shown
}
