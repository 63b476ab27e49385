package model

import "encoding/binary"

// Ids derive from the job's seed and from the events, so a replay gives those of the live run.

// A SpanID identifies a span. The id of a span is never 0.
type SpanID uint64

// A TraceID is two words, the high one first.
type TraceID [2]uint64

// A Ref points to a span.
type Ref struct {
	Trace TraceID
	Span  SpanID
}

// Bytes returns id as it is on the wire.
func (id SpanID) Bytes() (b [8]byte) {
	binary.BigEndian.PutUint64(b[:], uint64(id))
	return b
}

// Bytes returns id as it is on the wire.
func (id TraceID) Bytes() (b [16]byte) {
	binary.BigEndian.PutUint64(b[:8], id[0])
	binary.BigEndian.PutUint64(b[8:], id[1])
	return b
}

// Derive returns another id, which depends on id and on each of the values.
func (id SpanID) Derive(values ...uint64) SpanID {
	h := uint64(id)
	for _, v := range values {
		h = Scramble(h ^ Scramble(v))
	}
	return SpanID(max(h, 1))
}

// Scramble is SplitMix64's bijection: it gives different results for different values.
func Scramble(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}
