package launches

import "github.com/gpuspan/gpuspan/internal/model"

// maxSpare bounds the spare calls in a pool, and also the total capacity of its spare lists of work.
const maxSpare = 1 << 16

// A Pool recycles calls, so that a steady stream of launches allocates nothing. The tables of all a run's
// processes share one. The zero value is empty.
type Pool struct {
	calls     []*Call
	workLists [][]model.Work
	workRoom  int // the total capacity of workLists
}

// get returns an empty call that its tree holds.
func (p *Pool) get(s state) *Call {
	var c *Call
	n := len(p.calls)
	if n == 0 {
		c = new(Call)
	} else {
		c, p.calls = p.calls[n-1], p.calls[:n-1]
	}
	c.state, c.holders, c.Work = s, heldByTree, c.first[:0]
	return c
}

// StandIn returns a settled launch for work that has no call to join: the call was not seen, or there was
// none, or its trace has been exported. In the last case, late is that call; otherwise it is nil.
func (p *Pool) StandIn(id model.SpanID, start int64, late *Call) *Call {
	c := p.get(complete)
	c.ID, c.Time, c.launches = id, start, true
	if late != nil {
		c.Time, c.Thread, c.KernelParamSizes = late.Time, late.Thread, late.KernelParamSizes
		c.Stack, c.ByChance, c.Forward = late.Stack, late.ByChance, late.Forward
		c.Collective, c.Replay, c.ReplayTicket, c.graph = late.Collective, late.Replay, late.ReplayTicket, late.graph
	}
	return c
}

// OutcomeStandIn returns a settled copy of a released call, to carry the outcome that came too late for it.
func (p *Pool) OutcomeStandIn(late *Call) *Call {
	c := p.get(excused)
	c.Call = model.Call{ID: late.ID.Derive(0, 0), Time: late.Time, Returned: late.Returned, Thread: late.Thread, Stack: late.Stack, Op: late.Op}
	c.Stream, c.symbol, c.launches = late.Stream, late.symbol, true
	c.Collective = late.Collective
	return c
}

// Stall returns a settled call that held its thread up and launched nothing.
func (p *Pool) Stall(call model.Call, kind model.StallKind) *Call {
	c := p.get(excused)
	c.Call, c.Stall, c.synchronous = call, kind, true
	return c
}

// AddWork appends a zero Work to c's, and returns it.
func (p *Pool) AddWork(c *Call) *model.Work {
	n := len(p.workLists)
	if len(c.Work) == len(c.first) && n > 0 {
		c.Work, p.workLists = append(p.workLists[n-1], c.Work...), p.workLists[:n-1]
		p.workRoom -= cap(c.Work)
	}
	c.Work = append(c.Work, model.Work{})
	return &c.Work[len(c.Work)-1]
}

// Release says that c's trace has been exported. The caller may meet c again only through its [Table].
func (p *Pool) Release(c *Call) {
	c.pending = nil
	p.letGo(c, heldByTree)
}

// letGo removes one holder, and recycles c if that was the last.
func (p *Pool) letGo(c *Call, holder holders) {
	c.holders &^= holder
	if c.holders != 0 {
		return
	}
	room := cap(c.Work)
	if room > len(c.first) && p.workRoom+room <= maxSpare {
		clear(c.Work)
		p.workLists = append(p.workLists, c.Work[:0])
		p.workRoom += room
	}
	*c = Call{}
	if len(p.calls) < maxSpare {
		p.calls = append(p.calls, c)
	}
}
