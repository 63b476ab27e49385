package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file says why a slow rank is slow.

// The values of [Finding.Cause].
const (
	causeHost   = "host"
	causeGPU    = "gpu"
	causeKernel = "kernel"
	causeClocks = "clocks"
	causeLink   = "link"
)

// explainSlowRank adds the cause to f. The slow rank's usual step takes longer than its peer's by excess.
func explainSlowRank(q *inquiry, f *Finding, slow, peer pace, excess int64) {
	onGPU := slow.computing() - peer.computing()
	if 2*onGPU <= excess {
		f.Cause, f.Evidence = causeHost, f.Evidence+" The extra time is on the host."
		f.Advice = "Compare its share of the data, its CPU cores, and what it alone does, such as logging, with the others'."
		accuseHost(f, slow, peer, excess)
		return
	}
	f.Cause, f.Evidence = causeGPU, f.Evidence+" The extra time is on the GPU."
	f.Advice = "Compare its share of the work and its GPU's clocks with the others', and look for another process on its GPU."
	if !slow.isLoop || q.comparison == nil {
		return
	}
	own, other := slow.rankLoop(), peer.rankLoop()
	if !blameClocks(f, own, other) && own.traced > 0 && other.traced > 0 {
		blameKernel(f, q.comparison.kernels, own, other)
	}
}

func (p pace) rankLoop() *rankLoop { return &p.loops[p.main.Number].rank }

// accuseHost names the lines at which the slow rank's host was, if its being away from CUDA explains most of the excess.
func accuseHost(f *Finding, slow, peer pace, excess int64) {
	i := slices.IndexFunc(slow.subjects, func(s *subject) bool { return s.loop != nil && s.loop == slow.main })
	if i < 0 {
		return
	}
	s, usual := slow.subjects[i], peer.turns.usual()
	away, others := s.mean(s.Idle[model.IdleHost]), usual.mean(usual.Idle[model.IdleHost])
	// If the others are away for long too, the costliest line may be one that they all have.
	if 2*(away-others) > excess && away > 2*others {
		f.accuse(s.times(model.IdleHost), s.Idle[model.IdleHost])
	}
}

// blameClocks reports whether the slow rank's GPU ran at a clock that is a tenth lower, and if so says that in f.
func blameClocks(f *Finding, slow, peer *rankLoop) bool {
	own, usual := slow.readings.SMClock.Value(), peer.readings.SMClock.Value()
	if own < 0 || own > 0.9*usual {
		return false
	}
	reason := ""
	for i, throttle := range naming.Throttles {
		if reason == "" && slow.readings.Throttled[i].Value() >= 0.5 {
			reason = ", held down by " + throttle.Text
		}
	}
	f.Cause, f.Evidence = causeClocks, f.Evidence+fmt.Sprintf(" Its GPU's clock was %.0f MHz%s, against %.0f MHz.", own, reason, usual)
	f.Advice = "Check that GPU's cooling, power limit and clock settings with nvidia-smi -q, or take its host out of the job."
	return true
}

// blameKernel names a kernel that has most of the extra time, unless the other kernels are slower too.
func blameKernel(f *Finding, names []string, slow, peer *rankLoop) {
	var worst int
	var all, usual int64
	extra := func(kernel int) int64 { return slow.perStep(kernel) - peer.perStep(kernel) }
	for kernel := range names {
		all, usual = all+slow.perStep(kernel), usual+peer.perStep(kernel)
		if extra(kernel) > extra(worst) {
			worst = kernel
		}
	}
	rest, usualRest := all-slow.perStep(worst), usual-peer.perStep(worst)
	// The kernel's time must have grown by a share that is at least twice that of the others.
	standsOut := float64(extra(worst))*float64(usualRest) >= 2*float64(rest-usualRest)*float64(peer.perStep(worst))
	if all <= usual || !reaches(extra(worst), 0.6, all-usual) || !standsOut {
		f.Evidence += " No single kernel accounts for it."
		return
	}
	f.Cause, f.Culprit = causeKernel, culpritAt(slow.kernels[worst].stack)
	f.Evidence += fmt.Sprintf(" It is in one kernel: %s takes %s a step, against %s.",
		quoted(names[worst]), display.Duration(slow.perStep(worst)), display.Duration(peer.perStep(worst)))
	f.Advice = "Compare what that kernel is given on this rank, such as the lengths of its sequences or its share of the tokens, with the others'."
}

