package shm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/internal/memo"
)

// These bound the bytes of one field's text, and of all an event's fields. Otherwise a few handles of
// long registered strings, such as XLA's listings, could make every span large.
const (
	maxFieldText  = 1 << 10
	maxFieldsText = 16 << 10
)

// unknown stands for a size, an offset or a length that cannot be determined.
const unknown = -1

// payloadFacts is the decoded content of one event's payloads.
type payloadFacts struct {
	fields, message string
	truncated       bool // something that the program wanted shown was left out
	hasColor        bool
	color, category uint32
	times           timestamps // of a deferred event
}

var noPayloads payloadFacts

// A payloadDecoder turns the data of NVTX's payload extension into JSON. Nested structs are
// flattened, with dots in their members' names. It never follows a pointer.
type payloadDecoder struct {
	types  typeTable
	recent memo.Table[string, *payloadFacts] // results of decode, by the payloads' bytes

	// These belong to the event that is being decoded.
	payloadFacts
	texts    *texts
	payloads []rawPayload
	flags    uint16 // of the current payload
	deferred bool
	json     []byte
	keys     map[objectKey]int // how often each key has been used
	object   int               // the current JSON object: 0, or a number for each struct in an array
	objects  int
	steps    int // how many more members may be decoded, which bounds the work for any schema
	depth    int
	hidden   int // how many of the enclosing structs are hidden
}

type rawPayload struct {
	*dataType
	flags uint16
	data  []byte
}

type objectKey struct {
	object int
	name   string
}

// decode reads a record's payloads. The caller must not change the result.
func (d *payloadDecoder) decode(t *texts, tail []byte) *payloadFacts {
	known, ok := d.recent.Get(lookupKey(tail))
	if !ok {
		d.decodeUncached(t, tail, false)
		facts := d.payloadFacts
		known = &facts
		const factsSize = 128
		d.recent.Put(string(tail), known, factsSize+len(tail)+len(known.fields)+len(known.message), maxCachedText)
	}
	return known
}

// decodeDeferred is like decode, for an event whose times are among its payloads. It does not cache,
// because no two such events are equal. The result is valid until the next call.
func (d *payloadDecoder) decodeDeferred(t *texts, tail []byte) *payloadFacts {
	d.decodeUncached(t, tail, true)
	return &d.payloadFacts
}

func (d *payloadDecoder) decodeUncached(t *texts, tail []byte, deferred bool) {
	if d.types == nil {
		d.types, d.keys = typeTable{}, map[objectKey]int{}
	}
	clear(d.keys)
	d.payloadFacts, d.texts, d.deferred = payloadFacts{}, t, deferred
	d.payloads, d.json, d.objects, d.steps = d.payloads[:0], d.json[:0], 0, 1<<12
	for head, rest, ok := load[RawPayload](tail); ok && int(head.Size) <= len(rest); head, rest, ok = load[RawPayload](tail) {
		d.payloads = append(d.payloads, rawPayload{d.types.lookUp(t, head.Type, 0), head.Flags, rest[:head.Size]})
		tail = rest[min(aligned(int(head.Size), 8), len(rest)):]
	}
	for _, p := range d.payloads {
		d.flags = p.flags
		d.truncated = d.truncated || p.flags&PayloadCut != 0
		if len(p.data) > 0 {
			m := p.asMember()
			d.member("", &m, p.data, nil)
		}
	}
	if len(d.json) > 0 {
		d.json[0] = '{'
		d.json = append(d.json, '}')
		d.fields = string(d.json)
	}
}

// asMember describes a whole payload as a member. A payload of a primitive type is an array if its
// data holds several values.
func (p *rawPayload) asMember() member {
	m := member{dataType: p.dataType}
	if m.form == character || m.members == nil && m.size > 0 && len(p.data) >= 2*m.size {
		m.flags, m.detail = arrayFixed, uint64(len(p.data)/m.size)
	}
	return m
}

