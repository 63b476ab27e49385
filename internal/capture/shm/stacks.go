package shm

import (
	"encoding/binary"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
)

const (
	maxCachedStacks = 8 << 20 // bytes
	frameBytes      = 48      // frames share their strings, so those are not counted
	// maxStackThreads bounds the threads whose stacks are remembered. Only a damaged segment has more at once.
	maxStackThreads = 1 << 16
)

// stacks turns a process's stack records into stacks, and keeps each for the record that it goes with.
type stacks struct {
	table  memo.Table[uint32, *event.Stack] // by id in the segment's string table
	recent memo.Cache[uint32, *event.Stack] // in front of table
	python pythonStacks

	waiting []takenStack          // those whose thread has not written its next record yet
	last    map[uint32]takenStack // by thread
}

// A takenStack is a stack that a thread took of itself.
type takenStack struct {
	stack    *event.Stack
	time     int64
	thread   uint32
	byChance bool
}

// keepStack keeps a stack for the next record of h's thread. flags are those of the stack's record.
func (d *decoder) keepStack(h event.Header, stack *event.Stack, flags uint8) {
	s := &d.stacks
	if stack == nil || len(s.waiting) >= maxStackThreads {
		return
	}
	taken := takenStack{stack, h.Time, h.Thread, flags&FlagByChance != 0}
	s.waiting = append(s.waiting, taken)
	if s.last == nil || len(s.last) >= maxStackThreads {
		s.last = map[uint32]takenStack{}
	}
	s.last[h.Thread] = taken
}

// claim returns the stack that waits for a thread's next record, if there is one.
func (s *stacks) claim(thread uint32) (taken takenStack) {
	for i := len(s.waiting) - 1; i >= 0; i-- {
		if s.waiting[i].thread == thread {
			end := len(s.waiting) - 1
			taken, s.waiting[i] = s.waiting[i], s.waiting[end]
			s.waiting = s.waiting[:end]
			break
		}
	}
	return taken
}

// stack returns the stack with an id in the string table, or nil if there is no such stack.
func (d *decoder) stack(id uint32) *event.Stack {
	if id == 0 {
		return nil
	}
	return d.stacks.recent.Get(uintptr(id), id, func() *event.Stack {
		stack, known := d.stacks.table.Get(id)
		if known {
			return stack
		}
		stack = d.readStack(id)
		if stack != nil {
			d.stacks.table.Put(id, stack, frameBytes*len(stack.Frames), maxCachedStacks)
		}
		return stack
	})
}

func (d *decoder) readStack(id uint32) *event.Stack {
	entry, _ := d.texts.segment.entry(id)
	if len(entry) < 4 {
		return nil
	}
	if binary.NativeEndian.Uint32(entry) != FormPython {
		return nil
	}
	return d.pythonStack(id)
}

var threadStates = [...]event.ThreadState{
	StateRunning: event.Running, StateSleeping: event.Sleeping, StateDisk: event.WaitingForDisk,
	StateGIL: event.WaitingForGIL, StateGarbage: event.CollectingGarbage,
}

// decodeSample delivers what the sampler saw of a thread, and reports whether the record was well formed.
func (d *decoder) decodeSample(h event.Header, thread uint32, r *RawSample) bool {
	if int(r.State) >= len(threadStates) {
		return false
	}
	h.Thread = thread
	d.sample = event.Sample{Header: h, State: threadStates[r.State], Stack: d.stack(r.Stack)}
	last := d.stacks.last[thread]
	if d.sample.Stack == nil && last.stack != nil {
		d.sample.Stack, d.sample.Age = last.stack, max(h.Time-last.time, 1)
	}
	d.handle(&d.sample)
	return true
}
