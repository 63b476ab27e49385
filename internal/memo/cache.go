package memo

import "unsafe"

const slots = 1 << 11

// A Cache is a direct-mapped cache of recent values. It may forget any of them at any time.
// The zero value is empty.
//
// It exists beside [Table] for speed. It picks a slot from a cheap hint, such as a string's address,
// whereas a Table hashes the whole key and then reorders a list. That makes a hit about five times
// as fast (see BenchmarkHit), and each event needs several lookups.
type Cache[K comparable, V any] struct {
	entries *[slots]entry[K, V]
}

type entry[K comparable, V any] struct {
	key   K
	value V
	known bool
}

// Get returns the value for key, and calls find if it is not cached. Equal keys should have equal
// hints, and different keys should seldom share one. A poor hint costs only time.
func (c *Cache[K, V]) Get(hint uintptr, key K, find func() V) V {
	if c.entries == nil {
		c.entries = new([slots]entry[K, V])
	}
	e := &c.entries[uint64(hint)*0x9E3779B97F4A7C15>>40%slots]
	if !e.known || e.key != key {
		value := find()
		*e = entry[K, V]{key, value, true}
	}
	return e.value
}

// Address returns a hint for a pointer.
func Address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// Text returns a hint for an interned string, without reading its bytes.
func Text(s string) uintptr { return Address(unsafe.StringData(s)) }
