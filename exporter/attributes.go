package exporter

import (
	"math"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Attributes is a list of key-value pairs, already encoded. Its methods return the longer list, as the
// built-in append does. Two lists can be joined with append, so attributes that many spans share need
// only be encoded once. Invalid UTF-8 is replaced, since a collector would refuse the whole batch.
type Attributes []byte

// String appends a string attribute.
func (a Attributes) String(key, value string) Attributes {
	value = valid(value)
	a = a.begin(key, sizeBytes(len(value)))
	return appendString(a, tagAnyString, value)
}

// Int appends an integer attribute.
func (a Attributes) Int(key string, value int64) Attributes {
	a = a.begin(key, sizeInt(value))
	return protowire.AppendVarint(append(a, tagAnyInt), uint64(value))
}

// Float appends a floating-point attribute.
func (a Attributes) Float(key string, value float64) Attributes {
	return protowire.AppendFixed64(append(a.begin(key, sizeFixed64), tagAnyDouble), math.Float64bits(value))
}

// Bool appends a Boolean attribute.
func (a Attributes) Bool(key string, value bool) Attributes {
	return append(a.begin(key, 2), tagAnyBool, byte(protowire.EncodeBool(value)))
}

// Ints appends an array of integers.
func (a Attributes) Ints(key string, values ...int64) Attributes {
	size := 0
	for _, v := range values {
		size += sizeBytes(sizeInt(v))
	}
	a = appendHead(a.begin(key, sizeBytes(size)), tagAnyArray, size)
	for _, v := range values {
		a = protowire.AppendVarint(append(appendHead(a, tagArrayValue, sizeInt(v)), tagAnyInt), uint64(v))
	}
	return a
}

// begin appends a KeyValue up to the content of its AnyValue.
func (a Attributes) begin(key string, valueSize int) Attributes {
	// Usually every size takes one byte.
	size := 4 + len(key) + valueSize
	if size < 0x80 && utf8.ValidString(key) {
		return append(append(append(a, tagSpanAttribute, byte(size), tagKey, byte(len(key))), key...), tagValue, byte(valueSize))
	}
	key = valid(key)
	a = appendHead(a, tagSpanAttribute, sizeBytes(len(key))+sizeBytes(valueSize))
	return appendHead(appendString(a, tagKey, key), tagValue, valueSize)
}

// appendAs appends a to b with another tag on each attribute. That is needed because Attributes are
// encoded for a span, and events and resources keep theirs under other field numbers.
func (a Attributes) appendAs(b []byte, tag byte) []byte {
	for len(a) > 0 {
		_, n := protowire.ConsumeBytes(a[1:])
		b = append(append(b, tag), a[1:1+n]...)
		a = a[1+n:]
	}
	return b
}

func valid(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}
