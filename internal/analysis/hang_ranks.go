package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file compares the collectives of the ranks that were silent together. It goes by the collectives' identities, and not by time.

// A verdict says which process holds the others up.
type verdict struct {
	culprit          *model.Silence
	evidence, advice string
	stack            *event.Stack // of the guilty call; nil if that is where the culprit is now
	onlyWaits        bool         // the culprit waits in a collective, for a rank that gave no evidence or for the network
}

// A member is one silent process's view of a communicator.
type member struct {
	*model.Silence
	view *model.SilentCommunicator
}

// membersOf returns the members of each communicator, and those of each graph's replays.
func membersOf(together []*model.Silence) (groups [][]member) {
	positions := map[channel]int{}
	for _, s := range together {
		for i := range s.Communicators {
			view := &s.Communicators[i]
			key := channel{communicator: view.ID}
			if view.Entered != nil && view.Entered.Graph != nil {
				key.captured = view.Entered.Graph.Sequence + 1 // which may be unknown, and so 0
			}
			position, known := positions[key]
			if !known {
				position, positions[key], groups = len(groups), len(groups), append(groups, nil)
			}
			groups[position] = append(groups[position], member{s, view})
		}
	}
	return groups
}

// isShared reports whether every rank of c's communicator gives c the same number.
func isShared(c *model.Collective) bool { return c != nil && c.Sequence != 0 && !c.Op.HasPeer() }

// awaited returns the collective of the communicator in which m waits, or nil.
func (m member) awaited() *model.Collective {
	if m.Reason != model.UnfinishedCollective || len(m.view.Unfinished) == 0 || !isShared(m.view.Unfinished[0].Collective) {
		return nil
	}
	return m.view.Unfinished[0].Collective
}

// neverEntered reports whether a process whose latest call was entered, which may be nil, has yet to reach c.
func neverEntered(entered, c *model.Collective) bool {
	return entered == nil || isShared(entered) && entered.Sequence < c.Sequence
}

// findMismatch looks for ranks that have entered different collectives under one number. It blames those that are fewest.
func findMismatch(groups [][]member) *verdict {
	type call struct {
		op    model.CollectiveOp
		bytes uint64
	}
	type side struct {
		model.SilentCollective
		ranks []*model.Silence
	}
	for _, group := range groups {
		var first *model.Collective
		for _, m := range group {
			c := m.awaited()
			if c != nil && (first == nil || c.Sequence < first.Sequence) {
				first = c
			}
		}
		// Without an ID, several communicators count as one, and their calls rightly differ.
		if first == nil || group[0].view.ID == 0 {
			continue
		}
		var sides []*side
		byCall := map[call]*side{}
		for _, m := range group {
			known := append(slices.Clone(m.view.Unfinished), model.SilentCollective{Collective: m.view.Entered}, model.SilentCollective{Collective: m.view.Finished})
			i := slices.IndexFunc(known, func(c model.SilentCollective) bool { return isShared(c.Collective) && c.Sequence == first.Sequence })
			if i < 0 {
				continue
			}
			key := call{known[i].Op, known[i].Bytes}
			if byCall[key] == nil {
				byCall[key] = &side{SilentCollective: known[i]}
				sides = append(sides, byCall[key])
			}
			byCall[key].ranks = append(byCall[key].ranks, m.Silence)
		}
		if len(sides) < 2 {
			continue
		}
		slices.SortStableFunc(sides, func(a, b *side) int { return cmp.Compare(len(a.ranks), len(b.ranks)) })
		entered := func(s *side) string {
			return fmt.Sprintf("%s entered %s of %s%s", listSilent(s.ranks), s.Collective, display.Bytes(int64(s.Bytes)), atStack(s.Stack))
		}
		fewest, most := sides[0], sides[len(sides)-1]
		return &verdict{
			culprit: fewest.ranks[0], stack: fewest.Stack, evidence: entered(fewest) + ", but " + entered(most) + ".",
			advice: "Every rank must call the same collectives, in the same order and with the same sizes. Look for a branch that depends on the rank or on its data.",
		}
	}
	return nil
}

// latestAwaited returns the latest collective in which any of the group waits, or nil. Ranks may wait in different ones,
// since the root of a broadcast need not wait for it.
func latestAwaited(group []member) (latest *model.Collective) {
	for _, m := range group {
		c := m.awaited()
		if c != nil && (latest == nil || c.Sequence > latest.Sequence) {
			latest = c
		}
	}
	return latest
}

