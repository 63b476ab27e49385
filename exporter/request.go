package exporter

import (
	"errors"
	"math/bits"
	"slices"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

var errNotARequest = errors.New("a file does not hold an OTLP request")

// A request is spans on their way to the collector: a batch, or a part of one.
type request struct {
	groups []*tracepb.ResourceSpans
	size   int // in bytes, roughly
	count  Count
}

// wrapRequest turns an encoded request into OTLP messages without decoding its spans, as [batch.request]
// does. Decoding would cost ten times as much as encoding did, just when the collector is behind.
func wrapRequest(encoded []byte, count Count) (request, error) {
	r := request{size: len(encoded), count: count}
	for len(encoded) > 0 {
		fields, n := protowire.ConsumeBytes(encoded[1:])
		if encoded[0] != tagResourceSpans || n < 0 {
			return request{}, errNotARequest
		}
		group := new(tracepb.ResourceSpans)
		group.ProtoReflect().SetUnknown(fields)
		r.groups, encoded = append(r.groups, group), encoded[1+n:]
	}
	return r, nil
}

func (r request) encode() ([]byte, error) {
	return proto.Marshal(&tracepb.TracesData{ResourceSpans: r.groups})
}

// join adds the spans of other requests to r.
func (r *request) join(others ...request) {
	for _, other := range others {
		r.groups, r.size = slices.Concat(r.groups, other.groups), r.size+other.size
		r.count.add(other.count)
	}
}

// split returns two requests with half of r's spans each. The weights of single spans are not
// kept, so r's weight is shared out in proportion.
func (r request) split() ([]request, error) {
	groups, err := otlp.Decode(r.groups)
	if err != nil {
		return nil, err
	}
	halves := make([]request, 2)
	first, second := &halves[0], &halves[1]
	for _, group := range groups {
		for _, scope := range group.ScopeSpans {
			cut := min(uint64(len(scope.Spans)), r.count.Spans/2-first.count.Spans)
			first.addSpans(group, scope, scope.Spans[:cut])
			second.addSpans(group, scope, scope.Spans[cut:])
		}
	}
	if first.count.Spans+second.count.Spans != r.count.Spans {
		return nil, errNotARequest
	}
	high, low := bits.Mul64(r.count.Weight, first.count.Spans)
	first.count.Weight, _ = bits.Div64(high, low, r.count.Spans)
	second.count.Weight = r.count.Weight - first.count.Weight
	return halves, nil
}

func (r *request) addSpans(group *tracepb.ResourceSpans, scope *tracepb.ScopeSpans, spans []*tracepb.Span) {
	if len(spans) == 0 {
		return
	}
	part := &tracepb.ResourceSpans{Resource: group.Resource, ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope.Scope, Spans: spans}}}
	r.groups, r.size = append(r.groups, part), r.size+proto.Size(part)
	r.count.Spans += uint64(len(spans))
}
