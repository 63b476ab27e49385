package shm

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	firstRecord = uint32(unsafe.Sizeof(RawChunk{}))
	headSize    = uint32(unsafe.Sizeof(RawHead{}))
)

// A Segment is one process's shared memory. The process can write anything there at any time,
// so every value is copied before it is checked, and checked before it is used.
type Segment struct {
	memory    []byte
	header    *RawHeader
	positions []position // indexed by chunk, up to the highest seen in use
	damaged   uint64     // how many damaged records or chunks were skipped since the caller reset this count

	pieces  []piece
	cursors cursors
}

// NewSegment returns the Segment that lies in memory.
func NewSegment(memory []byte) *Segment {
	return &Segment{memory: memory, header: (*RawHeader)(unsafe.Pointer(&memory[0]))}
}

// Close unmaps memory that [Accept] mapped.
func (s *Segment) Close() {
	// Munmap refuses System V memory.
	if unix.Munmap(s.memory) != nil {
		_ = unix.SysvShmDetach(s.memory)
	}
}

func word32[T ~uint32](p *T) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(p)) }
func word64[T ~uint64](p *T) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(p)) }

// load copies a T from the front of b, and returns what follows it.
func load[T any](b []byte) (v T, rest []byte, ok bool) {
	if !loadInto(&v, b) {
		return v, nil, false
	}
	return v, b[unsafe.Sizeof(v):], true
}

// loadInto is like load, but saves a copy. It is for the frequent records.
func loadInto[T any](v *T, b []byte) bool {
	if uintptr(len(b)) < unsafe.Sizeof(*v) {
		return false
	}
	*v = *(*T)(unsafe.Pointer(&b[0]))
	return true
}

func (s *Segment) chunk(index uint32) []byte {
	return s.memory[ChunksOffset+int(index)*ChunkSize:][:ChunkSize]
}

func (s *Segment) chunkHeader(index uint32) *RawChunk {
	return (*RawChunk)(unsafe.Pointer(&s.chunk(index)[0]))
}

// entry returns the bytes of a string in the table, or nil if there is no such string.
func (s *Segment) entry(id uint32) (text []byte, cut bool) {
	table := s.memory[HeaderSize:ChunksOffset]
	if id%4 != 0 || int(id) >= len(table) {
		return nil, false
	}
	head, rest, _ := load[uint32](table[id:])
	length := int(head &^ StringCut)
	if length > min(len(rest), MaxKernelName) {
		return nil, false
	}
	return rest[:length], head&StringCut != 0
}

// set changes a switch in the header, and wakes the core's thread to act on it.
func (s *Segment) set(word interface{ Store(uint32) }, on bool) {
	var value uint32
	if on {
		value = Yes
	}
	word.Store(value)
	word32(&s.header.WakeFutex).Add(1)
	const futexWake = 1
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.header.WakeFutex)), futexWake, 1)
}
