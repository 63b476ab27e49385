package shm

import (
	"encoding/binary"
	"strings"

	"github.com/gpuspan/gpuspan/internal/memo"
)

// maxCachedText bounds each cache, for programs in which no message is like another.
const maxCachedText = 4 << 20

// texts turns a process's bytes into valid strings, without allocating for those seen lately.
type texts struct {
	segment     *Segment
	inline      map[string]string
	table       map[uint32]tableText
	recent      memo.Cache[uint32, tableText]
	sizes       map[uint32][]uint32
	sizesBytes  int
	inlineBytes int
	tableBytes  int
}

type tableText struct {
	text string
	cut  bool
}

func newTexts(s *Segment) texts {
	return texts{segment: s, inline: map[string]string{}, table: map[uint32]tableText{}, sizes: map[uint32][]uint32{}}
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func remember[K comparable, V any](cache map[K]V, used *int, key K, value V, size int) {
	const overhead = 64
	if *used > maxCachedText {
		clear(cache)
		*used = 0
	}
	cache[key] = value
	*used += size + overhead
}

func (t *texts) fromBytes(b []byte) string {
	if s, ok := t.inline[string(b)]; ok {
		return s
	}
	raw := string(b)
	s := validText(raw)
	remember(t.inline, &t.inlineBytes, raw, s, len(raw))
	return s
}

func (t *texts) fromTable(id uint32) tableText {
	if id == 0 {
		return tableText{}
	}
	if s := t.recent.Get(uintptr(id), id, func() tableText { return t.lookUp(id) }); s.text != "" {
		return s
	}
	return t.lookUp(id)
}

func (t *texts) lookUp(id uint32) tableText {
	if s, ok := t.table[id]; ok {
		return s
	}
	b, cut := t.segment.entry(id)
	s := tableText{validText(string(b)), cut}
	// A wild handle may name a place that is yet to be filled.
	if len(b) > 0 {
		remember(t.table, &t.tableBytes, id, s, len(b))
	}
	return s
}

// paramSizes returns nil unless the table has such a list.
func (t *texts) paramSizes(id uint32) []uint32 {
	if id == 0 {
		return nil
	}
	sizes, ok := t.sizes[id]
	if b, _ := t.segment.entry(id); !ok && len(b) >= 4 {
		sizes = make([]uint32, len(b)/4-1)
		for i := range sizes {
			sizes[i] = binary.NativeEndian.Uint32(b[4+4*i:])
		}
		remember(t.sizes, &t.sizesBytes, id, sizes, len(b))
	}
	return sizes
}
