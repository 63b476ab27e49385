package exporter

import (
	"encoding/base64"
	"encoding/hex"
	"flag"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

func TestJSONHoldsWhatTheBytesDo(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	// Protobuf's JSON decoder has read each id as base64.
	fromHex := func(ids ...*[]byte) {
		for _, id := range ids {
			*id, _ = hex.DecodeString(base64.StdEncoding.EncodeToString(*id))
		}
	}
	limited := &limiter{Limits: otlp.Limits{Attributes: 1, Events: 1, Links: 1, EventAttributes: 1, ValueLength: 0}}
	rapid.Check(t, func(r *rapid.T) {
		var b batch
		attributes, _ := drawAttributes(r)
		resource := NewResource(attributes)
		for _, limits := range []*limiter{nil, limited} {
			s, _ := drawSpan(r)
			s.Resource = resource
			b.add(s, limits)
		}
		var line strings.Builder
		var got tracepb.TracesData
		if err := (&linesClient{out: &line}).ExportSpans(t.Context(), b.request().groups); err != nil {
			r.Fatal(err)
		}
		if err := protojson.Unmarshal([]byte(line.String()), &got); err != nil {
			r.Fatalf("%v in %s", err, &line)
		}
		for _, s := range got.ResourceSpans[0].ScopeSpans[0].Spans {
			fromHex(&s.TraceId, &s.SpanId, &s.ParentSpanId)
			for _, l := range s.Links {
				fromHex(&l.TraceId, &l.SpanId)
			}
		}
		want, _ := otlp.Decode(b.request().groups)
		if !proto.Equal(got.ResourceSpans[0], want[0]) || strings.Count(line.String(), "\n") != 1 {
			r.Fatalf("got  %s\nwant %v", &line, want[0])
		}
	})
}