// omit marks the event as truncated because m cannot be shown in full, unless m is hidden anyway.
func (d *payloadDecoder) omit(m *member) {
	d.truncated = d.truncated || d.hidden == 0 && m.flags&entryHidden == 0
}

// structure decodes the members that data holds, and returns where they end.
func (d *payloadDecoder) structure(prefix string, s *dataType, data []byte) (end int) {
	d.truncated = d.truncated || s.cut && d.hidden == 0
	lengths := make([]int, 0, 16) // what each member so far would mean as an array's length
	for i := range s.members {
		m := s.members[i]
		name := prefix + m.name
		switch {
		case d.object != 0 && len(s.members) == 1:
			// Python wraps every value in a struct of its own.
			name = strings.TrimSuffix(prefix, ".")
		case m.name == "":
			name += strconv.Itoa(i)
		}
		start, size, length := m.start(end), unknown, unknown
		if start >= 0 && start <= len(data) {
			size = d.member(name, &m, data[start:], lengths)
			length = m.asLength(data[start:], size)
		} else {
			d.omit(&m)
		}
		end = start + size
		if size == unknown {
			end = unknown
		}
		lengths = append(lengths, length)
	}
	if s.cut {
		return unknown
	}
	return end
}

// asLength reads m, which takes size bytes of data, as the length of an array. If m is an array
// itself it holds dimensions, and the length is their product.
func (m *member) asLength(data []byte, size int) int {
	if m.flags&entryArray == arrayZeroTerminated {
		size -= m.size
	}
	if !m.isInteger() || m.isPointer() || size < 0 || size > len(data) {
		return unknown
	}
	length := min(size, 1)
	for dimension := range slices.Chunk(data[:size], m.size) {
		length = min(length*int(min(littleEndian(dimension), maxLength)), maxLength)
	}
	return length
}

// member decodes m from the front of data, and returns its size.
func (d *payloadDecoder) member(name string, m *member, data []byte, lengths []int) int {
	d.steps--
	switch {
	case d.steps < 0:
		d.truncated = true
		return unknown
	case m.isPointer():
		if m.flags&entryRole != entryMessage || d.flags&PayloadFollowed == 0 {
			d.omit(m)
		}
		return 8
	case m.members != nil && m.flags&entryArray == 0:
		return d.nested(name, m, data)
	}
	count, width, terminator := d.extent(m, data, lengths)
	if count == unknown {
		d.omit(m)
		return unknown
	}
	size := count * width
	if size <= len(data) {
		d.field(name, m, data[:size], width)
		return size + terminator
	}
	d.omit(m)
	// A partial array is shown only if the core truncated the data. Otherwise its declared length is wrong.
	if m.form == character || m.flags&entryArray != 0 && d.flags&PayloadCut != 0 {
		d.field(name, m, data[:len(data)/width*width], width)
	}
	return size + terminator
}

// nested decodes a member that is a struct, and returns its size.
func (d *payloadDecoder) nested(name string, m *member, data []byte) int {
	if d.depth >= maxNesting {
		d.omit(m)
		return unknown
	}
	if name != "" {
		name += "."
	}
	outer := d.hidden
	if m.flags&entryHidden != 0 {
		d.hidden++
	}
	d.depth++
	end := d.structure(name, m.dataType, data)
	d.depth, d.hidden = d.depth-1, outer
	if m.size > 0 {
		return m.size
	}
	return end
}

// extent returns the number of m's values, the bytes of each, and the bytes of its terminator.
func (d *payloadDecoder) extent(m *member, data []byte, lengths []int) (count, width, terminator int) {
	array, detail := m.flags&entryArray, int(min(m.detail, maxLength))
	switch {
	case m.size == 0:
		return unknown, 0, 0
	case array == arrayFixed || array == 0 && m.form == character:
		return detail, m.size, 0
	case array == 0:
		return 1, m.size, 0
	case array == arrayLengthAtIndex && detail < len(lengths):
		return lengths[detail], m.size, 0
	case array == arrayLengthInPayload && detail < len(d.payloads):
		return d.payloads[detail].asLength(), m.size, 0
	case array != arrayZeroTerminated:
		return unknown, 0, 0
	}
	width = m.size
	if m.form == character && detail > 0 {
		width *= detail // This is an array of strings, terminated by an empty one.
	}
	for (count+1)*width <= len(data) && slices.Max(data[count*width:][:m.size]) != 0 {
		count++
	}
	return count, width, width
}

