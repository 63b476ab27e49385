package shm

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"math/bits"
	"slices"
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
	memory  []byte
	header  *RawHeader
	places  []place // by chunk, up to the highest seen in use
	damaged uint64  // stretches skipped since the caller last reset this

	pieces  []piece
	cursors cursors
}

// A place is how far a chunk has been read, and which thread wrote there.
type place struct{ offset, tid uint32 }

// A piece is the published part of a chunk, as of one look at it.
type piece struct {
	index, end  uint32
	lane, claim uint64
	sealed      bool
}

// A cursor stands at a lane's next record.
type cursor struct {
	pieces []piece
	head   RawHead
}

type cursors []cursor

func (c cursors) Len() int           { return len(c) }
func (c cursors) Less(i, j int) bool { return c[i].head.Stamp < c[j].head.Stamp }
func (c cursors) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(any)          { panic("cursors only shrink") }
func (c *cursors) Pop() any          { *c = (*c)[:len(*c)-1]; return nil }

func mapSegment(fd, chunks int) (*Segment, error) {
	size := ChunksOffset + chunks*ChunkSize
	var st unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err := errors.Join(err, unix.Fstat(fd, &st)); err != nil {
		return nil, fmt.Errorf("inspecting its memory: %w", err)
	}
	// Memory that could shrink would let the process crash the agent.
	if seals&unix.F_SEAL_SHRINK == 0 || st.Size != int64(size) {
		return nil, errors.New("its memory is not of the agreed size")
	}
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping its memory: %w", err)
	}
	return NewSegment(memory), nil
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

// loadInto is load for the frequent records, which it copies only once.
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

// look notes what has been published so far, by lane and in order.
func (s *Segment) look() {
	s.pieces = s.pieces[:0]
	for w := range (len(s.memory) - ChunksOffset) / ChunkSize / 64 {
		for set := word64(&s.header.InUse[w]).Load(); set != 0; set &= set - 1 {
			index := uint32(w*64 + bits.TrailingZeros64(set))
			for int(index) >= len(s.places) {
				s.places = append(s.places, place{offset: firstRecord})
			}
			h := s.chunkHeader(index)
			used := word32(&h.Used).Load()
			end, sealed, at := min(used&^ChunkSealed, ChunkSize), used&ChunkSealed != 0, &s.places[index]
			if !sealed && end <= at.offset {
				continue
			}
			if at.offset == firstRecord {
				at.tid = h.TID
			}
			s.pieces = append(s.pieces, piece{index, end, h.Lane, h.Claim, sealed})
		}
	}
	slices.SortFunc(s.pieces, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.lane, b.lane), cmp.Compare(a.claim, b.claim))
	})
}

// read passes on the records that look saw, merged by stamp, up to cut. The caller reads cut
// from the clock before it looks, so whatever a record depends on has been seen, on any thread.
// No true stamp exceeds latest. decode reports whether a record made sense, and may change tid.
func (s *Segment) read(cut, latest uint64, decode func(tid *uint32, head *RawHead, record []byte) bool) (n int) {
	s.cursors = s.cursors[:0]
	for rest := s.pieces; len(rest) > 0; {
		same := 1
		for same < len(rest) && rest[same].lane == rest[0].lane {
			same++
		}
		if c := (cursor{pieces: rest[:same]}); s.settle(&c, latest) {
			s.cursors = append(s.cursors, c)
		}
		rest = rest[same:]
	}
	heap.Init(&s.cursors)
	for ; len(s.cursors) > 0 && s.cursors[0].head.Stamp <= cut; n++ {
		c := &s.cursors[0]
		index := c.pieces[0].index
		at := &s.places[index]
		record := s.chunk(index)[at.offset:][:c.head.Size]
		at.offset += uint32(len(record))
		if !decode(&at.tid, &c.head, record) {
			s.damaged++
		}
		if !s.settle(c, latest) {
			heap.Pop(&s.cursors)
		} else if len(s.cursors) > 1 {
			heap.Fix(&s.cursors, 0)
		}
	}
	return n
}

// settle moves c to its next record, if there is one, and frees the chunks that it leaves.
func (s *Segment) settle(c *cursor, latest uint64) bool {
	for ; len(c.pieces) > 0; c.pieces = c.pieces[1:] {
		p := &c.pieces[0]
		if from := s.places[p.index].offset; from < p.end {
			ok := loadInto(&c.head, s.chunk(p.index)[from:p.end])
			if size := uint32(c.head.Size); ok && size >= headSize && size%8 == 0 && size <= p.end-from && c.head.Stamp <= latest {
				return true
			}
			s.damaged++
			s.places[p.index].offset = (p.end + 7) &^ 7
		}
		if p.sealed {
			s.places[p.index].offset = firstRecord
			word32(&s.chunkHeader(p.index).Used).Store(0)
			word64(&s.header.InUse[p.index/64]).And(^(uint64(1) << (p.index % 64)))
		}
	}
	return false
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

// attachSegment takes the System V memory of a process whose file size limit allows no memfd.
// Such memory cannot shrink, and ends with its last user.
func attachSegment(id, pid, chunks int) (*Segment, error) {
	memory, err := unix.SysvShmAttach(id, 0, 0)
	if err == nil {
		// In another IPC namespace, the id is that of something else.
		var about unix.SysvShmDesc
		_, err = unix.SysvShmCtl(id, unix.IPC_STAT, &about)
		if err == nil && int(about.Cpid) == pid && len(memory) == ChunksOffset+chunks*ChunkSize {
			return NewSegment(memory), nil
		}
		_ = unix.SysvShmDetach(memory)
	}
	return nil, errors.New("under its file size limit, its memory is out of reach or has ended with it; raise the limit with ulimit -f")
}

// set changes a switch in the header, and has the core look at it.
func (s *Segment) set(word interface{ Store(uint32) }, on bool) {
	var value uint32
	if on {
		value = Yes
	}
	word.Store(value)
	word32(&s.header.Bell).Add(1)
	const futexWake = 1
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.header.Bell)), futexWake, 1)
}
