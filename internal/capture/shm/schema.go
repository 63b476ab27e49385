package shm

// These are NVTX's constants, from nvToolsExtPayload.h.
const (
	schemaStatic  = 1
	schemaDynamic = 2

	entryPointer         = 7 << 1 // the value is an address or an offset
	entryArray           = 7 << 4 // one of the next four
	arrayFixed           = 1 << 4
	arrayZeroTerminated  = 2 << 4
	arrayLengthAtIndex   = 3 << 4
	arrayLengthInPayload = 4 << 4
	entryHidden          = 1 << 9
	entryRole            = 3 << 10 // one of the next two
	entryMessage         = 1 << 10
	entryTimestamp       = 2 << 10
	entryEvent           = 7 << 12 // what a timestamp is of: one of the next three
	eventBegin           = 1 << 12
	eventEnd             = 2 << 12
	eventMark            = 3 << 12

	typeCategory = 68
	typeColor    = 69
)

// A form is a way to read bytes.
type form uint8

const (
	opaque form = iota
	signed
	unsigned
	address
	float
	bfloat
	character // a code unit of a string
	registered
)

type primitive struct {
	form form
	size int
}

// primitives is indexed by NVTX's entry type, for 64-bit Linux. Each is aligned to its size.
var primitives = [...]primitive{
	1: {signed, 1}, {unsigned, 1}, {signed, 2}, {unsigned, 2}, {signed, 4}, {unsigned, 4}, // char, short, int
	7: {signed, 8}, {unsigned, 8}, {signed, 8}, {unsigned, 8}, // long, long long
	11: {signed, 1}, {unsigned, 1}, {signed, 2}, {unsigned, 2}, {signed, 4}, {unsigned, 4}, {signed, 8}, {unsigned, 8},
	19: {float, 4}, {float, 8}, {opaque, 16}, {unsigned, 8}, {address, 8}, // float to long double, size_t, pointer
	24: {signed, 4}, {unsigned, 1}, {unsigned, 2}, {unsigned, 4}, // wchar_t to char32_t
	32: {unsigned, 1}, {opaque, 16}, {opaque, 16}, // byte, 128-bit integers
	42: {float, 2}, {float, 4}, {float, 8}, {opaque, 16},
	50: {bfloat, 2},
	52: {float, 4},                                                                                              // TF32
	68: {unsigned, 4}, {unsigned, 4}, {unsigned, 8}, {unsigned, 4}, {unsigned, 8}, {unsigned, 4}, {unsigned, 8}, // category, colour, scope, pids, tids
	75: {character, 1}, {character, 1}, {character, 2}, {character, 4},
	80: {registered, 8},
}

const (
	maxNesting    = 8
	maxMemberName = 3 * 128 // the core truncates names to 128 bytes, and an invalid byte becomes 3
	maxSchemas    = 1 << 12 // how many types a typeTable keeps
	maxLength     = 1 << 20 // bounds any size, offset or length, far above what the core copies
)

// A dataType is a primitive, a struct, an enumeration, or something of which only the size is known.
type dataType struct {
	primitive // size is 0 if that is unknown
	id        uint32
	align     int
	members   []member
	cut       bool     // the schema had more members, or longer names
	values    []member // of an enumeration
}

// A member is an entry of a struct, or a value of an enumeration.
type member struct {
	*dataType
	name   string
	flags  uint32
	offset int    // 0 unless the program gave it
	align  int    // within its struct
	detail uint64 // as in layout.h
}

// A typeTable holds the types that a process has described. It is not a memo.Table, because a type
// must not be evicted while its members are being parsed: its entry is what ends a cycle of schemas.
// So the table is emptied only between payloads.
type typeTable map[uint32]*dataType

// lookUp returns the type with the given id, and parses its schema on first use.
func (types typeTable) lookUp(t *texts, id uint32, depth int) *dataType {
	if known, ok := types[id]; ok {
		return known
	}
	d := &dataType{id: id, align: 1}
	if int(id) < len(primitives) {
		d.primitive, d.align = primitives[id], max(primitives[id].size, 1)
	}
	if len(types) >= maxSchemas && depth == 0 {
		clear(types)
	}
	types[id] = d // Add it before parsing, because in a damaged table a schema may contain itself.
	if id&TypeSchema != 0 && depth < maxNesting && len(types) < 2*maxSchemas {
		description, _ := t.segment.entry(id &^ TypeSchema)
		*d = types.parse(t, description, depth)
	}
	return d
}

func (types typeTable) parse(t *texts, description []byte, depth int) dataType {
	head, rest, _ := load[RawSchema](description)
	d := dataType{primitive: primitive{size: min(int(head.Size), maxLength)}, align: min(max(int(head.Align), 1), maxLength), cut: head.Cut != 0}
	var members []member
	for e, rest, ok := load[RawSchemaEntry](rest); ok; e, rest, ok = load[RawSchemaEntry](rest) {
		label := t.fromTable(e.Name)
		name := label.text
		d.cut = d.cut || label.cut
		m := member{
			dataType: types.lookUp(t, e.Type, depth+1), name: validText(name[:min(len(name), maxMemberName)]),
			flags: e.Flags, offset: min(int(e.Offset), maxLength), detail: e.Detail,
		}
		m.align = m.dataType.align
		if m.isPointer() {
			m.align = 8
		}
		if head.Pack != 0 {
			m.align = min(m.align, int(head.Pack))
		}
		members = append(members, m)
	}
	switch head.Kind {
	case SchemaEnum:
		if d.size > 0 && d.size <= 8 {
			d.form, d.values = unsigned, members
		}
	case schemaStatic, schemaDynamic:
		d.members = members
	}
	return d
}

// isPointer reports whether m's data is elsewhere. A string with no length is a pointer.
func (m *member) isPointer() bool {
	return m.flags&entryPointer != 0 || m.form == character && m.flags&entryArray == 0 && m.detail == 0
}

func (m *member) isInteger() bool { return m.form == signed || m.form == unsigned }

// start returns where m begins if the member before it ends at end. Either is negative if unknown.
func (m *member) start(end int) int {
	if m.offset != 0 {
		return m.offset
	}
	if end < 0 {
		return end
	}
	return aligned(end, m.align)
}

func aligned(offset, align int) int { return (offset + align - 1) / align * align }
