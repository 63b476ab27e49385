package steps

import "slices"

// This file decides where in a cycle a turn begins. That changes no mean, but it decides what each step's
// trace opens with, and to which step a stall between two turns belongs.

// findBeginning returns the position in c.usual at which a turn of the program's loop most likely begins.
func findBeginning(h *history, c *cycle, lead lead) (best int) {
	entries := h.slice(c.usual.from, c.usual.to)
	scores := make([]float64, len(entries))
	scoreFirstSights(h, c, scores)
	scorePauses(h, c, scores)
	before := func(i, back int) *entry { return &entries[((i-back)%len(entries)+len(entries))%len(entries)] }
	for i := range entries {
		e := &entries[i]
		if e.is(OpensRange) {
			scores[i] += 5
		}
		if before(i, 1).is(isWait) {
			scores[i]++
		}
		// Input is uploaded first, perhaps in several copies that each wait.
		if e.class == classUpload && before(i, 1).class != classUpload && (before(i, 2).class != classUpload || !before(i, 1).is(isWait)) {
			scores[i] += 2.5
		}
		if !e.hasWork() || e.class == classDownload || e.computes() && !lead.has(e) {
			scores[i] = -1
		}
		if scores[i] > scores[best] {
			best = i
		}
	}
	return best
}

// scorePauses favours the places at which the GPU waits for the host in most turns.
func scorePauses(h *history, c *cycle, scores []float64) {
	var samples []span
	for _, s := range slices.Backward(c.samples) {
		if s.length() == c.length() && s.from > h.first+1 && len(samples) < maxSamples {
			samples = append(samples, s)
		}
	}
	if len(samples) == 0 {
		return
	}
	shares := make([]int64, len(samples))
	for i := range scores {
		for n, s := range samples {
			drained := max(h.at(s.from+i-1).end, h.at(s.from+i-2).end, h.at(s.from+i-1).time)
			shares[n] = 1000 * max(h.at(s.from+i).time-drained, 0) / max(h.at(s.to).time-h.at(s.from).time, 1)
		}
		scores[i] += min(float64(median(shares))/100, 4)
	}
}

// firstSightsFrom returns the index from which a kernel's first launch says something about c's turns. A graph is
// captured after a warm-up, which may run the few kernels of a short turn too, in another order.
func firstSightsFrom(h *history, c *cycle) int {
	if !c.isSimpleWithGraph(h) {
		return h.first
	}
	firstReplay := slices.IndexFunc(h.entries, func(e entry) bool { return e.is(isGraph) })
	return h.first + max(firstReplay-c.length()+1, 0)
}

// scoreFirstSights uses that a program's kernels first appear in the order of its first turn. It favours the
// places that put the kernels which run once a turn most nearly in that order.
func scoreFirstSights(h *history, c *cycle, scores []float64) {
	entries := h.slice(c.usual.from, c.usual.to)
	firstSeen, counts := map[uint32]int{}, map[uint32]int{}
	for i, from := c.usual.to-1, firstSightsFrom(h, c); i >= from; i-- {
		firstSeen[h.at(i).family] = i
	}
	for _, e := range entries {
		counts[e.family]++
	}
	var once []int
	for i := range entries {
		if entries[i].computes() && counts[entries[i].family] == 1 {
			once = append(once, i)
		}
	}
	if len(once) == 0 {
		return
	}
	seen := func(position int) int { return firstSeen[entries[position%len(entries)].family] }
	// Moving a kernel from the front of the order to its back turns round each pair that it is in.
	ranked := slices.SortedFunc(slices.Values(once), func(a, b int) int { return seen(a) - seen(b) })
	rank := map[int]int{}
	for n, position := range ranked {
		rank[position] = n
	}
	best, inOrder, mostInOrder := 0, 0, 0
	for n, position := range once {
		if inOrder > mostInOrder {
			best, mostInOrder = n, inOrder
		}
		inOrder += 2*rank[position] - (len(once) - 1)
	}
	// The turn begins between the last of those kernels and the first, at a kernel that appeared no later than the first.
	from, to, bonus := once[(best+len(once)-1)%len(once)]+1, once[best], 3.0
	if to < from {
		to += len(entries)
	}
	for i := from; i <= to; i++ {
		if seen(i) <= seen(to) && entries[i%len(entries)].hasWork() && entries[i%len(entries)].class != classDownload {
			scores[i%len(entries)] += bonus
			bonus = 2
		}
	}
}
