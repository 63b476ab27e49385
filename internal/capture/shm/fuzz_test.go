package shm

import (
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/gpuspan/gpuspan/cupti/event"
)

func words(values ...uint32) (b []byte) {
	for _, v := range values {
		b = binary.NativeEndian.AppendUint32(b, v)
	}
	return b
}

// table has a name at 4, a schema at 12 with a field of that name and of the schema at 104, and an enumeration there.
var table = slices.Concat(words(0, 4), []byte("name"),
	words(88, 1, 12, 0, 0, 4, 0, 0, 0, 0, 0), words(4, 15, 0, 0, 0, 0), words(4, TypeSchema|104, 16, 0, 2, 0),
	words(64, SchemaEnum, 4, 0, 0, 4, 0, 0, 0, 0, 0), words(4, 0, 1, 0, 1, 0))

func checkTexts(t *testing.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			t.Fatalf("got %q", v.String())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			checkTexts(t, v.Field(i))
		}
	}
}

func FuzzPayloads(f *testing.F) {
	f.Add(table, slices.Concat(words(TypeSchema|12, 16), words(1, 2, 3, 4)))
	f.Add(table, slices.Concat(words(76, 8), []byte("text\xff\x00\x00\x00"), words(15, 4, 7, 0)))
	// An array of structs, whose length is in the member before it.
	f.Add(slices.Concat(table, words(88, 2, 0, 0, 0, 4, 0, 0, 0, 0, 0), words(4, 15, 0, 0, 0, 0), words(4, TypeSchema|12, arrayLengthAtIndex, 0, 0, 0)),
		slices.Concat(words(TypeSchema|172, 32), words(2, 1, 1, 0, 2, 0, 1, 0)))
	s := NewSegment(make([]byte, ChunksOffset))
	f.Fuzz(func(t *testing.T, table, payloads []byte) {
		defer clear(s.memory[HeaderSize:][:copy(s.memory[HeaderSize:], table)])
		texts := newTexts(s)
		facts := new(payloadDecoder).decode(&texts, payloads[:min(len(payloads), 2048)&^7])
		fields, message := facts.fields, facts.message
		if fields != "" && !json.Valid([]byte(fields)) || !utf8.ValidString(fields+message) || len(fields) > 1<<20 {
			t.Fatalf("got %.300q, %.300q", fields, message)
		}
	})
}

// FuzzSharedMemory reads twice, as if the program wrote the second chunks in between.
func FuzzSharedMemory(f *testing.F) {
	for kind := range uint32(KindJIT + 2) {
		record := slices.Concat(words(kind|kind%4<<14|112<<16, 4, 5, 0, 1, 0, 9, 0), make([]byte, 80))
		chunk := slices.Concat(words(firstRecord+224|kind%2*ChunkSealed, 7, 1, 0, 1, 0), record, record)
		f.Add(words(0, 0, 0, 0, 0, 0, 1), table, chunk, chunk)
	}
	memory := make([]byte, ChunksOffset+64*ChunkSize)
	f.Fuzz(func(t *testing.T, header, table, first, second []byte) {
		for _, part := range [][]byte{memory[:HeaderSize+ChunkSize], memory[ChunksOffset:][:2*ChunkSize]} {
			clear(part)
		}
		copy(memory[:HeaderSize], header)
		copy(memory[HeaderSize:][:ChunkSize], table)
		s := NewSegment(memory)
		now := int64(1 << 40)
		p := NewReader(1, s, func(bool) Instant { now++; return Instant{uint64(now), now} })
		p.Begin(1, "", nil, false, func(e event.Event) { checkTexts(t, reflect.ValueOf(e).Elem()) })
		for _, chunks := range [][]byte{first, second} {
			copy(s.chunk(0), chunks)
			copy(s.chunk(1), first)
			word64(&s.header.InUse[0]).Store(3)
			n := p.Read()
			if n > 2*ChunkSize/int(headSize) {
				t.Fatalf("read %d records", n)
			}
		}
	})
}
