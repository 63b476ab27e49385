package collectives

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
}

func (r *replays) interrupt() { r.missed = r.captured }

// Replay takes the launch of a graph, and returns a ticket for [Table.NumberReplay].
func (t *Table) Replay(handle uint64) (ticket uint64) {
	r := &t.replays
	if t.byID == nil || r.missed {
		return 0
	}
	g := r.byHandle[handle]
	if g == nil {
		if len(r.byHandle) >= maxGraphs {
			return 0
		}
		if r.byHandle == nil {
			r.byHandle = map[uint64]*graphCount{}
		}
		g = new(graphCount)
		r.byHandle[handle] = g
	}
	g.launches++
	return g.launches
}

// NumberReplay returns [model.Launch.Replay] for a launch, once its work shows which graph it ran.
func (t *Table) NumberReplay(handle, ticket uint64, graph uint32) uint64 {
	g := t.replays.byHandle[handle]
	if g == nil || ticket == 0 || graph < g.graph {
		return 0
	}
	if graph > g.graph && g.graph != 0 {
		g.before = ticket - 1
	}
	g.graph = graph
	return ticket - min(g.before, ticket)
}