func waitingIn(c *model.Collective, group []member) (waiting []*model.Silence) {
	for _, m := range group {
		if m.awaited() != nil && m.awaited().Sequence == c.Sequence {
			waiting = append(waiting, m.Silence)
		}
	}
	return waiting
}

// findAbsentee looks for the most suspicious rank that has not entered a collective in which others wait.
func findAbsentee(groups [][]member) *verdict {
	var absent member
	var missed *model.Collective
	var among []member
	for _, group := range groups {
		latest := latestAwaited(group)
		for _, m := range group {
			if latest != nil && neverEntered(m.view.Entered, latest) && (missed == nil || suspicion(m.Silence) > suspicion(absent.Silence)) {
				absent, missed, among = m, latest, group
			}
		}
	}
	if missed == nil {
		return nil
	}
	var alike []*model.Silence
	for _, m := range among {
		if m != absent && neverEntered(m.view.Entered, missed) {
			alike = append(alike, m.Silence)
		}
	}
	v := &verdict{culprit: absent.Silence, advice: adviceFor(absent.Silence)}
	instead := describeAbsence(absent.Silence)
	switch {
	case absent.Reason != model.UnfinishedCollective:
	case absent.awaited() != nil:
		// The others are past that collective, so the process has more likely stopped reporting than is waiting in it.
		instead = "it has reported nothing since " + absent.awaited().String() + ", as if it were stopped or frozen"
		if describePlace(absent.Silence) != "" {
			instead += ", and it " + describePlace(absent.Silence)
		}
		v.advice = "See whether the process is stopped, and whether its GPU still answers."
	default:
		v.advice = "The ranks wait for each other in different communicators. Make every rank use its communicators in the same order."
	}
	v.evidence = describeMissed(absent.Process, missed, instead, waitingIn(missed, among))
	if alike != nil {
		v.evidence += fmt.Sprintf(" Nor did %s enter it.", listSilent(alike))
	}
	return v
}

func describeMissed(absent *model.Process, missed *model.Collective, instead string, waiting []*model.Silence) string {
	return fmt.Sprintf("%s never entered %s; %s. %s %s in it.", display.Printable(absent.String()), missed, instead,
		upperFirst(listSilent(waiting)), display.Agreeing(uint64(len(waiting)), "waits", "wait"))
}

// describeAbsence says what a process does in place of entering a collective.
func describeAbsence(s *model.Silence) string {
	place := describePlace(s)
	switch {
	case place == "":
		return describeReason(s)
	case s.Reason == model.NothingUnfinished || s.Reason == model.UnfinishedStep:
		return "it " + place
	}
	return describeReason(s) + ", and " + strings.Replace(place, "is ", "it is ", 1)
}

func upperFirst(subject string) string {
	rest, ranked := strings.CutPrefix(subject, "rank")
	if ranked {
		return "Rank" + rest
	}
	return subject
}

func atStack(stack *event.Stack) string {
	site := model.SiteOf(stack)
	if !site.Known() {
		return ""
	}
	return " at " + describeSite(site)
}

// listSilent names some processes, as in "ranks 0-316, 318-1023".
func listSilent(all []*model.Silence) string {
	var ranks []int
	for _, s := range all {
		if s.Process.Place.Ranked {
			ranks = append(ranks, s.Process.Place.Rank)
		}
	}
	switch len(all) {
	case len(ranks):
		return listRanks(ranks)
	case 1:
		return display.Printable(all[0].Process.String())
	}
	return display.Printable(all[0].Process.String()) + " and " + display.Counted(uint64(len(all)-1), "other")
}

func listRanks(ranks []int) string {
	const maxRuns = 8
	ranks = slices.Compact(slices.Sorted(slices.Values(ranks)))
	var runs []string
	for i := 0; i < len(ranks); {
		if len(runs) == maxRuns {
			runs = append(runs, "and "+display.Count(uint64(len(ranks)-i))+" more")
			break
		}
		last := i
		for last+1 < len(ranks) && ranks[last+1] == ranks[last]+1 {
			last++
		}
		runs = append(runs, fmt.Sprint(ranks[i]))
		if last > i {
			runs[len(runs)-1] += fmt.Sprint("-", ranks[last])
		}
		i = last + 1
	}
	return display.Agreeing(uint64(len(ranks)), "rank ", "ranks ") + strings.Join(runs, ", ")
}
