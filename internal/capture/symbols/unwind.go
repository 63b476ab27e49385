package symbols

import (
	"encoding/binary"
	"runtime"
	"sort"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
)

const (
	maxDepth = 128 // functions, not counting those that are inlined

	// These bound the bytes of each AddressSpace's caches.
	maxProcessPlaces = 2 << 20
	maxProcessStacks = 4 << 20

	isARM = runtime.GOARCH == "arm64"
)

// A File identifies the file that a process has mapped. One that takes its path later is another File.
type File struct {
	Path           string
	Inode          uint64
	Size, Modified int64
}

// A Mapping is a part of a file that a process has mapped as code.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // of Start, in the file
	File       File
}

// Memory is a copy of some of a process's bytes.
type Memory struct {
	Address uint64
	Bytes   []byte
}

func (m *Memory) word(address uint64) (uint64, bool) {
	offset, size := address-m.Address, uint64(len(m.Bytes))
	if offset >= size || size-offset < 8 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(m.Bytes[offset:]), true
}

// A Snapshot is a thread's registers and stack at one instant.
type Snapshot struct {
	PC, SP, FP uint64
	Thread     Memory

	// These describe the goroutine that called C, if there is one.
	GoFP      uint64
	Goroutine Memory
}

// An AddressSpace unwinds the stacks of a process, for as long as its mappings stay the same.
// It is not safe for concurrent use.
type AddressSpace struct {
	pid      int
	mappings []Mapping
	hurry    func() bool

	places memo.Table[uint64, *place] // by address; nil where nothing is known
	stacks memo.Table[string, Unwound]

	// These belong to the stack that is being unwound.
	path []*place
	key  []byte
}

// Unwound is the result of unwinding a stack.
type Unwound struct {
	Stack *event.Stack // nil if no frame is known
	// OnlyLibraries says that no frame is in the user's binaries. A stripped program's stack has no
	// site either, but it does not count as a library's.
	OnlyLibraries bool
}

// NewAddressSpace takes a process's mappings, in the order of their addresses. The process may have exited.
// While a file is being read, hurry is asked every few milliseconds whether to stop waiting.
func NewAddressSpace(pid int, mappings []Mapping, hurry func() bool) *AddressSpace {
	return &AddressSpace{pid: pid, mappings: mappings, hurry: hurry}
}

// Unwind returns the frames of s, which it does not retain. If a file takes too long to read, the result is
// empty, and the reading goes on in the background for the sake of later stacks.
func (a *AddressSpace) Unwind(s *Snapshot) Unwound {
	a.path, a.key = a.path[:0], a.key[:0]
	end := a.walk(s)
	if end == notReady {
		return Unwound{}
	}
	a.key = append(a.key, byte(end))
	u, known := a.stacks.Get(string(a.key))
	if !known {
		u = assemble(a.path, end == cutShort)
		size := len(a.key)
		if u.Stack != nil {
			size += sizeOfFrames * len(u.Stack.Frames)
		}
		a.stacks.Put(string(a.key), u, size, maxProcessStacks)
	}
	return u
}

// An ending says why a walk stopped.
type ending byte

const (
	outermost ending = iota
	cutShort
	notReady
)

// walk follows the thread's stack, and adds each function to a.path. It guesses nothing: at code without
// unwind tables it stops, because a frame that was skipped could be the site.
func (a *AddressSpace) walk(s *Snapshot) ending {
	var regs registers
	regs.set(spRegister, s.SP)
	regs.set(fpRegister, s.FP)
	// A return address may belong to the next line or function, so the byte before it stands for the call.
	address, isCall := s.PC-1, false
	for len(a.path) < maxDepth {
		p, ready := a.place(address)
		switch {
		case !ready:
			return notReady
		case p == nil:
			return cutShort
		case p.isGo:
			return a.walkGoroutine(s)
		case isCall && !p.endsCall && !p.rule.isSignal:
			return cutShort // The last function's table is wrong, or this is the bottom of a coroutine's stack.
		}
		a.add(address, p)
		if p.rule.isOutermost {
			return outermost
		}
		next, ok := p.rule.toCaller(&regs, &s.Thread)
		if !ok {
			return cutShort
		}
		address, isCall = next-1, true
		if p.rule.isSignal {
			address, isCall = next, false
		}
	}
	return cutShort
}

// walkGoroutine follows Go's frame pointers. Each points to the caller's, with the return address above it.
func (a *AddressSpace) walkGoroutine(s *Snapshot) ending {
	for fp := s.GoFP; len(a.path) < maxDepth; {
		next, hasNext := s.Goroutine.word(fp)
		pc, hasPC := s.Goroutine.word(fp + 8)
		if !hasNext || !hasPC {
			return cutShort
		}
		p, ready := a.place(pc - 1)
		if !ready {
			return notReady
		}
		if p == nil || !p.isGo {
			return cutShort
		}
		a.add(pc-1, p)
		if next == 0 || p.rule.isOutermost {
			return outermost
		}
		if next <= fp {
			return cutShort
		}
		fp = next
	}
	return cutShort
}

func (a *AddressSpace) add(address uint64, p *place) {
	a.path = append(a.path, p)
	a.key = binary.LittleEndian.AppendUint64(a.key, address)
}

// place returns what is at an address, which is nil if that cannot be known.
func (a *AddressSpace) place(address uint64) (p *place, ready bool) {
	p, ready = a.places.Get(address)
	if ready {
		return p, true
	}
	i := sort.Search(len(a.mappings), func(i int) bool { return address < a.mappings[i].End })
	if i == len(a.mappings) || address < a.mappings[i].Start {
		return nil, true
	}
	m := &a.mappings[i]
	p, ready = findPlace(placeKey{m.File, address - m.Start + m.Offset}, a.pid, a.hurry)
	if ready {
		a.places.Put(address, p, p.size(), maxProcessPlaces)
	}
	return p, ready
}
