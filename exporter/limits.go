package exporter

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

// A limiter encodes spans within the limits of the OTEL_*_LIMIT variables. It keeps the first
// attributes, events and links, and gives the number of the others in OTLP's dropped counts.
type limiter struct {
	otlp.Limits
	attributes Attributes // this buffer and the next are reused for each span
	event      []byte
}

// appendSpan is [Span.appendTo] with limits.
func (l *limiter) appendSpan(b []byte, s *Span) []byte {
	kept := *s
	var dropped int
	kept.Attributes, dropped = l.trim(s.Attributes, l.Attributes)
	kept.Events, kept.Links = nil, s.Links[:min(len(s.Links), l.Links)]
	b = appendCount(kept.appendTo(b), tagSpanDroppedAttributes, dropped)
	for _, e := range s.Events[:min(len(s.Events), l.Events)] {
		e.Attributes, dropped = l.trim(e.Attributes, l.EventAttributes)
		l.event = appendString(appendTime(l.event[:0], tagEventTime, e.Time), tagEventName, valid(e.Name))
		l.event = appendCount(e.Attributes.appendAs(l.event, tagEventAttribute), tagEventDroppedAttributes, dropped)
		b = append(appendHead(b, tagSpanEvent, len(l.event)), l.event...)
	}
	b = appendCount(b, tagSpanDroppedEvents, len(s.Events)-l.Events)
	return appendCount(b, tagSpanDroppedLinks, len(s.Links)-l.Links)
}

// trim returns at most that many attributes of a, with their strings cut to the limit, and the number that
// it dropped. The result is valid until the next call.
func (l *limiter) trim(a Attributes, most int) (kept Attributes, dropped int) {
	kept = l.attributes[:0]
	for count := 0; len(a) > 0; count++ {
		pair, size := protowire.ConsumeBytes(a[1:])
		if count < most {
			kept = l.appendCut(kept, a[:1+size], pair)
		} else {
			dropped++
		}
		a = a[1+size:]
	}
	l.attributes = kept
	return kept, dropped
}

// appendCut appends one attribute, and cuts its value if that is a string beyond the limit. The argument
// field is the whole encoded attribute, and pair is the KeyValue message inside it.
func (l *limiter) appendCut(to, field Attributes, pair []byte) Attributes {
	key, size := protowire.ConsumeBytes(pair[1:])
	value, _ := protowire.ConsumeBytes(pair[1+size+1:])
	if value[0] == tagAnyString && len(value) > l.ValueLength {
		text, _ := protowire.ConsumeBytes(value[1:])
		characters := 0
		for end := range string(text) {
			if characters == l.ValueLength {
				to = append(appendHead(to, tagSpanAttribute, sizeBytes(len(key))+sizeBytes(sizeBytes(end))), pair[:1+size]...)
				return append(appendHead(appendHead(to, tagValue, sizeBytes(end)), tagAnyString, end), text[:end]...)
			}
			characters++
		}
	}
	return append(to, field...)
}

// appendCount appends a dropped count, if it is positive.
func appendCount(b []byte, tag byte, n int) []byte {
	if n <= 0 {
		return b
	}
	return protowire.AppendVarint(append(b, tag), uint64(n))
}
