package shm

import (
	"cmp"
	"container/heap"
	"math/bits"
	"slices"
)

// This file merges the records of all threads into one sequence, in order of time.

// A position is how far a chunk has been read, and which thread wrote the next record.
type position struct{ offset, tid uint32 }

// A piece is the published part of a chunk, at the time of a scan.
type piece struct {
	index, end  uint32
	lane, claim uint64
	sealed      bool
}

// A cursor points to a lane's next record. A lane is the sequence of chunks that one thread writes,
// continued by the threads that take over when it exits.
type cursor struct {
	pieces []piece
	head   RawHead
}

// cursors is a heap, ordered by the stamp of each cursor's next record.
type cursors []cursor

func (c cursors) Len() int           { return len(c) }
func (c cursors) Less(i, j int) bool { return c[i].head.Stamp < c[j].head.Stamp }
func (c cursors) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(any)          { panic("cursors only shrink") }
func (c *cursors) Pop() any          { *c = (*c)[:len(*c)-1]; return nil }

// scan collects the unread parts of all chunks into s.pieces, sorted by lane and then by age.
func (s *Segment) scan() {
	s.pieces = s.pieces[:0]
	for w := range (len(s.memory) - ChunksOffset) / ChunkSize / 64 {
		for set := word64(&s.header.InUse[w]).Load(); set != 0; set &= set - 1 {
			index := uint32(w*64 + bits.TrailingZeros64(set))
			for int(index) >= len(s.positions) {
				s.positions = append(s.positions, position{offset: firstRecord})
			}
			h := s.chunkHeader(index)
			used := word32(&h.Used).Load()
			end, sealed, at := min(used&^ChunkSealed, ChunkSize), used&ChunkSealed != 0, &s.positions[index]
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

// read passes the records that scan found to decode, in order of their stamps, and returns their number.
// It stops at the stamp cut. The caller must read cut from the clock before the scan, so that the scan
// has found every record on which one up to cut depends, on any thread. A stamp above latest counts as
// damage. decode reports whether a record was well formed, and may change tid.
func (s *Segment) read(cut, latest uint64, decode func(tid *uint32, head *RawHead, record []byte) bool) (n int) {
	s.cursors = s.cursors[:0]
	for rest := s.pieces; len(rest) > 0; {
		same := 1
		for same < len(rest) && rest[same].lane == rest[0].lane {
			same++
		}
		c := cursor{pieces: rest[:same]}
		if s.advance(&c, latest) {
			s.cursors = append(s.cursors, c)
		}
		rest = rest[same:]
	}
	heap.Init(&s.cursors)
	for ; len(s.cursors) > 0 && s.cursors[0].head.Stamp <= cut; n++ {
		c := &s.cursors[0]
		index := c.pieces[0].index
		at := &s.positions[index]
		record := s.chunk(index)[at.offset:][:c.head.Size]
		at.offset += uint32(len(record))
		if !decode(&at.tid, &c.head, record) {
			s.damaged++
		}
		if !s.advance(c, latest) {
			heap.Pop(&s.cursors)
		} else if len(s.cursors) > 1 {
			heap.Fix(&s.cursors, 0)
		}
	}
	return n
}

// advance moves c to its next valid record, and reports whether there is one. It frees the sealed
// chunks that have been read to their end.
func (s *Segment) advance(c *cursor, latest uint64) bool {
	for ; len(c.pieces) > 0; c.pieces = c.pieces[1:] {
		p := &c.pieces[0]
		from := s.positions[p.index].offset
		if from < p.end {
			ok := loadInto(&c.head, s.chunk(p.index)[from:p.end])
			size := uint32(c.head.Size)
			if ok && size >= headSize && size%8 == 0 && size <= p.end-from && c.head.Stamp <= latest {
				return true
			}
			s.damaged++
			s.positions[p.index].offset = (p.end + 7) &^ 7
		}
		if p.sealed {
			s.positions[p.index].offset = firstRecord
			word32(&s.chunkHeader(p.index).Used).Store(0)
			word64(&s.header.InUse[p.index/64]).And(^(uint64(1) << (p.index % 64)))
		}
	}
	return false
}
