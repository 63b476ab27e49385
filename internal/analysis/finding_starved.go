package analysis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

var starvedAdvice = advice{
	native:  "Find what the host does in that gap, such as reading or preparing input. Do it on another thread, or queue the GPU's work first so that the two overlap.",
	python:  "Find what the host does in that gap, such as reading or preparing input. Do it ahead in another thread or process, or move it to the GPU.",
	pytorch: "If the gap is the DataLoader's, give it more workers (num_workers, persistent_workers) or less to do for each sample. Otherwise move logging and other host work out of the step.",
	jax:     "If the gap is the input pipeline's, prepare batches ahead in another thread or process. Otherwise move logging and other host work out of the step.",
}

// adviceByState is for a host whose state during the gaps is known.
var adviceByState = map[event.ThreadState]string{
	event.Running:           "The thread computes on the CPU meanwhile. Do that work ahead in another thread or process, do less of it, or move it to the GPU.",
	event.Sleeping:          "The thread is blocked meanwhile, as on a timer, a lock, a queue or the network. Start what it waits for earlier, or wait for it on another thread.",
	event.WaitingForDisk:    "The thread waits for the disk meanwhile. Read ahead on another thread, or keep the data in memory or on a faster disk.",
	event.WaitingForGIL:     "Another Python thread holds the GIL meanwhile, so this line only waits for it. Move that thread's work to another process, or into code that releases the GIL.",
	event.CollectingGarbage: "Python collects garbage meanwhile, which any line may set off. Call gc.freeze() after the set-up, raise gc.set_threshold, or keep fewer objects alive.",
}

// adviceOnStarving fits the advice to where the host was, if that is known. The caveat ends the advice, and may be empty.
func adviceOnStarving(p *watched, c *Culprit) (advice, caveat string) {
	in := func(file string) bool {
		return c.Stack != nil && !c.After && slices.ContainsFunc(c.Stack.Frames, func(f event.Frame) bool { return strings.HasSuffix(f.File, file) })
	}
	switch {
	case c.state == event.WaitingForGIL || c.state == event.CollectingGarbage:
	case in("torch/utils/data/_utils/fetch.py"):
		return "The DataLoader loads in the training process itself. Give it workers (num_workers, persistent_workers), or less to do for each sample.", ""
	case in("torch/utils/data/dataloader.py"):
		return "The loop waits for the DataLoader. Give it more workers (num_workers) that last (persistent_workers), or less to do for each sample.", ""
	case c.state == 0:
		return starvedAdvice[p.framework()], serverCaveat
	case c.state == event.Sleeping:
		caveat = serverCaveat
	}
	return adviceByState[c.state], caveat
}

const (
	starved      = "starved"
	starvedTitle = "Starved: the GPU waits while the host does something else"
	serverCaveat = " A server that waits for work looks the same."
)

// findStarved looks for a GPU that is idle for a tenth of each step while the host is away from CUDA.
func findStarved(q *inquiry, s *subject) {
	if s.loop == nil {
		findStarvedOutsideSteps(q, s)
		return
	}
	idle, example := s.Idle[model.IdleHost], s.example(idleFor(model.IdleHost))
	gap, share := length(example.gaps[model.IdleHost]), 0.1
	if 2*gap < example.Idle[model.IdleHost] {
		share = 0.2 // any interpreter pauses here and there
	}
	// Brief pauses among larger gaps of other causes are only the host's way from one launch to the next.
	brief := gap < int64(time.Millisecond) && largestCause(&s.Usage) != model.IdleHost
	if brief || !s.costs(idle, share, model.IdleHost) {
		return
	}
	f := Finding{
		Kind: starved, Title: starvedTitle, Stake: idle,
		Evidence: fmt.Sprintf("The GPU stood idle for %s while the host was away from CUDA.%s", s.portion(idle), longestGap(example)),
	}
	f.accuse(s.times(model.IdleHost), idle)
	advice, caveat := adviceOnStarving(s.process, &f.Culprit)
	f.Advice = advice
	// Short waits find the GPU idle already, so taking them out would change nothing.
	if 2*s.Waits.Count >= s.count && reaches(s.Waits.Time, 0.02, s.time) {
		f.Evidence += fmt.Sprintf(" The host also waited for the GPU %s, for %s a step.",
			s.waits(example), display.Duration(s.mean(s.Waits.Time)))
		f.Advice += " Without the wait, the host's work could overlap with the GPU's."
	}
	f.Advice += caveat
	q.foundIn(s, f, model.IdleHost, example)
}

