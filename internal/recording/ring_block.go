package recording

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	// ringBlockBytes is the memory that a block takes, without its columns.
	ringBlockBytes = 128
	// Smaller columns stay on the heap, because a mapping takes whole pages.
	minMappedBytes = 16 << 10
)

// A ringBlock holds events in the form that is cheapest to make: the data is compressed lightly, and the times,
// which are nearly random, not at all.
//
// Large columns are in a mapping of their own. On the heap they would cost twice their size, since Go lets garbage
// grow as large as the live memory. Whoever reads them must keep the block alive meanwhile.
type ringBlock struct {
	head        blockHead
	data, times []byte
	size        int64

	mapping []byte // nil if the columns are on the heap
	cleanup runtime.Cleanup
	shared  bool // a snapshot may hold the block
}

// newRingBlock copies the columns.
func newRingBlock(head blockHead, data, times []byte) *ringBlock {
	b := &ringBlock{head: head}
	size := len(data) + len(times)
	if size >= minMappedBytes {
		page := os.Getpagesize()
		// If that fails, the heap will do.
		b.mapping, _ = unix.Mmap(-1, 0, (size+page-1)/page*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	}
	var columns []byte
	if b.mapping != nil {
		columns, b.cleanup = b.mapping[:0], runtime.AddCleanup(b, unmap, b.mapping)
	} else {
		columns = make([]byte, 0, size)
	}
	columns = append(append(columns, data...), times...)
	b.data, b.times, b.size = columns[:len(data)], columns[len(data):], int64(ringBlockBytes+cap(columns))
	return b
}

// drop gives back the memory of a block that has left its ring. A shared block is left to the garbage collector.
func (b *ringBlock) drop() {
	if b.mapping != nil && !b.shared {
		b.cleanup.Stop()
		unmap(b.mapping)
		b.mapping, b.data, b.times = nil, nil, nil
	}
}

func unmap(mapping []byte) { _ = unix.Munmap(mapping) }
