package exporter

import (
	"slices"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

const (
	batchSize   = 960 << 10 // a batch ends with the span that passes this, and so usually stays below the 1 MiB that nginx accepts
	maxSpanSize = 2 << 20   // added to batchSize, this is safely below the 4 MiB that collectors accept
)

var scope = &commonpb.InstrumentationScope{Name: "github.com/gpuspan/gpuspan"}

// A batch is one request's spans, encoded and grouped by resource.
type batch struct {
	groups []group
	size   int
	count  Count
}

type group struct {
	resource *Resource
	spans    []byte
}

// add encodes s into the batch. It adds nothing and returns false if s is too large. The limits may be nil.
func (b *batch) add(s *Span, limits *limiter) bool {
	const guess = 3 // the bytes that the span's tag and size usually take
	g := b.group(s.Resource)
	start := len(g.spans)
	// Growing step by step would copy a large group five times over.
	if start > batchSize/16 && cap(g.spans) < batchSize {
		g.spans = slices.Grow(g.spans, batchSize)
	}
	g.spans = append(g.spans, make([]byte, guess)...)
	if limits == nil {
		g.spans = s.appendTo(g.spans)
	} else {
		g.spans = limits.appendSpan(g.spans, s)
	}
	size := len(g.spans) - start - guess
	if size+s.Resource.size > maxSpanSize {
		g.spans = g.spans[:start]
		return false
	}
	if sizeBytes(size) == guess+size {
		appendHead(g.spans[:start], tagScopeSpan, size)
	} else {
		g.spans = slices.Replace(g.spans, start, start+guess, appendHead(make([]byte, 0, 8), tagScopeSpan, size)...)
	}
	b.size += len(g.spans) - start
	b.count.add(Count{1, s.Weight})
	return true
}

func (b *batch) group(r *Resource) *group {
	for i := len(b.groups) - 1; i >= 0; i-- {
		if b.groups[i].resource == r {
			return &b.groups[i]
		}
	}
	// An earlier use of this batch may have left a buffer here.
	n := len(b.groups)
	if n < cap(b.groups) {
		b.groups = b.groups[:n+1]
	} else {
		b.groups = append(b.groups, group{})
	}
	g := &b.groups[len(b.groups)-1]
	g.resource, g.spans = r, g.spans[:0]
	const framing = 64
	b.size += r.size + framing
	return g
}

// reset keeps the buffers of the first few groups, which is all that most batches have.
func (b *batch) reset() {
	const kept = 4
	clear(b.groups[min(kept, len(b.groups)):])
	*b = batch{groups: b.groups[:0]}
}

// request returns the batch as OTLP messages, without decoding its spans. They travel as unknown
// fields, which protobuf writes out unchanged, so on the wire they are ordinary spans.
func (b *batch) request() request {
	groups := make([]*tracepb.ResourceSpans, len(b.groups))
	for i, g := range b.groups {
		spans := &tracepb.ScopeSpans{Scope: scope}
		spans.ProtoReflect().SetUnknown(g.spans)
		groups[i] = &tracepb.ResourceSpans{Resource: g.resource.message, ScopeSpans: []*tracepb.ScopeSpans{spans}}
	}
	return request{groups, b.size, b.count}
}
