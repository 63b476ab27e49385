package analysis

import (
	"cmp"
	"math"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file compares the runs of each collective on all ranks. A collective ends at about the same time on all of them,
// so the rank that came last has the shortest kernel. That time is the transfer, and whatever another rank's kernel
// took longer is its wait. No clocks are compared, and the ranks may be read in any order.

const (
	pageSize = 64
	// maxPages bounds the collectives that are compared, to 64 MiB. For later ones, each rank's own estimate counts.
	maxPages = 1 << 16
	// maxShapes bounds the rows of the table of collectives. Further shapes share the last row.
	maxShapes = 1 << 10
)

// exchanges holds the shortest time of each collective in the ranks' steady steps.
type exchanges struct {
	pages  map[pageKey]*[pageSize]shortest
	runs   int // in all ranks
	shapes []*shapeSums
	index  map[shape]int
}

// A channel is a communicator's collectives, or the replays of one that was captured into a graph.
type channel struct{ communicator, captured uint64 }

type pageKey struct {
	channel
	page uint64
}

type shortest struct {
	ns, guess float32 // the least of the ranks' times, and of their own estimates of the transfer
	ranks     uint32  // that have had the collective
	missing   uint16  // ranks that have not, as far as that is known
	shape     uint16
}

// transfer returns the time of the transfer. It is an estimate unless every rank has been seen, since any other may have come last.
func (s *shortest) transfer() (ns int64, estimated bool) {
	if s.missing > 0 {
		return int64(s.guess), true
	}
	return int64(s.ns), false
}

// isEstimate reports whether enough of some collectives are estimates to say so. A few always are, because the
// ranks' steady steps do not begin and end together.
func isEstimate(estimates, count uint64) bool { return 10*estimates > count }

// A shape is what the collectives in one row of the table have in common.
type shape struct {
	operation string
	bytes     uint64
}

type shapeSums struct {
	shape
	count, estimates uint64
	time, transfer   int64
}

// A run is consecutive numbers of one channel, all of which a rank has had.
type run struct {
	channel
	first, last uint64
}

// A participant is what one rank's loop has had of collectives.
type participant struct {
	runs   []run
	latest map[channel]int // the index of each channel's latest run
	time   int64
	count  uint64
	// These are of the exchanges that are in no run.
	transfer  int64
	estimates uint64
}

func (x *exchanges) add(p *participant, e *model.Exchange) {
	_, bytes := e.Total()
	index := x.indexOf(shape{e.Name(), bytes})
	sums := x.shapes[index]
	sums.count, sums.time, p.time = sums.count+1, sums.time+e.Duration, p.time+e.Duration
	p.count++
	s := x.enter(p, e)
	if s == nil {
		sums.estimates, p.estimates = sums.estimates+1, p.estimates+1
		sums.transfer, p.transfer = sums.transfer+e.Transfer, p.transfer+e.Transfer
		return
	}
	if s.ranks == 0 {
		size := min(cmp.Or(e.Communicator.Size, 2), math.MaxUint16)
		*s = shortest{ns: math.MaxFloat32, guess: math.MaxFloat32, missing: uint16(size), shape: uint16(index)}
	}
	s.ns, s.guess = min(s.ns, float32(e.Duration)), min(s.guess, float32(e.Transfer))
	s.ranks, s.missing = s.ranks+1, max(s.missing, 1)-1
}

func (x *exchanges) indexOf(s shape) int {
	if len(x.shapes) >= maxShapes-1 {
		if _, known := x.index[s]; !known {
			s = shape{operation: "other"}
		}
	}
	index, known := x.index[s]
	if !known {
		index, x.shapes = len(x.shapes), append(x.shapes, &shapeSums{shape: s})
		lazy.Set(&x.index, s, index)
	}
	return index
}

// enter adds e to p's runs, and returns its entry. It returns nil if e cannot be compared. Sends and receives are not,
// since one kernel carries out those for several peers.
func (x *exchanges) enter(p *participant, e *model.Exchange) *shortest {
	if !e.Identified() || e.Op.HasPeer() || e.Communicator.ID == 0 || len(x.pages) >= maxPages || x.runs >= 4*maxPages {
		return nil
	}
	ch, first := channel{communicator: e.Communicator.ID}, e.Sequence
	last, _ := e.Total()
	last += first - 1
	if e.InGraph {
		ch.captured, first, last = e.Sequence, e.Replay, e.Replay
	}
	i, known := p.latest[ch]
	if known && p.runs[i].last+1 == first {
		p.runs[i].last = last
	} else {
		lazy.Set(&p.latest, ch, len(p.runs))
		p.runs, x.runs = append(p.runs, run{ch, first, last}), x.runs+1
	}
	key := pageKey{ch, first / pageSize}
	if x.pages[key] == nil {
		lazy.Set(&x.pages, key, new([pageSize]shortest))
	}
	return &x.pages[key][first%pageSize]
}

// each calls f with every entry of a run.
func (x *exchanges) each(r run, f func(*shortest)) {
	for page := r.first / pageSize; page <= r.last/pageSize; page++ {
		entries := x.pages[pageKey{r.channel, page}]
		for i := range uint64(pageSize) {
			number := page*pageSize + i
			if entries != nil && number >= r.first && number <= r.last && entries[i].ranks > 0 {
				f(&entries[i])
			}
		}
	}
}

// A membership is what one rank's loop has had of one communicator.
type membership struct {
	transfer int64
	shapes   uint64 // a hash of the set of its collectives' shapes
}

// split returns p's time in transfers, whether that is an estimate, and its part in each communicator. All ranks must have been added.
func (x *exchanges) split(p *participant) (transfer int64, estimated bool, of map[uint64]membership) {
	transfer, of = p.transfer, map[uint64]membership{}
	estimates := p.estimates
	seen := map[[2]uint64]bool{}
	for _, r := range p.runs {
		m := of[r.communicator]
		x.each(r, func(s *shortest) {
			ns, estimated := s.transfer()
			transfer, m.transfer = transfer+ns, m.transfer+ns
			if estimated {
				estimates++
			}
			key := [2]uint64{r.communicator, uint64(s.shape)}
			if !seen[key] {
				seen[key], m.shapes = true, m.shapes+model.Scramble(uint64(s.shape))
			}
		})
		of[r.communicator] = m
	}
	return min(transfer, p.time), isEstimate(estimates, p.count), of
}

// totals returns the sums for each shape. All ranks must have been added.
func (x *exchanges) totals() []shapeSums {
	var all []shapeSums
	for _, sums := range x.shapes {
		all = append(all, *sums)
	}
	for _, entries := range x.pages {
		for _, s := range entries {
			ns, estimated := s.transfer()
			all[s.shape].transfer += ns * int64(s.ranks)
			if estimated {
				all[s.shape].estimates += uint64(s.ranks)
			}
		}
	}
	return all
}

func byTime(a, b shapeSums) int {
	return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.operation, b.operation), cmp.Compare(a.bytes, b.bytes))
}