func longestGap(t *turn) string {
	gap := t.gaps[model.IdleHost]
	if length(gap) == 0 {
		return ""
	}
	return fmt.Sprintf(" One such gap lasted %s, before %s.", display.Duration(length(gap)), quoted(gap.Next))
}

// findStarvedOutsideSteps looks for a host that keeps leaving the GPU idle, for half of all the time. The
// longest gap does not count, and compiling must take less, or else any program's start-up would be a fault.
func findStarvedOutsideSteps(q *inquiry, s *subject) {
	idle := s.Idle[model.IdleHost]
	repeated, whole, when := idle-s.stretches.longest, s.time, "from its first work to its last"
	if s.beside != nil {
		whole, when = whole+s.beside.Steady.Sum, "since the first steady step"
	}
	if s.serving || repeated < max(int64(time.Second), s.Idle[model.IdleCompile]) || !reaches(idle, 0.5, whole) {
		return
	}
	example := s.example(idleFor(model.IdleHost))
	f := Finding{
		Kind: starved, Title: starvedTitle, Stake: idle,
		Evidence: fmt.Sprintf("Outside any step, the GPU stood idle for %s while the host was away from CUDA. That is %s of the %s %s.%s",
			display.Duration(idle), display.Share(idle, whole), display.Duration(whole), when, longestGap(example)),
	}
	f.accuse(s.times(model.IdleHost), idle)
	advice, caveat := adviceOnStarving(s.process, &f.Culprit)
	f.Advice = advice + caveat
	q.foundIn(s, f, model.IdleHost, example)
}

// findStarvedRequests looks for a usual request that spends half of its time away from CUDA. Stretches cannot
// tell that from a server's waiting for work, so this takes what is left of the request's own time.
func findStarvedRequests(q *inquiry) {
	for _, p := range q.parts {
		operations := operationsOf(&p.serving.Usage)
		if operations == 0 {
			continue
		}
		feeding := float64(p.serving.IdleTime()-p.serving.Idle[model.IdleHost]) / float64(operations)
		for _, s := range p.series {
			ordinary, _ := s.turns.split()
			all := sumOf(ordinary)
			away := min(all.time-max(all.Busy, all.Waits.Time)-int64(feeding*float64(all.Launches)), p.serving.Idle[model.IdleHost])
			if !s.requests || all.count < minRepeats || all.Launches == 0 || !reaches(away, 0.5, all.time) || !reaches(away, 0.1, p.whole) {
				continue
			}
			f := Finding{
				Kind: starved, Title: starvedTitle, Stake: away,
				Evidence: fmt.Sprintf("A usual %s takes %s, and for about %s of that the host is away from CUDA. Its work keeps the GPU busy for %s.",
					quoted(s.pattern), display.Duration(all.mean(all.time)), display.Duration(all.mean(away)), display.Duration(all.mean(all.Busy))),
				Advice: "Find what the host does in a request, such as parsing, preparing input or waiting for a lock. Make that faster, or serve several requests at once.",
			}
			latest := slices.DeleteFunc(slices.Clone(s.latest), func(t stay) bool { return t.end-t.start > ordinary[len(ordinary)-1].longest.duration() })
			f.accuse(p.timesDuring(q.sites, latest...).of(model.IdleHost), all.mean(away)*int64(len(latest)))
			if f.Stack != nil && !f.After {
				f.Advice = "Make that line faster, or serve several requests at once."
			}
			q.found(f, placeOf(p.watched, &ordinary[len(ordinary)/2].longest, false, model.IdleHost), 0)
		}
	}
}
