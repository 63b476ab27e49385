package model

import (
	"fmt"
	"iter"

	"github.com/gpuspan/gpuspan/internal/display"
)

// A Communicator is a group of ranks, as one of them knows it.
type Communicator struct {
	// ID is the same on every rank of the group, and differs between jobs. Older releases of NCCL give none.
	// All of a process's communicators then count as one, whose ID is 0.
	ID   uint64
	Size int // 0 if unknown, as for one that was split from another
	Rank int // the process's place in the group, if Size is known

	// Entered is the latest collective that the process has called NCCL for, and Finished the latest whose kernel has
	// been reported. Either may be nil. Neither is one that was captured into a graph.
	Entered, Finished *Collective
}

// String returns the ID as NCCL's log writes it.
func (c *Communicator) String() string { return fmt.Sprintf("0x%x", c.ID) }

// A Collective is one call of NCCL that exchanges data. It may be kept.
//
// The communicator's ID and the Sequence identify it on every rank. Sends and receives are numbered apart, for
// each peer and direction, so the nth send to a peer is that peer's nth receive from the sender.
type Collective struct {
	Op           CollectiveOp
	Communicator *Communicator
	Sequence     uint64 // from 1; 0 if unknown, because earlier calls were not captured
	Bytes        uint64 // as NCCL gives them, which for the gathers, the scatters and an all-to-all is one rank's part
	Peer         int    // the other rank in the communicator, for a send or a receive
	Time         int64  // of the call
	Thread       uint32

	// Graph is set only in the evidence of a [Silence], where a whole replay of a graph stands for the collectives in it.
	// It is the first of those, and Sequence then counts the graph's replays.
	Graph *Collective

	// Next is the next call that the same kernel carries out, if the program grouped several.
	Next *Collective
	// Transfer estimates the kernel's time without its wait for the last rank, from the fastest that this process has had.
	// So it errs on the long side. It is set when the kernel's stretch is finished, and until then it is 0.
	Transfer int64
}

// String names c for a person, as in "all-reduce 9,112".
func (c *Collective) String() string {
	switch {
	case c.Graph != nil && c.Sequence == 0:
		return "a replay of the graph with " + c.Graph.String()
	case c.Graph != nil:
		return "replay " + display.Count(c.Sequence) + " of the graph with " + c.Graph.String()
	case c.Sequence == 0:
		return c.Op.String()
	}
	return c.Op.String() + " " + display.Count(c.Sequence)
}

// Calls yields c and the calls that are grouped with it.
func (c *Collective) Calls() iter.Seq[*Collective] {
	return func(yield func(*Collective) bool) {
		for call := c; call != nil; call = call.Next {
			if !yield(call) {
				return
			}
		}
	}
}

// Name returns the operation of c's kernel, which is "group" if that carries out calls of several kinds.
func (c *Collective) Name() string {
	for call := range c.Calls() {
		if call.Op != c.Op {
			return "group"
		}
	}
	return c.Op.String()
}

// Total returns the number of calls that c's kernel carries out, and their bytes.
func (c *Collective) Total() (calls, bytes uint64) {
	for call := range c.Calls() {
		calls, bytes = calls+1, bytes+call.Bytes
	}
	return calls, bytes
}

// A CollectiveOp is what a [Collective] does.
type CollectiveOp uint8

// The operations.
const (
	AllReduce CollectiveOp = iota + 1
	AllGather
	ReduceScatter
	Broadcast
	Reduce
	AllToAll
	Gather
	Scatter
	Send
	Receive
)

var collectiveNames = [...]string{
	AllReduce: "all-reduce", AllGather: "all-gather", ReduceScatter: "reduce-scatter", Broadcast: "broadcast", Reduce: "reduce",
	AllToAll: "all-to-all", Gather: "gather", Scatter: "scatter", Send: "send", Receive: "receive",
}

func (op CollectiveOp) String() string { return collectiveNames[op] }

// HasPeer reports whether only two ranks take part.
func (op CollectiveOp) HasPeer() bool { return op >= Send }

// CollectiveOf returns the collective that w carries out, or nil. w is among l.Work.
func (l *Launch) CollectiveOf(w *Work) *Collective {
	switch {
	case !w.IsCollective():
		return nil
	case w.Node != nil:
		return w.Node.Collective
	}
	return l.Collective
}

// An Exchange is one run of a collective's kernel.
type Exchange struct {
	*Collective
	// Replay is 0 unless the collective was captured into a graph. It then tells the collective's runs apart, as in [Launch].
	Replay   uint64
	InGraph  bool
	Launched int64
	Duration int64
}

// Identified reports whether the other ranks can tell which of their own exchanges e is.
func (e *Exchange) Identified() bool { return e.Sequence != 0 && (!e.InGraph || e.Replay != 0) }

// A JobStep identifies a step among all the ranks of a job.
type JobStep struct {
	Job    SpanID // the same for all steps of the job
	Key    SpanID // differs between its steps; 0 if the step cannot be identified
	Number uint64 // about how many steps the job has made before
}

// Known reports whether the step is identified.
func (s JobStep) Known() bool { return s.Key != 0 }

// OnPeers returns the time in which the GPU ran nothing but collectives, or was idle while it waited for another process.
func (u *Usage) OnPeers() int64 { return u.Exposed + u.Idle[IdlePeer] }

// Own returns the time that the process is known to have spent on its own work, on the host or on the GPU.
func (u *Usage) Own() int64 { return u.Busy + u.IdleTime() - u.OnPeers() }

// IsJobStep reports whether t is one rank's part of a trace that all ranks of the job add to.
func (t *Trace) IsJobStep() bool { return t.Step != nil && t.Step.Job.Known() && !t.Placed }

// Text returns id in hex, or nothing if it is 0.
func (id SpanID) Text() string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", uint64(id))
}

// Bandwidth returns the bytes a second of a transfer.
func Bandwidth(bytes uint64, ns int64) int64 {
	return int64(min(float64(bytes)*1e9/float64(max(ns, 1)), 1<<62))
}

// Collectives returns how many pieces of l.Work carry out a collective.
func (l *Launch) Collectives() (n int) {
	for i := range l.Work {
		if l.CollectiveOf(&l.Work[i]) != nil {
			n++
		}
	}
	return n
}
