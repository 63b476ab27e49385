package page

import (
	"math"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/lazy"
)

// This file chooses the times for which a long run's page has every event, and outlines the rest.

const (
	// maxDetail is how many plain items a page has room for, besides the bars of its strips.
	maxDetail = 1_000_000
	// cellCount is how many equal cells a run's time is divided into. A cell has all of its detail or none.
	cellCount = 1 << 18
	// These bound the bins of one lane's outline, and of all lanes'.
	maxBins, maxAllBins = 1 << 14, 1 << 20
)

// A grid divides the run into cells.
type grid struct {
	start, width int64
	weights      []int64 // of the items that start in each cell
	kept         []bool
	keptBefore   []int32 // how many cells before each are kept, once they are chosen
	left         int64   // of the budget
}

func newGrid(start, end, budget int64) *grid {
	width := (end-start)/cellCount + 1
	cells := (end-start)/width + 1
	return &grid{start: start, width: width, weights: make([]int64, cells), kept: make([]bool, cells), left: budget}
}

func (g *grid) cell(at int64) int {
	return int(min(max((at-g.start)/g.width, 0), int64(len(g.kept)-1)))
}

func (g *grid) count(it *item) { g.weights[g.cell(it.start)] += it.weight() }

// keep takes the cells of some time in order, while they weigh no more than most and the budget lasts.
func (g *grid) keep(from, to, most int64) {
	for i, last := g.cell(from), g.cell(to); i <= last; i++ {
		if g.kept[i] {
			continue
		}
		if g.weights[i] > min(most, g.left) {
			return
		}
		g.kept[i], most, g.left = true, most-g.weights[i], g.left-g.weights[i]
	}
}

// choose spends the budget: first on the links, in their order, and then on all that follows from.
func (g *grid) choose(links []*link, from int64) {
	budget := g.left
	// Each link first gets a little, so that a few long ones cannot take all.
	for _, most := range []int64{budget / int64(4*len(links)+4), budget / 8} {
		for _, l := range links {
			isWholeLoop := l.item == 0 && l.process != nil && most == budget/8
			if l.from != 0 && !isWholeLoop && g.left > budget/4 {
				margin := (l.to - l.from) / 4
				g.keep(l.from, l.to+margin, most)
				g.keep(l.from-margin, l.from, most/4)
			}
		}
	}
	if from < g.start+g.width*int64(len(g.kept)) {
		g.keep(from, math.MaxInt64, budget)
	}
	g.keptBefore = make([]int32, len(g.kept)+1)
	for i, kept := range g.kept {
		g.keptBefore[i+1] = g.keptBefore[i]
		if kept {
			g.keptBefore[i+1]++
		}
	}
}

// keeps reports whether an item touches a cell that is kept.
func (g *grid) keeps(it *item) bool {
	return g.keptBefore[g.cell(it.to)+1] > g.keptBefore[g.cell(it.start)]
}

// outlined returns the times that lack detail. A stretch of cells that are not kept lacks nothing if all its items are there anyway.
func (g *grid) outlined(lacking []bool) (times []interval.Interval) {
	for i := 0; i < len(g.kept); i++ {
		first, lacks := i, false
		for ; i < len(g.kept) && !g.kept[i]; i++ {
			lacks = lacks || lacking[i]
		}
		if lacks {
			times = append(times, interval.Interval{Start: g.start + int64(first)*g.width, End: g.start + int64(i)*g.width})
		}
	}
	return times
}

// An outline sums up how much of each bin of time each lane's items fill.
type outline struct {
	start, width int64
	bins         int
	filled       map[int32][]int64 // by track
}

func newOutline(start, end int64, tracks int) *outline {
	bins := max(min(maxBins, maxAllBins/max(tracks, 1)), 16)
	return &outline{start: start, width: (end-start)/int64(bins) + 1, bins: bins}
}

func (o *outline) add(it *item) {
	filled := o.filled[it.track]
	if filled == nil {
		filled = make([]int64, o.bins)
		lazy.Set(&o.filled, it.track, filled)
	}
	start, end := it.start-o.start, max(it.end, it.start+1)-o.start
	for i := start / o.width; i*o.width < end && i < int64(o.bins); i++ {
		filled[i] += min(end, (i+1)*o.width) - max(start, i*o.width)
	}
}

// of returns a track's share of each bin, from 0 to 255. Only an empty bin has 0.
func (o *outline) of(track int32) (shares []byte) {
	for _, ns := range o.filled[track] {
		shares = append(shares, byte(math.Ceil(255*min(float64(ns)/float64(o.width), 1))))
	}
	return shares
}
