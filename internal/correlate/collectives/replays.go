package collectives

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxGraphs bounds the graphs whose replays are counted.
const maxGraphs = 1 << 14

// replays counts the launches of each graph.
type replays struct {
	byHandle map[uint64]*graphCount
	captured bool // a graph holds a collective
	missed   bool // some launches since then may not have been seen
}

// A graphCount counts the launches with one handle. A later graph may get the handle of one that was destroyed.
type graphCount struct {
	launches uint64
	graph    uint32 // the latest that was seen to run
	before   uint64 // the launches of earlier graphs
	launched int64  // when the latest launch was

	first *model.Collective // the earliest collective that was captured into that graph, other than a send or a receive
}

func (r *replays) interrupt() { r.missed = r.captured }

// Replay takes the launch of a graph, and returns a ticket for [Table.NumberReplay].
func (t *Table) Replay(handle uint64, at int64) (ticket uint64) {
	r := &t.replays
	if t.byID == nil || r.missed {
		return 0
	}
	g := r.byHandle[handle]
	if g == nil {
		if len(r.byHandle) >= maxGraphs {
			return 0
		}
		g = new(graphCount)
		lazy.Set(&r.byHandle, handle, g)
	}
	g.launches, g.launched = g.launches+1, at
	return g.launches
}

// NumberReplay returns [model.Launch.Replay] for a launch, once its work shows which graph it ran.
func (t *Table) NumberReplay(handle, ticket uint64, graph uint32) uint64 {
	g := t.replays.byHandle[handle]
	if g == nil || ticket == 0 || graph < g.graph {
		return 0
	}
	if graph > g.graph && g.graph != 0 {
		g.before, g.first = ticket-1, nil
	}
	g.graph = graph
	return g.number(ticket)
}

// Replayed takes a collective that has run in a replay of the graph with that handle.
func (t *Table) Replayed(handle uint64, c *model.Collective) {
	g := t.replays.byHandle[handle]
	if g != nil && !c.Op.HasPeer() && (g.first == nil || c.Time < g.first.Time) {
		g.first = c
	}
}

// ReplayOf returns what stands for the collectives of a launch of a graph, or nil if the graph has not been seen to run
// any. Either the launch's number or its ticket may be given.
func (t *Table) ReplayOf(handle, number, ticket uint64) *model.Collective {
	g := t.replays.byHandle[handle]
	if g == nil || g.first == nil {
		return nil
	}
	return g.replay(cmp.Or(number, g.number(ticket)))
}

// LatestReplays returns the latest replay of each graph that has collectives, from the graph that was launched last.
func (t *Table) LatestReplays() (all []*model.Collective) {
	for _, g := range t.replays.byHandle {
		switch {
		case g.first == nil:
		case t.replays.missed:
			all = append(all, g.replay(0))
		default:
			all = append(all, g.replay(g.number(g.launches)))
		}
	}
	slices.SortFunc(all, func(a, b *model.Collective) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Graph.Time, a.Graph.Time))
	})
	return all
}

func (g *graphCount) number(ticket uint64) uint64 { return ticket - min(g.before, ticket) }

func (g *graphCount) replay(number uint64) *model.Collective {
	c := g.first
	return &model.Collective{Op: c.Op, Communicator: c.Communicator, Sequence: number, Bytes: c.Bytes, Time: g.launched, Graph: c}
}
