package correlate

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file remembers the calls of PyTorch's operators, until the backward pass asks for them.

const (
	// At least the latest this many calls of a process are remembered, and at most twice as many.
	maxForwardCalls = 1 << 16
	// Only the calls of the latest this many threads are found.
	maxForwardThreads = 64
)

// A forwardCall is the call of an operator that may have made an autograd node.
type forwardCall struct {
	operator string
	stack    *event.Stack
	order    uint64 // of its range
	byChance bool
	launched bool // stack is that of its first launch, and is nil if that launch had none
	ofRange  bool // stack is that of its range, so all stacks are being taken
}

// forwardCalls holds a process's latest call for each thread and sequence number. Several calls have the
// same number until one of them makes a node, so the latest is the one that did.
type forwardCalls struct {
	recent, older map[forwardKey]forwardCall
	threads       []*thread // those that have made calls, from the earliest
	serials       uint32    // how many threads have ever been among them
}

type forwardKey struct {
	serial uint32
	number uint64
}

// A forwardThread is one thread's part in this file.
type forwardThread struct {
	serial uint32 // 0 unless it is among forwardCalls.threads
	number uint64 // as in [naming.Sequence], if that is known
}

func (f *forwardCalls) add(t *thread, s naming.Sequence, call forwardCall) {
	if t.forward.serial == 0 {
		f.addThread(t)
	}
	if s.Thread != 0 {
		t.forward.number = s.Thread
	}
	if f.recent == nil || len(f.recent) == maxForwardCalls {
		f.recent, f.older = f.older, f.recent
		clear(f.recent)
	}
	if f.recent == nil {
		f.recent = map[forwardKey]forwardCall{}
	}
	f.recent[forwardKey{t.forward.serial, s.Number}] = call
}

// addThread makes room by forgetting the earliest thread that has ended, or else the earliest of all.
func (f *forwardCalls) addThread(t *thread) {
	if len(f.threads) == maxForwardThreads {
		i := max(slices.IndexFunc(f.threads, func(t *thread) bool { return t.ended }), 0)
		f.threads[i].forward.serial = 0
		f.threads = slices.Delete(f.threads, i, i+1)
	}
	f.serials++
	f.threads, t.forward.serial = append(f.threads, t), f.serials
}

// noteLaunch gives a call the code of its first launch. order is that of the call's range.
func (f *forwardCalls) noteLaunch(t *thread, number, order uint64, a attribution) {
	key := forwardKey{t.forward.serial, number}
	call := f.recent[key]
	if call.order == order {
		call.stack, call.byChance, call.launched = a.stack, a.byChance, true
		f.recent[key] = call
	}
}

// find returns the call that made a node. It returns no operator if that call is unknown. Some nodes are made
// outside any operator, so the names must fit. If s names no thread, all threads' calls that fit must be alike.
func (f *forwardCalls) find(s naming.Sequence, node string) (found forwardCall) {
	if node == naming.SliceNode {
		s.Number--
	}
	for _, t := range f.threads {
		if s.Thread != 0 && t.forward.number != 0 && s.Thread != t.forward.number {
			continue
		}
		key := forwardKey{t.forward.serial, s.Number}
		call, known := f.recent[key]
		if !known {
			call, known = f.older[key]
		}
		if !known || !naming.Makes(call.operator, node) {
			continue
		}
		if found.operator != "" && (found.operator != call.operator || !model.SameCode(found.stack, call.stack)) {
			return forwardCall{}
		}
		found = call
	}
	return found
}
