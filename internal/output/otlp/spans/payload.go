package spans

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
)

const payloadKey = "nvtx.payload"

// payloads says what a range or mark was given: two JSON objects, and perhaps a plain number.
type payloads struct {
	atStart, atEnd string
	hasNumber      bool
}

// encodedFields holds the attributes of some payloads' fields, and a key for their plain number.
type encodedFields struct {
	attributes exporter.Attributes
	numberKey  string
}

// A field is one value of a payload, with the key of its attribute.
type field struct {
	key   string
	value json.RawMessage
}

// payloads adds the number and the fields of a range or mark.
func (b *Builder) payloads(a exporter.Attributes, from *event.Annotation, endFields string) exporter.Attributes {
	p := from.Payload
	fields := encodedFields{numberKey: payloadKey}
	if from.Fields != "" || endFields != "" {
		key := payloads{from.Fields, endFields, p.Type != event.PayloadNone}
		var known bool
		fields, known = b.fields.Get(key)
		if !known {
			fields = key.encode()
			b.fields.Put(key, fields, len(key.atStart)+len(key.atEnd)+len(fields.attributes), maxCached)
		}
	}
	switch {
	case p.Type == event.PayloadFloat:
		a = a.Float(fields.numberKey, math.Float64frombits(p.Bits))
	case p.Type == event.PayloadUint:
		a = unsigned(a, fields.numberKey, p.Bits)
	case p.Type != event.PayloadNone:
		a = a.Int(fields.numberKey, int64(p.Bits))
	}
	return append(a, fields.attributes...)
}

// encode gives each value a key of its own. Where a range's end gives a field another value, that
// keeps the key, and the key of the start's value ends in ".start".
func (p payloads) encode() (encoded encodedFields) {
	taken, atEnd := keys{}, map[string]string{}
	fields := readFields(p.atEnd)
	for i, f := range fields {
		fields[i].key, atEnd[f.key] = taken.claim(f.key), string(f.value)
	}
	claimAtStart := func(key string) string {
		if atEnd[key] != "" {
			key += ".start"
		}
		return taken.claim(key)
	}
	if p.hasNumber {
		encoded.numberKey = claimAtStart(payloadKey)
	}
	for _, f := range readFields(p.atStart) {
		if atEnd[f.key] != string(f.value) {
			fields = append(fields, field{claimAtStart(f.key), f.value})
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.key, b.key) })
	for _, f := range fields {
		encoded.attributes = f.appendTo(encoded.attributes)
	}
	return encoded
}

// readFields returns the members of a JSON object in order, also those that repeat a name.
// It stops at anything malformed.
func readFields(object string) (fields []field) {
	decoder := json.NewDecoder(strings.NewReader(object))
	opening, _ := decoder.Token()
	for opening == json.Delim('{') && decoder.More() {
		token, _ := decoder.Token()
		name, ok := token.(string)
		f := field{key: payloadKey}
		if !ok || decoder.Decode(&f.value) != nil {
			break
		}
		if name != "" {
			f.key += "." + name
		}
		fields = append(fields, f)
	}
	return fields
}

func (f field) appendTo(a exporter.Attributes) exporter.Attributes {
	var value any
	decoder := json.NewDecoder(strings.NewReader(string(f.value)))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it has been read once already
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return a.Int(f.key, n)
		}
		if x, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".e") {
			return a.Float(f.key, x)
		}
	case []any:
		var integers []int64
		for _, element := range v {
			number, _ := element.(json.Number)
			if n, err := number.Int64(); err == nil {
				integers = append(integers, n)
			}
		}
		if len(integers) == len(v) {
			return a.Ints(f.key, integers...)
		}
		text, _ := json.Marshal(v)
		value = string(text)
	}
	return a.String(f.key, fmt.Sprint(value))
}

// keys counts the claims on attribute keys, since OTLP forbids a span to repeat one.
type keys map[string]int

// claim returns key or, if that is taken, the first free one of key.2, key.3 and so on.
func (taken keys) claim(key string) string {
	free := key
	for taken[free] > 0 {
		taken[key]++
		free = key + "." + strconv.Itoa(taken[key])
	}
	taken[free] = 1
	return free
}
