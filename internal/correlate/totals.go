package correlate

import (
	"slices"
	"sort"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A container's pieces of work are merged when there are this many new ones, and are never more than this many.
const minUnmerged, maxUnmerged = 1 << 12, 1 << 22

// totals sums the GPU work in a container. Traces are released out of order, so a piece of work is
// kept until no earlier one can still come.
type totals struct {
	container *rangeNode
	ops       uint64
	settled   int64               // the time covered by the pieces that have been let go
	floor     int64               // when those ended
	pieces    []interval.Interval // the others
	merged    int                 // how many there were after the latest merge
	due       bool                // it is in process.dueTotals

	// Some of the work is from while the container was in doubt, or from while it was not.
	guessed, certain bool
}

// enclose makes the containers around t, which has launches, wait for it.
func (t *traceNode) enclose() {
	doubted := t.home.doubtful
	for c := t.home.container; c != nil && c.home != nil; c = c.parent {
		doubted = c.Kind == model.Started && (doubted || c.inDoubt())
		sum := c.home.trace.totals
		sum.guessed, sum.certain = sum.guessed || doubted, sum.certain || !doubted
		t.within = append(t.within, sum)
		c.home.trace.pending++
	}
}

// addToContainers is called when t is released, with its work.
func (p *process) addToContainers(t *traceNode, work []interval.Interval) {
	for _, sum := range t.within {
		sum.ops += t.root.Ops
		sum.pieces = append(sum.pieces, work...)
		sum.container.home.trace.pending--
		// Work that is still to come will be missing, and work from before the floor may count twice.
		if t.pending > 0 || len(work) > 0 && work[0].Start < sum.floor {
			sum.container.Incomplete = true
		}
		if !sum.due && len(sum.pieces) >= 2*sum.merged+minUnmerged {
			sum.due, p.dueTotals = true, append(p.dueTotals, sum)
		}
	}
}

// settleTotals lets go of the pieces that no work to come can overlap.
func (p *process) settleTotals() {
	if len(p.dueTotals) == 0 {
		return
	}
	earliest := p.earliestUnreleased() - clockError
	for _, sum := range p.dueTotals {
		pieces, _ := interval.Merge(sum.pieces)
		n := sort.Search(len(pieces), func(i int) bool { return pieces[i].End > earliest })
		n = max(n, len(pieces)-maxUnmerged/2)
		for _, piece := range pieces[:n] {
			sum.settled, sum.floor = sum.settled+piece.End-piece.Start, piece.End
		}
		sum.pieces = slices.Delete(pieces, 0, n)
		sum.merged, sum.due = len(sum.pieces), false
	}
	p.dueTotals = emptied(p.dueTotals)
}

// earliestUnreleased returns a time before which no launch was made whose trace is still to be released.
func (p *process) earliestUnreleased() int64 {
	earliest := p.now
	if p.young != nil {
		earliest = min(earliest, p.young.Start)
	}
	for _, h := range p.windows {
		if h.window != nil {
			earliest = min(earliest, h.window.Start)
		}
	}
	for _, t := range p.waiting {
		if t.totals == nil {
			earliest = min(earliest, t.root.Start)
		}
	}
	return earliest
}

// finish returns the time for which the work kept any GPU busy.
func (sum *totals) finish() int64 {
	_, covered := interval.Merge(sum.pieces)
	sum.pieces = nil
	return sum.settled + covered
}
