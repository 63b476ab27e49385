package analysis

import (
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file explains a hang by a rank that was not silent, and so gave no evidence: one that has ended, or is busy with other work.

// A bystander is such a rank, with a collective that it has not entered.
type bystander struct {
	*model.Process
	missed  *model.Collective
	waiting []*model.Silence  // in that collective
	last    *model.Collective // the latest that it entered, in any communicator
}

// lingered returns how long b lived after it entered its last collective. It is unknown, and 0, while b runs.
func (b *bystander) lingered() int64 { return max(b.End-b.last.Time, 0) }

// endedSoon reports whether b ended well before the others were found to hang, by its own clock alone.
func (b *bystander) endedSoon() bool { return b.End != 0 && 2*b.lingered() < b.waiting[0].Limit }

// mayBeWaiting reports whether a collective of b's has not been seen to finish. A rank that waits is no culprit, though
// the job may have been killed before its watchdog spoke.
func (b *bystander) mayBeWaiting() bool {
	for _, c := range b.Communicators {
		if c.Entered != c.Finished {
			return true
		}
	}
	return false
}

// findBystander returns the bystander that ended soonest, or else any that is busy, or nil.
func findBystander(processes []*watched, together []*model.Silence, groups [][]member) (found *bystander) {
	awaited := map[uint64]*bystander{}
	for _, group := range groups {
		latest := latestAwaited(group)
		if latest != nil && latest.Graph == nil && latest.Communicator.ID != 0 {
			awaited[latest.Communicator.ID] = &bystander{missed: latest, waiting: waitingIn(latest, group)}
		}
	}
	silent := silentRanks(together)
	for _, p := range processes {
		// A rank that was paused may have entered the collective unseen.
		if !p.Place.Ranked || silent[p.Place.Rank] || p.Paused > 0 {
			continue
		}
		b := bystanderOf(p.Process, awaited)
		switch {
		case b == nil:
		case b.endedSoon() && (found == nil || !found.endedSoon() || b.lingered() < found.lingered()):
			found = b
		case found == nil && !b.mayBeWaiting():
			found = b
		}
	}
	return found
}

// silentRanks goes by rank and not by process, since one rank may be in several overlapping recordings.
func silentRanks(together []*model.Silence) map[int]bool {
	silent := map[int]bool{}
	for _, s := range together {
		silent[s.Process.Place.Rank] = true
	}
	return silent
}

// bystanderOf returns nil unless p has yet to enter one of the awaited collectives, which are given by communicator.
func bystanderOf(p *model.Process, awaited map[uint64]*bystander) *bystander {
	var b bystander
	var last *model.Collective
	for _, c := range p.Communicators {
		if c.Entered != nil && (last == nil || c.Entered.Time > last.Time) {
			last = c.Entered
		}
		others := awaited[c.ID]
		if others != nil && neverEntered(c.Entered, others.missed) {
			b = *others
		}
	}
	if b.missed == nil || last == nil {
		return nil
	}
	b.Process, b.last = p, last
	return &b
}

// blame fills in the finding of the hang.
func (b *bystander) blame(f *Finding, q *inquiry) {
	f.Of, f.Process, f.Rank = b.Process, b.String(), rankOf(b.Process)
	at := b.last.Time
	if b.endedSoon() {
		at = b.End
	}
	f.At = b.Date(at) - q.origin
	lingered, last := display.Duration(b.lingered()), describeCollective(b.last)
	var instead string
	switch {
	case b.endedSoon() && q.exits[b.Job].Known:
		instead = fmt.Sprintf("it ended %s after it entered %s", lingered, last)
		f.Advice = "Find out why it ended: in its output, and in its host's kernel log if it was killed. It may also have run out of data before the others."
	case b.endedSoon():
		instead = fmt.Sprintf("its events end %s after it entered %s", lingered, last)
		f.Advice = "See whether it has ended, or whether its agent or its host has."
	default:
		instead = "it has been doing something else since " + last
		f.Advice = "See what it does from there on. If that is meant to take so long, as an evaluation on one rank may, raise --hang-after."
	}
	f.Evidence = describeMissed(b.Process, b.missed, instead, b.waiting)
}

// describeWitnesses is for a hang in which every silent rank waits in a collective. It says which other ranks there are.
func describeWitnesses(processes []*watched, together []*model.Silence, waiter *model.Silence) (text string) {
	silent, wentOn := silentRanks(together), map[int]bool{}
	for _, p := range processes {
		// It must have been traced throughout, and have entered the collective in the end.
		if p.Place.Ranked && waiter.Resumed && p.Paused == 0 && p.Date(p.Start) < waiter.Process.Date(waiter.Since) && hasEntered(p.Process, waiter.Collective) {
			wentOn[p.Place.Rank] = true
		}
	}
	var busy, unknown []int
	size := waiter.Process.Place.Size
	for rank := range min(size, maxSilentProcesses) {
		switch {
		case silent[rank]:
		case wentOn[rank]:
			busy = append(busy, rank)
		default:
			unknown = append(unknown, rank)
		}
	}
	if busy != nil {
		text = fmt.Sprintf(" Meanwhile %s made progress, so the wait may have been for other work there, such as an evaluation.", listRanks(busy))
	}
	if unknown != nil {
		text += fmt.Sprintf(" There is no evidence here from %s, which may have ended, or be busy, paused or on another host.", listRanks(unknown))
	}
	if text == "" && size > 1 {
		return " Every rank waits in a collective, so the network or a GPU may have failed."
	}
	return text
}

func hasEntered(p *model.Process, c *model.Collective) bool {
	return slices.ContainsFunc(p.Communicators, func(own *model.Communicator) bool {
		return own.ID == c.Communicator.ID && !neverEntered(own.Entered, c)
	})
}
