package correlate

import (
	"encoding/binary"

	"github.com/gpuspan/gpuspan/internal/model"
)

func spanID(b [8]byte) model.SpanID { return model.SpanID(binary.BigEndian.Uint64(b[:])) }

func traceID(b [16]byte) model.TraceID {
	return model.TraceID{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

// A sequence gives distinct ids, which depend only on its first value.
type sequence uint64

func (s *sequence) next() model.SpanID {
	*s++
	return model.SpanID(max(model.Scramble(uint64(*s)), 1))
}

// rootRef returns the reference of a span that is the root of a trace of its own.
func rootRef(seed [2]uint64, root model.SpanID) model.Ref {
	return model.Ref{Trace: model.TraceID{uint64(root.Derive(seed[0])), uint64(root.Derive(seed[1]))}, Span: root}
}
