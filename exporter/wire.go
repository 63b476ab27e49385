package exporter

import "google.golang.org/protobuf/encoding/protowire"

const (
	varint  = byte(protowire.VarintType)
	fixed64 = byte(protowire.Fixed64Type)
	bytes   = byte(protowire.BytesType)
)

// Tags from OTLP's trace.proto, resource.proto and common.proto. Each fits one byte.
const (
	tagResourceSpans     = 1<<3 | bytes
	tagResourceAttribute = 1<<3 | bytes
	tagScopeSpan         = 2<<3 | bytes

	tagSpanTraceID   = 1<<3 | bytes
	tagSpanID        = 2<<3 | bytes
	tagSpanState     = 3<<3 | bytes
	tagSpanParent    = 4<<3 | bytes
	tagSpanName      = 5<<3 | bytes
	tagSpanKind      = 6<<3 | varint
	tagSpanStart     = 7<<3 | fixed64
	tagSpanEnd       = 8<<3 | fixed64
	tagSpanAttribute = 9<<3 | bytes
	tagSpanEvent     = 11<<3 | bytes
	tagSpanLink      = 13<<3 | bytes
	tagSpanStatus    = 15<<3 | bytes

	tagSpanDroppedAttributes  = 10<<3 | varint
	tagSpanDroppedEvents      = 12<<3 | varint
	tagSpanDroppedLinks       = 14<<3 | varint
	tagEventDroppedAttributes = 4<<3 | varint

	tagEventTime      = 1<<3 | fixed64
	tagEventName      = 2<<3 | bytes
	tagEventAttribute = 3<<3 | bytes

	tagLinkTraceID = 1<<3 | bytes
	tagLinkSpanID  = 2<<3 | bytes

	tagStatusMessage = 2<<3 | bytes
	tagStatusCode    = 3<<3 | varint

	tagKey        = 1<<3 | bytes
	tagValue      = 2<<3 | bytes
	tagAnyString  = 1<<3 | bytes
	tagAnyBool    = 2<<3 | varint
	tagAnyInt     = 3<<3 | varint
	tagAnyDouble  = 4<<3 | fixed64
	tagAnyArray   = 5<<3 | bytes
	tagArrayValue = 1<<3 | bytes
)

const (
	kindInternal = 1
	statusError  = 2
	sizeFixed64  = 1 + 8
)

// sizeBytes and sizeInt give the size of a field, tag included.
func sizeBytes(n int) int { return 1 + protowire.SizeBytes(n) }
func sizeInt(v int64) int { return 1 + protowire.SizeVarint(uint64(v)) }

// appendHead appends the tag and the size of a field whose content follows.
func appendHead(b []byte, tag byte, size int) []byte {
	if size < 0x80 {
		return append(b, tag, byte(size))
	}
	return protowire.AppendVarint(append(b, tag), uint64(size))
}

func appendString(b []byte, tag byte, s string) []byte {
	return append(appendHead(b, tag, len(s)), s...)
}

// appendID appends a trace id or a span id, whose size always takes one byte.
func appendID(b []byte, tag byte, id []byte) []byte {
	return append(append(b, tag, byte(len(id))), id...)
}

func appendTime(b []byte, tag byte, unixNano int64) []byte {
	return protowire.AppendFixed64(append(b, tag), uint64(unixNano))
}
