package otlp

import (
	"encoding/base64"
	"encoding/hex"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Decode returns a copy of spans in which every field can be read. Package exporter hands over
// encoded bytes as unknown fields, which only protobuf's wire format passes on.
func Decode(spans []*tracepb.ResourceSpans) ([]*tracepb.ResourceSpans, error) {
	encoded, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return nil, err
	}
	var decoded tracepb.TracesData
	err = proto.Unmarshal(encoded, &decoded)
	return decoded.ResourceSpans, err
}

// MarshalJSON returns a request in OTLP's JSON.
func MarshalJSON(spans []*tracepb.ResourceSpans) ([]byte, error) {
	decoded, err := Decode(spans)
	if err != nil {
		return nil, err
	}
	for _, resource := range decoded {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				asHex(&s.TraceId, &s.SpanId, &s.ParentSpanId)
				for _, l := range s.Links {
					asHex(&l.TraceId, &l.SpanId)
				}
			}
		}
	}
	return protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(&tracepb.TracesData{ResourceSpans: decoded})
}

// asHex replaces each id by the bytes whose base64 is its hex. OTLP wants ids in hex, and
// protobuf's JSON writes all bytes in base64.
func asHex(ids ...*[]byte) {
	for _, id := range ids {
		*id, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(*id))
	}
}
