package memo

import (
	"math"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// bookkeepingBytes is about what the library's list and map take for an entry, besides its key and value.
const bookkeepingBytes = 96

// A Table is a cache that is bounded in bytes, and evicts the entries that were used least recently.
// The zero value is an empty table. It allocates only as entries are added.
type Table[K comparable, V any] struct {
	entries *simplelru.LRU[K, sized[V]]
	bytes   int
}

type sized[V any] struct {
	value V
	bytes int
}

// Get returns the value for key, if the table still has it. It neither allocates nor retains key.
func (t *Table[K, V]) Get(key K) (value V, ok bool) {
	if t.entries == nil {
		return value, false
	}
	entry, ok := t.entries.Get(key)
	return entry.value, ok
}

// Put sets the value for key. The caller gives the size of the memory that key and value point to.
// Put evicts other entries until the table takes at most limit bytes, or has only the new entry.
func (t *Table[K, V]) Put(key K, value V, size, limit int) {
	if t.entries == nil {
		// The library limits only the number of entries. It fails only if that limit is not positive.
		t.entries, _ = simplelru.NewLRU[K, sized[V]](math.MaxInt, nil)
	}
	// The list and the map each hold a copy of the key.
	size += bookkeepingBytes + int(2*unsafe.Sizeof(key)+unsafe.Sizeof(value))
	replaced, _ := t.entries.Peek(key)
	t.entries.Add(key, sized[V]{value, size})
	t.bytes += size - replaced.bytes
	for t.bytes > limit && t.entries.Len() > 1 {
		_, evicted, _ := t.entries.RemoveOldest()
		t.bytes -= evicted.bytes
	}
}

// Delete removes the entry for key, if there is one.
func (t *Table[K, V]) Delete(key K) {
	if t.entries == nil {
		return
	}
	if entry, ok := t.entries.Peek(key); ok {
		t.entries.Remove(key)
		t.bytes -= entry.bytes
	}
}
