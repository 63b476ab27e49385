package correlate

import "encoding/binary"

// Ids derive from the job's seed and from the events, so a replay gives those of the live run.

// A SpanID is never 0.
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

func spanID(b [8]byte) SpanID { return SpanID(binary.BigEndian.Uint64(b[:])) }

func traceID(b [16]byte) TraceID {
	return TraceID{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

// Derive returns another id, which depends on id and on each of the values.
func (id SpanID) Derive(values ...uint64) SpanID {
	h := uint64(id)
	for _, v := range values {
		h = scramble(h ^ scramble(v))
	}
	return SpanID(max(h, 1))
}

// scramble is SplitMix64's bijection.
func scramble(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// A sequence gives distinct ids.
type sequence uint64

func (s *sequence) next() SpanID {
	*s++
	return SpanID(max(scramble(uint64(*s)), 1))
}

// rootRef places a span at the root of a trace of its own.
func rootRef(seed [2]uint64, root SpanID) Ref {
	return Ref{TraceID{uint64(root.Derive(seed[0])), uint64(root.Derive(seed[1]))}, root}
}
