package launches

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/shares"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Call is a driver call that will become a [model.Launch], a [model.Stall], or both. Tens of thousands
// wait for their work at a time, so the fields that every pass reads come first.
type Call struct {
	state       state
	holders     holders
	Stall       model.StallKind // not 0 if the call held its thread up
	launches    bool            // the call is of a kind that gives the GPU work
	synchronous bool            // as in [event.Call]
	capturing   bool            // likewise
	context     uint32          // likewise
	correlation uint64
	pending     *int // from Seal until the call is released: its trace's count of unsettled calls

	model.Launch
	first [1]model.Work // backs Work for the usual launch

	// Position is for the caller, which notes here where a launch is in the sequence of all.
	Position int
	// RangeName is the name of the innermost range around the call, if any.
	RangeName string
	// Late is for the caller, which notes here where work goes that is reported after the call's release.
	Late any
	// Ticket is for the caller, which notes here which batch the call's work counts towards.
	Ticket shares.Ticket
	// ReplayTicket is for the caller, which notes here what it needs to set Replay.
	ReplayTicket uint64

	symbol string // the kernel's, or that of a graph's first untimed node
	node   uint64 // the graph node that symbol is of
	graph  uint64 // as in [event.Call]
}

// holders is the set of places that point to a call. The call is recycled when the set is empty.
type holders uint8

const (
	heldByThread holders = 1 << iota // until the call returns
	heldByQueue                      // until the GPU watermark passes it
	heldByTree                       // until its trace has been exported
)

func (c *Call) moveTo(next state) {
	if c.pending != nil && next.settled() && !c.state.settled() {
		*c.pending--
	}
	c.state = next
}

// Seal says that c's tree can gain nothing more but GPU work. Until c is released, *pending counts it
// for as long as it is not settled.
func (c *Call) Seal(pending *int) {
	c.pending = pending
	if !c.Settled() {
		*pending++
	}
}

// Sealed reports whether c is in a trace that waits for its work.
func (c *Call) Sealed() bool { return c.pending != nil }

// Settled reports whether no more work is awaited for c.
func (c *Call) Settled() bool { return c.state.settled() }

// Released reports whether c's trace has been exported, so that c can no longer take work.
func (c *Call) Released() bool { return c.holders&heldByTree == 0 }

// LacksWork reports whether some of c's work is still awaited, or is known to have run without being in c.Work.
func (c *Call) LacksWork() bool {
	switch c.state {
	case expected, partial:
		return true
	case complete, lost:
		return len(c.Work) == 0
	}
	return false
}

// Computes reports whether c launches a kernel or a graph that is meant to run.
func (c *Call) Computes() bool {
	return !c.capturing && (c.Op == event.OpKernel || c.Op == event.OpGraph)
}

// Graph returns the handle of the graph that c launched.
func (c *Call) Graph() uint64 { return c.graph }

// Synchronises reports whether c is known, even without its work, to have waited for the GPU.
func (c *Call) Synchronises() bool {
	return c.Stall.Waits() && (c.Stall != model.BlockingCopy || c.synchronous)
}

// Conclude puts c in its final form, when its trace is about to be exported at the given time. It returns
// the launch, or nil if c is only a stall. Afterwards, c.Stall says whether c is a stall.
func (c *Call) Conclude(now int64) *model.Launch {
	if len(c.Work) > 1 {
		sortWork(c.Work)
	}
	if c.Stall == model.BlockingCopy && !c.mayHaveBlocked() {
		c.Stall = 0
	}
	if c.Stall != 0 && c.Returned == 0 {
		c.Returned, c.Unfinished = now, true
	}
	if c.launches || len(c.Work) > 0 || c.Outcome != 0 {
		return &c.Launch
	}
	return nil
}

// mayHaveBlocked reports whether c, a copy whose call was long, is of a kind that can block. If it is not,
// its thread may just have been off its CPU.
func (c *Call) mayHaveBlocked() bool {
	if c.Unfinished || c.synchronous && len(c.Work) == 0 {
		return true
	}
	for i := range c.Work {
		memory := naming.HostMemory(c.Work[i].Copy)
		if memory == naming.Pageable || memory != "" && c.synchronous {
			return true
		}
	}
	return false
}

// sortWork gives work an order that does not depend on the order of CUPTI's records.
func sortWork(work []model.Work) {
	for i := 1; i < len(work); i++ {
		if work[i].Start <= work[i-1].Start {
			slices.SortFunc(work, func(a, b model.Work) int {
				if a.Start != b.Start {
					return cmp.Compare(a.Start, b.Start)
				}
				return cmp.Or(cmp.Compare(a.Stream.ID, b.Stream.ID), cmp.Compare(a.End, b.End),
					cmp.Compare(a.Stream.Context, b.Stream.Context), cmp.Compare(a.Name(), b.Name()))
			})
			return
		}
	}
}

// Describe returns what c launched, for when there is no timed work to name it by. It calls demangle with a
// kernel's symbol.
func (c *Call) Describe(demangle func(symbol string) string) string {
	switch {
	case c.symbol != "" || c.Op == event.OpKernel:
		return demangle(c.symbol)
	case c.Op == event.OpMemcpy:
		return "memcpy"
	}
	return naming.Work(c.Op, event.Copy{})
}

func (c *Call) stream() Stream { return Stream{c.context, c.Stream} }

// Restate returns the event that began c, a launch that has not returned. It returns nil if any of c's work
// has been reported or counted as lost.
func (c *Call) Restate(process uint32) *event.Call {
	if (c.state == expected || c.state == optional || c.state == excused) && len(c.Work) == 0 && c.Outcome == 0 {
		return c.event(process)
	}
	return nil
}

func (c *Call) event(process uint32) *event.Call {
	return &event.Call{
		Header:      event.Header{Process: process, Thread: c.Thread.ID, Time: c.Time},
		Correlation: uint32(c.correlation), Op: c.Op, Graph: c.graph, Capturing: c.capturing, Synchronous: c.synchronous,
		Context: c.context, Stream: c.Stream, Kernel: c.symbol, Stack: c.Stack, ByChance: c.ByChance,
	}
}
