package exporter

import (
	"errors"
	"slices"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	batchSize   = 1 << 20
	maxSpanSize = 2 << 20 // with batchSize, safely below the 4 MiB that collectors accept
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

// add encodes s in place, unless it is too large.
func (b *batch) add(s *Span) bool {
	const guess = 3 // for its tag and size
	g := b.group(s.Resource)
	start := len(g.spans)
	// Growing step by step would copy a large group five times over.
	if start > batchSize/16 && cap(g.spans) < batchSize {
		g.spans = slices.Grow(g.spans, batchSize)
	}
	g.spans = s.appendTo(append(g.spans, make([]byte, guess)...))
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
	if n := len(b.groups); n < cap(b.groups) {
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

// request wraps the bytes without decoding them: protobuf writes a message's unknown fields
// back as they are, and on the wire they are ordinary spans.
func (b *batch) request() []*tracepb.ResourceSpans {
	request := make([]*tracepb.ResourceSpans, len(b.groups))
	for i, g := range b.groups {
		spans := &tracepb.ScopeSpans{Scope: scope}
		spans.ProtoReflect().SetUnknown(g.spans)
		request[i] = &tracepb.ResourceSpans{Resource: g.resource.message, ScopeSpans: []*tracepb.ScopeSpans{spans}}
	}
	return request
}

// wrapResources does the same for an encoded request. Decoding its spans would cost ten times what
// it took to make them, just when the collector is behind.
func wrapResources(encoded []byte) (request []*tracepb.ResourceSpans, err error) {
	for len(encoded) > 0 {
		fields, n := protowire.ConsumeBytes(encoded[1:])
		if encoded[0] != tagResourceSpans || n < 0 {
			return nil, errors.New("a file does not hold an OTLP request")
		}
		group := new(tracepb.ResourceSpans)
		group.ProtoReflect().SetUnknown(fields)
		request, encoded = append(request, group), encoded[1+n:]
	}
	return request, nil
}
