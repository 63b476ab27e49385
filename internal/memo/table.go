package memo

// entryBytes is about what a map entry takes, besides the text that it points to.
const entryBytes = 128

// A Table is a map that forgets everything once its entries have taken too many bytes.
// The zero value is empty.
type Table[K comparable, V any] struct {
	entries map[K]V
	bytes   int
}

// Get returns the value for key, if the table still has it.
func (t *Table[K, V]) Get(key K) (value V, ok bool) {
	value, ok = t.entries[key]
	return value, ok
}

// Put adds an entry that keeps size bytes of text alive. If the table would then take more than
// limit bytes, it is emptied first.
func (t *Table[K, V]) Put(key K, value V, size, limit int) {
	size += entryBytes
	if t.entries == nil || t.bytes+size > limit {
		t.entries, t.bytes = map[K]V{}, 0
	}
	t.entries[key] = value
	t.bytes += size
}
