package model

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// MaxSampleDelay is the most that timing a replay by node delays its launch, or the next one.
const MaxSampleDelay = int64(2 * time.Millisecond)

// A GraphProfile says what a graph runs, as its replays that were timed by node have shown. Those replays are its
// samples. Every output estimates the nodes of a replay that was timed whole from this one value, which never changes.
//
// A replay that is longer or shorter than usual seldom is so in all its nodes: a growing cache slows only the
// attention kernels, and a late rank only the collectives. So each node has its own share of the difference.
type GraphProfile struct {
	// Series is the same in the successive profiles of one graph, and differs between graphs and between processes.
	Series uint64
	Nodes  []ProfileNode
	// Collectives has those of the Nodes that communicate.
	Collectives []*ProfileNode
	GraphTimes

	leeway                                 float64 // how much shorter than Busy a replay can be before a node's time would be negative
	kernels, collectives, copies, pageable nodeSum
}

// GraphTimes describes a graph's samples as wholes, in nanoseconds.
type GraphTimes struct {
	Busy   float64   // the mean time for which any node ran
	Gaps   float64   // the time between the nodes, which timing them makes longer
	Recent []float32 // the busy times of the latest samples

	// These are the shares of the busy time in which a collective ran and no other kernel, and in which no kernel ran.
	Communicating, Copying float64
}

// A ProfileNode is a kernel, a copy or a memset of a graph.
type ProfileNode struct {
	Work Work // its times are those in the latest sample, from that sample's start
	NodeTime
	Recent []float32 // its measured times in the samples of [GraphTimes.Recent]
}

// A NodeTime says how the time of a node, or of several together, depends on that of their replay.
type NodeTime struct {
	Mean  float64 // in nanoseconds
	Slope float64 // how much it grows with each nanosecond of the graph's busy time; never negative
}

type nodeSum struct {
	NodeTime
	count, bytes uint64
}

// NewGraphProfile returns a profile that keeps its arguments.
func NewGraphProfile(series uint64, nodes []ProfileNode, times GraphTimes) *GraphProfile {
	p := &GraphProfile{Series: series, Nodes: nodes, GraphTimes: times}
	p.Busy = max(p.Busy, 1)
	p.leeway = p.Busy - 1
	for i := range nodes {
		n := &nodes[i]
		if n.Slope > 0 {
			p.leeway = min(p.leeway, n.Mean/n.Slope)
		}
		switch {
		case n.Work.IsCollective():
			p.collectives.add(n)
			p.Collectives = append(p.Collectives, n)
		case n.Work.Op == event.OpKernel:
			p.kernels.add(n)
		case n.Work.WorthPinning():
			p.pageable.add(n)
			p.pageable.bytes += n.Work.Bytes
			fallthrough
		default:
			p.copies.add(n)
		}
	}
	return p
}

// IsCollective reports whether w is a kernel that communicates with other GPUs.
func (w *Work) IsCollective() bool { return w.Kernel != nil && w.Kernel.Kind == naming.Communication }

func (s *nodeSum) add(n *ProfileNode) {
	s.count, s.Mean, s.Slope = s.count+1, s.Mean+n.Mean, s.Slope+n.Slope
}

func (s *nodeSum) in(r Replays) Amount {
	return Amount{Count: s.count * r.Count, Time: s.In(r), Bytes: s.bytes * r.Count}
}

// Replays sums up whole replays that have one profile. Its size does not depend on their nodes. The zero value is none.
type Replays struct {
	Count uint64
	// A node's time in them all is its mean times scale, plus its slope times extra.
	scale, extra float64
}

// Add adds other to r.
func (r *Replays) Add(other Replays) {
	r.Count, r.scale, r.extra = r.Count+other.Count, r.scale+other.scale, r.extra+other.extra
}

// In returns the estimated time in all of some replays.
func (t NodeTime) In(r Replays) int64 { return int64(math.Round(t.exactlyIn(r))) }

func (t NodeTime) exactlyIn(r Replays) float64 { return max(t.Mean*r.scale+t.Slope*r.extra, 0) }

// Replay returns one whole replay that lasted for the given time.
func (p *GraphProfile) Replay(ns int64) Replays { return p.busyFor(p.BusyIn(ns)) }

// BusyIn estimates for how long any node ran in a whole replay that lasted for the given time. Such a replay has
// gaps between its nodes too, but at most those of a sample. So only a time outside that margin is a change in the nodes.
func (p *GraphProfile) BusyIn(ns int64) float64 {
	whole := float64(max(ns, 0))
	return min(whole, max(p.Busy, whole-p.Gaps))
}

func (p *GraphProfile) busyFor(busy float64) Replays {
	least := p.Busy - p.leeway
	if busy >= least {
		return Replays{Count: 1, scale: 1, extra: busy - p.Busy}
	}
	scale := busy / least
	return Replays{Count: 1, scale: scale, extra: -p.leeway * scale}
}

// AddUsage adds the kernels, collectives and copies of a whole replay that lasted for the given time to u.
func (p *GraphProfile) AddUsage(u *Usage, ns int64) {
	r := p.Replay(ns)
	u.Whole++
	u.BetweenNodes += max(ns, 0) - int64(p.BusyIn(ns))
	u.Exposed += int64(p.Communicating * p.BusyIn(ns))
	u.Kernels.Add(p.kernels.in(r))
	u.Collectives.Add(p.collectives.in(r))
	u.Copies.Add(p.copies.in(r))
	u.Pageable.Add(p.pageable.in(r))
}

// Spread estimates the single times of n in some replays, for percentiles. They differ from their mean as n's recent
// samples differed from their own estimates. It passes on each time with its count, and the counts add up to r.Count.
// The first sample that it uses is chosen by turn, so that small sets of replays do not all get the same.
func (p *GraphProfile) Spread(n *ProfileNode, r Replays, turn uint64, each func(ns int64, count uint64)) {
	mean, left := n.exactlyIn(r)/float64(r.Count), r.Count
	for parts := min(uint64(len(n.Recent)), r.Count); parts > 0; parts-- {
		sample := (turn + parts) % uint64(len(n.Recent))
		expected := n.exactlyIn(p.busyFor(float64(p.Recent[sample])))
		count := left / parts
		each(int64(math.Round(max(mean+float64(n.Recent[sample])-expected, 0))), count)
		left -= count
	}
}
