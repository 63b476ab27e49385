package correlate

import (
	"slices"
	"sort"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A container's pieces of work are merged once there are minUnmerged new ones. There are never more than maxUnmerged.
const minUnmerged, maxUnmerged = 1 << 12, 1 << 22

// totals sums the GPU work in a container. Traces are released out of order, so a piece of work is
// kept until no earlier one can still come.
type totals struct {
	of      *rangeNode
	ops     uint64
	settled int64               // the time covered by the pieces that are no longer kept
	floor   int64               // when the last of those ended
	pieces  []interval.Interval // the pieces that are kept
	merged  int                 // how many pieces the latest merge left
	due     bool                // it is in dueMerges

	// Some of the work is from while the container was in doubt, or from while it was not.
	guessed, certain bool
}

func newTotals(of *rangeNode) *totals { return &totals{of: of} }

func (sum *totals) anyGuessed() bool { return sum.guessed }
func (sum *totals) anyCertain() bool { return sum.certain }

// confirm says that some of the work is now known to be the container's.
func (sum *totals) confirm() { sum.certain = true }

// finish returns the time for which the work kept any GPU busy, and the number of its pieces.
func (sum *totals) finish() (busy int64, ops uint64) {
	_, covered := interval.Merge(sum.pieces)
	sum.pieces = nil
	return sum.settled + covered, sum.ops
}

// enclose makes the containers around t, which has calls, wait for it.
func (t *traceNode) enclose() {
	doubted := t.owner.inDoubt
	for r := t.owner.container; r != nil && r.container != nil; r = r.parent {
		doubted = r.Kind == model.Started && (doubted || r.inDoubt())
		outer := r.container.trace
		sum := outer.totals
		sum.guessed, sum.certain = sum.guessed || doubted, sum.certain || !doubted
		t.within = append(t.within, sum)
		outer.pending++
	}
}

// leaveContainers undoes enclose, for a trace whose contents have all gone to others.
func (t *traceNode) leaveContainers() {
	for _, sum := range t.within {
		sum.of.container.trace.pending--
	}
}

// dueMerges lists the totals that have enough new pieces to be merged at the next watermark.
type dueMerges struct{ due []*totals }

// addToContainers adds the work of t, which is being released, to the containers around it.
func (d *dueMerges) addToContainers(t *traceNode, work []interval.Interval) {
	for _, sum := range t.within {
		sum.ops += t.root.Ops
		sum.pieces = append(sum.pieces, work...)
		sum.of.container.trace.pending--
		// Work that is still to come will be missing, and work from before the floor may count twice.
		if t.pending > 0 || len(work) > 0 && work[0].Start < sum.floor {
			sum.of.Incomplete = true
		}
		if !sum.due && len(sum.pieces) >= 2*sum.merged+minUnmerged {
			sum.due, d.due = true, append(d.due, sum)
		}
	}
}

func (d *dueMerges) any() bool { return len(d.due) > 0 }

// settle merges the totals that are due, and stops keeping the pieces that ended by the given time.
// No work that is still to come may start before that.
func (d *dueMerges) settle(earliest int64) {
	for _, sum := range d.due {
		pieces, _ := interval.Merge(sum.pieces)
		n := sort.Search(len(pieces), func(i int) bool { return pieces[i].End > earliest })
		n = max(n, len(pieces)-maxUnmerged/2)
		for _, piece := range pieces[:n] {
			sum.settled += piece.End - piece.Start
			sum.floor = piece.End
		}
		sum.pieces = slices.Delete(pieces, 0, n)
		sum.merged, sum.due = len(sum.pieces), false
	}
	d.due = emptied(d.due)
}

// earliestUnreleased returns a time before which no launch was made whose trace is still to be released.
func (p *process) earliestUnreleased() int64 {
	earliest := min(p.now, p.windows.earliestStart(), p.waiting.earliestStart())
	young := p.open.oldestYoung()
	if young != nil {
		earliest = min(earliest, young.Start)
	}
	return earliest
}
