package shm

import (
	"encoding/binary"
	"strings"
	"unsafe"

	"github.com/gpuspan/gpuspan/internal/memo"
)

// maxCachedText bounds the bytes of each cache, for programs whose messages are all different.
const maxCachedText = 4 << 20

// texts turns a process's bytes into valid UTF-8 strings. It does not allocate for recent ones.
type texts struct {
	segment *Segment
	inline  memo.Table[string, string]    // by the bytes in a record
	table   memo.Table[uint32, tableText] // by id in the segment's string table
	recent  memo.Cache[uint32, tableText] // in front of table
	sizes   memo.Table[uint32, []uint32]  // kernels' parameter sizes, by id in the string table
}

// A tableText is an entry of the segment's string table.
type tableText struct {
	text string
	cut  bool // the core truncated it
}

func newTexts(s *Segment) texts { return texts{segment: s} }

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// lookupKey returns b as a string without copying it. The string must not outlive the lookup.
func lookupKey(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// fromBytes returns the text of bytes that a record carries. It does not retain b.
func (t *texts) fromBytes(b []byte) string {
	if s, ok := t.inline.Get(lookupKey(b)); ok {
		return s
	}
	raw := string(b)
	s := validText(raw)
	size := len(raw)
	if s != raw {
		size += len(s)
	}
	t.inline.Put(raw, s, size, maxCachedText)
	return s
}

// fromTable returns the string table's entry with the given id. It is empty if there is none.
func (t *texts) fromTable(id uint32) tableText {
	if id == 0 {
		return tableText{}
	}
	s := t.recent.Get(uintptr(id), id, func() tableText { return t.lookUp(id) })
	if s.text == "" {
		return t.lookUp(id) // the entry may have been written since it was cached as empty
	}
	return s
}

func (t *texts) lookUp(id uint32) tableText {
	if s, ok := t.table.Get(id); ok {
		return s
	}
	b, cut := t.segment.entry(id)
	s := tableText{validText(string(b)), cut}
	// An invalid handle may point to an entry that the core writes later, so an empty one is not cached.
	if len(b) > 0 {
		t.table.Put(id, s, len(s.text), maxCachedText)
	}
	return s
}

// paramSizes returns the sizes of a kernel's parameters, or nil if the string table has no such list.
func (t *texts) paramSizes(id uint32) []uint32 {
	if id == 0 {
		return nil
	}
	if sizes, ok := t.sizes.Get(id); ok {
		return sizes
	}
	b, _ := t.segment.entry(id)
	if len(b) < 4 {
		return nil
	}
	sizes := make([]uint32, len(b)/4-1)
	for i := range sizes {
		sizes[i] = binary.NativeEndian.Uint32(b[4+4*i:])
	}
	t.sizes.Put(id, sizes, len(b), maxCachedText)
	return sizes
}