// A group is one communicator, as the ranks that were recorded have used it.
type group struct {
	id       uint64
	members  []*part
	shapes   uint64
	transfer int64 // in a step
}

// findSlowLink looks for communicators whose transfers take half as long again as those of others that do the same.
// The ranks in such a one all work as long as any other rank, so the rule for a slow rank finds nothing.
func findSlowLink(q *inquiry) {
	if q.comparison == nil || q.slowRank != nil {
		return
	}
	var slow []*group
	var worst *group
	var usual int64 // of those that are like worst
	for _, alike := range groupsOf(q) {
		typical := alike[(len(alike)-1)/2].transfer
		for _, g := range alike {
			if 2*g.transfer <= 3*typical || !reaches(g.transfer-typical, 0.1, g.members[0].main.Mean()) {
				continue
			}
			slow = append(slow, g)
			if worst == nil || g.transfer-typical > worst.transfer-usual {
				worst, usual = g, typical
			}
		}
	}
	if worst == nil {
		return
	}
	// A rank with a slow link slows all its communicators that use that link.
	suspects := worst.members
	for _, g := range slow {
		shared := slices.DeleteFunc(slices.Clone(suspects), func(p *part) bool { return !slices.Contains(g.members, p) })
		if len(shared) > 0 {
			suspects = shared
		}
	}
	p := suspects[0]
	steps := p.main.Steady.Count
	// Communication that other work hides costs nothing.
	perStep := min(worst.transfer-usual, p.main.PerStep(p.main.Usage.Exposed))
	f := Finding{
		Kind: "slow-rank", Title: slowRankTitle, Cause: causeLink, Stake: perStep * int64(steps),
		Evidence: fmt.Sprintf("Once all ranks have arrived, the collectives of communicator 0x%x take %s a step, against %s in others that move the same data. %s",
			worst.id, display.Duration(worst.transfer), display.Duration(usual), describeSuspects(suspects)),
		Advice: "Check the NVLink, PCIe and network links there for errors and reduced speed, and compare the transports that NCCL_DEBUG=INFO lists.",
	}
	if reaches(perStep, 0.1, p.main.Mean()) {
		q.found(f, placeOf(p.watched, &p.loops[p.main.Number].steps.usual().longest, true, model.IdlePeer), steps)
	}
}

func describeSuspects(suspects []*part) string {
	if len(suspects) == 1 {
		return fmt.Sprintf("Only %s is in all the communicators that are slow, so its link is the likely cause.", suspects[0])
	}
	const listed = 8
	text := fmt.Sprint(suspects[0].Place.Rank)
	for _, p := range suspects[1:min(len(suspects), listed)] {
		text += fmt.Sprint(", ", p.Place.Rank)
	}
	if len(suspects) > listed {
		text += fmt.Sprintf(" and %s more", display.Count(uint64(len(suspects)-listed)))
	}
	return "The slow link is that of one of these ranks: " + text + "."
}

// groupsOf returns the communicators of the ranks' main loops. Those in one list have as many ranks and the same
// collectives, and are in the order of their times.
func groupsOf(q *inquiry) (lists [][]*group) {
	byID := map[uint64]*group{}
	for _, p := range q.parts {
		if p.main == nil || !p.Place.Ranked || p.main.Steady.Count < minRepeats {
			continue
		}
		_, _, memberships := q.comparison.split(&p.loops[p.main.Number].rank.participant)
		for id, m := range memberships {
			if byID[id] == nil {
				byID[id] = &group{id: id, shapes: m.shapes, transfer: p.main.PerStep(m.transfer)}
			}
			byID[id].members = append(byID[id].members, p)
		}
	}
	indexes := map[[2]uint64]int{}
	order := func(a, b *group) int { return cmp.Or(cmp.Compare(a.transfer, b.transfer), cmp.Compare(a.id, b.id)) }
	for _, g := range slices.SortedFunc(maps.Values(byID), order) {
		if len(g.members) < 2 { // one rank alone cannot tell a transfer from a wait
			continue
		}
		key := [2]uint64{g.shapes, uint64(len(g.members))}
		if _, known := indexes[key]; !known {
			indexes[key], lists = len(lists), append(lists, nil)
		}
		lists[indexes[key]] = append(lists[indexes[key]], g)
	}
	return lists
}
