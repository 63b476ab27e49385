// Package collectives follows one process's calls of NCCL. It numbers them, ties each to its kernel, and gives each
// step the identity that it has on all ranks. It reads only NCCL's NVTX ranges, and needs no clock.
package collectives

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	// Collectives of further communicators, and sends and receives of further peers, get no identity.
	maxCommunicators, maxChannels = 1 << 10, 1 << 16
	// maxPending bounds the calls that wait for their kernel, and maxThreads the threads that are in a group or an init.
	maxPending, maxThreads = 1 << 12, 1 << 10
)

// A Table holds what is known of one process's communicators.
type Table struct {
	process *model.Process
	byID    map[uint64]*communicator
	world   *communicator // the first that has all the ranks of the job

	calls map[channel]uint64
	// complete says that all calls so far have been seen, which is known only if NCCL was seen to start.
	complete, interrupted bool

	pending []*model.Collective // the calls whose kernel has not been launched, from the oldest
	groups  map[uint32]int      // how many groups each thread is in
	inits   map[uint32]int      // the depth of the range in which a thread makes a communicator

	replays   replays
	exchanges exchanges
}

type communicator struct {
	model.Communicator
	members int // the ranks that are in this process, which each make every call
}

// A channel is a series of calls that are numbered together. For collectives proper, op and peer are 0.
type channel struct {
	communicator uint64
	op           model.CollectiveOp
	peer         int
}

func channelOf(c *model.Collective) channel {
	if c.Op.HasPeer() {
		return channel{c.Communicator.ID, c.Op, c.Peer}
	}
	return channel{communicator: c.Communicator.ID}
}

// NewTable returns an empty table, which lists the communicators in p.
func NewTable(p *model.Process) *Table { return &Table{process: p} }

// Push takes the beginning of a range in [Domain].
func (t *Table) Push(e *event.Push) {
	if t.byID == nil {
		t.byID, t.calls, t.groups, t.inits = map[uint64]*communicator{}, map[channel]uint64{}, map[uint32]int{}, map[uint32]int{}
	}
	op := operations[e.Message]
	switch {
	case op != 0:
		t.enter(op, e)
	case e.Message == groupStart && len(t.groups) < maxThreads:
		t.dropUnlaunched(e.Thread)
		t.groups[e.Thread]++
	case e.Message == groupEnd && t.groups[e.Thread] > 1:
		t.groups[e.Thread]--
	case e.Message == groupEnd:
		delete(t.groups, e.Thread)
	case strings.HasPrefix(e.Message, initPrefix) && len(t.inits) < maxThreads:
		t.complete, t.inits[e.Thread] = !t.interrupted, e.Depth
	case e.Message == "ncclCommDestroy" || e.Message == "ncclCommAbort":
		t.describe(e.Fields)
	}
}

// Pop takes the end of a range in [Domain]. NCCL describes a new communicator there. It does not describe one that
// is split from another, except with the parent's size and rank.
func (t *Table) Pop(e *event.Pop) {
	depth, inInit := t.inits[e.Thread]
	if !inInit || e.Depth > depth {
		return
	}
	delete(t.inits, e.Thread)
	c := t.describe(e.Fields)
	if c == nil {
		return
	}
	c.members += max(count(e.Fields, devicesField), 1)
	if t.world == nil && c.Size == t.process.Place.Size {
		t.world = c
	}
}

// describe returns the communicator that a payload describes, or nil.
func (t *Table) describe(fields string) *communicator {
	id, size := number(fields, idField), cmp.Or(count(fields, sizeField), count(fields, devicesField))
	if id == 0 || size == 0 {
		return nil
	}
	c := t.communicator(id)
	if c != nil {
		c.Size, c.Rank = size, count(fields, rankField)
	}
	return c
}

// communicator returns nil if there are too many.
func (t *Table) communicator(id uint64) *communicator {
	c := t.byID[id]
	if c == nil && len(t.byID) < maxCommunicators {
		c = &communicator{Communicator: model.Communicator{ID: id}}
		t.byID[id] = c
		t.process.Communicators = append(t.process.Communicators, &c.Communicator)
	}
	return c
}

func (t *Table) enter(op model.CollectiveOp, e *event.Push) {
	t.dropUnlaunched(e.Thread)
	of := t.communicator(number(e.Fields, idField))
	if of == nil {
		return
	}
	c := &model.Collective{
		Op: op, Communicator: &of.Communicator, Time: e.Time, Thread: e.Thread,
		Bytes: cmp.Or(number(e.Fields, bytesField), number(e.Fields, oldBytesField)),
	}
	if op.HasPeer() {
		c.Peer = count(e.Fields, peerField)
	}
	c.Sequence = t.next(channelOf(c), e.Payload)
	if of.members > 1 && op.HasPeer() {
		c.Sequence = 0 // the range does not say which of the process's ranks made the call
	} else if of.members > 1 {
		c.Sequence = (c.Sequence + uint64(of.members) - 1) / uint64(of.members)
	}
	of.Entered = c
	if len(t.pending) < maxPending {
		t.pending = append(t.pending, c)
	}
}

// next returns the number of a channel's next call, or 0 if it is unknown. The capture library counts the calls too,
// also those that it does not record, and gives its count as the range's payload. Older recordings lack that.
func (t *Table) next(ch channel, counted event.Payload) uint64 {
	if counted.Type == event.PayloadUint {
		return counted.Bits
	}
	if !t.complete || t.calls[ch] == 0 && len(t.calls) >= maxChannels {
		return 0
	}
	t.calls[ch]++
	return t.calls[ch]
}

// dropUnlaunched forgets a thread's earlier calls that got no kernel, as in a communicator of one rank.
func (t *Table) dropUnlaunched(thread uint32) {
	if len(t.pending) > 0 && t.groups[thread] == 0 {
		t.pending = slices.DeleteFunc(t.pending, func(c *model.Collective) bool { return c.Thread == thread })
	}
}

// Launch takes the launch of a kernel, and returns the collective that it carries out, or nil.
func (t *Table) Launch(e *event.Call) *model.Collective {
	if len(t.pending) == 0 || !isKernel(e.Kernel) {
		return nil
	}
	// A communicator that does not block launches from a thread of its own.
	i := max(slices.IndexFunc(t.pending, func(c *model.Collective) bool { return c.Thread == e.Thread }), 0)
	first := t.pending[i]
	if t.byID[first.Communicator.ID].members > 1 {
		t.pending = slices.Delete(t.pending, i, i+1)
		return first
	}
	last, mixed := first, false
	t.pending = slices.DeleteFunc(t.pending, func(c *model.Collective) bool {
		if c != first && c.Thread == first.Thread {
			last.Next, last, mixed = c, c, mixed || c.Communicator != first.Communicator
		}
		return c.Thread == first.Thread
	})
	if mixed { // each communicator gets a kernel, and nothing says which is whose
		return nil
	}
	return first
}

// Captured says that c's kernel has become a node of a graph, so that it does not run now.
func (t *Table) Captured(c *model.Collective) {
	of := c.Communicator
	of.Entered, t.replays.captured = of.Finished, true
}

// Interrupted says that some of the process's ranges may be missing here.
func (t *Table) Interrupted() {
	t.complete, t.interrupted = false, true
	clear(t.groups)
	t.LaunchesMissed()
}

// LaunchesMissed says that some of the process's launches may be missing here.
func (t *Table) LaunchesMissed() {
	t.pending = nil
	t.replays.interrupt()
}