// asLength reads a payload that holds only the dimensions of an array in another payload.
func (p *rawPayload) asLength() int {
	m := p.asMember()
	if len(m.members) == 1 {
		m = m.members[0]
	}
	if m.size == 0 {
		return unknown
	}
	size := m.size
	if m.flags&entryArray != 0 {
		size = len(p.data) / m.size * m.size
	}
	return m.asLength(p.data, size)
}

// field adds m, whose values take width bytes each, unless it is a fact about the event itself.
func (d *payloadDecoder) field(name string, m *member, data []byte, width int) {
	single := m.flags&entryArray == 0
	if m.form == character {
		single = m.flags&entryArray != arrayZeroTerminated || m.detail == 0
	}
	if single && d.object == 0 && d.takeFact(m, data) || d.hidden > 0 || m.flags&entryHidden != 0 {
		return
	}
	if m.form == opaque && m.members == nil || len(d.json) > maxFieldsText {
		d.truncated = true
		return
	}
	d.json = append(appendJSONString(append(d.json, ','), d.uniqueKey(name)), ':')
	if single {
		d.value(m.dataType, data)
		return
	}
	d.json = append(d.json, '[')
	for i := 0; i < len(data); i += width {
		if len(d.json) > maxFieldsText || d.steps <= 0 {
			d.truncated = true
			break
		}
		if i > 0 {
			d.json = append(d.json, ',')
		}
		d.element(m.dataType, data[i:][:width])
	}
	d.json = append(d.json, ']')
}

// takeFact records a value that is the event's message, time, category or colour. It reports whether
// the value is used up, and so must not appear as a field too.
func (d *payloadDecoder) takeFact(m *member, data []byte) bool {
	switch role := m.flags & entryRole; {
	case role == entryMessage && (m.form == character || m.form == registered):
		d.message = d.text(m.dataType, data)
		return true
	case role == entryTimestamp && d.deferred && m.isInteger():
		return d.times.add(m.flags, int64(littleEndian(data)))
	case m.id == typeCategory:
		d.category = uint32(littleEndian(data))
	case m.id == typeColor:
		d.color, d.hasColor = uint32(littleEndian(data)), true
	}
	return false
}

// uniqueKey returns name, or name with a number if the current object has that key already.
func (d *payloadDecoder) uniqueKey(name string) string {
	key := name
	for d.keys[objectKey{d.object, key}] > 0 {
		d.keys[objectKey{d.object, name}]++
		key = strconv.Itoa(d.keys[objectKey{d.object, name}])
		if name != "" {
			key = name + "." + key
		}
	}
	d.keys[objectKey{d.object, key}] = 1
	return key
}

// element appends one value of an array. A struct is an object, or just its value if it has one.
func (d *payloadDecoder) element(t *dataType, data []byte) {
	if t.members == nil {
		d.value(t, data)
		return
	}
	outer, start := d.object, len(d.json)
	d.objects++
	d.object = d.objects
	d.nested("", &member{dataType: t}, data)
	const noKey = `,"":`
	switch {
	case len(d.json) == start:
		d.json = append(d.json, "{}"...)
	case isOneValue(t):
		d.json = slices.Delete(d.json, start, start+len(noKey))
	default:
		d.json[start] = '{'
		d.json = append(d.json, '}')
	}
	d.object = outer
}

// isOneValue reports whether t holds a single value or array, however deeply it wraps it.
func isOneValue(t *dataType) bool {
	for range maxNesting {
		if len(t.members) != 1 {
			return false
		}
		m := &t.members[0]
		if m.members == nil || m.flags&entryArray != 0 {
			return true
		}
		t = m.dataType
	}
	return false
}
