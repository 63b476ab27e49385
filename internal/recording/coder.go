package recording

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A coder writes values to a block or reads them from one. One description of each event serves
// both directions, so they cannot disagree.
type coder struct {
	reading bool
	// Times have a column of their own. They are nearly random, and would keep the other data from being compressed.
	data, times column

	// Values are written relative to these earlier ones. Each block starts afresh.
	header      event.Header
	rangeID     uint64
	correlation uint32
	work        event.Work
	texts       dictionary[string]
	kernels     dictionary[event.Kernel]

	inSized          bool   // a sized part is being coded
	entries, content []byte // that part's new dictionary entries and its data, when writing
	nextField        uint64 // the number of the field that is about to be read
}

type dictionary[T comparable] struct {
	numbers map[T]uint64 // when writing
	values  []T          // when reading
}

// grow appends a zero entry, and returns it so that it can be read into.
func (d *dictionary[T]) grow() *T {
	var zero T
	d.values = append(d.values, zero)
	return &d.values[len(d.values)-1]
}

// add gives the next number to an entry that has been written.
func (d *dictionary[T]) add(v T) uint64 {
	if d.numbers == nil {
		d.numbers = map[T]uint64{}
	}
	d.numbers[v] = uint64(len(d.numbers) + 1)
	return uint64(len(d.numbers))
}

func (c *coder) reset(data, times []byte) {
	clear(c.texts.numbers)
	clear(c.kernels.numbers)
	c.texts.values, c.kernels.values = c.texts.values[:0], c.kernels.values[:0]
	*c = coder{reading: c.reading, data: column{bytes: data}, times: column{bytes: times}, texts: c.texts, kernels: c.kernels,
		entries: c.entries, content: c.content}
}

func (c *coder) failed() bool { return c.data.failed || c.times.failed }

type integer interface {
	~uint8 | ~uint32 | ~uint64 | ~int | ~int64
}

// A column is a sequence of varints. Writing appends to bytes, and reading advances offset.
type column struct {
	bytes  []byte
	offset int
	failed bool
}

func (c *column) rest() []byte { return c.bytes[c.offset:] }

// read returns the next varint. It decodes up to eight bytes at once, without a branch on the varint's
// length, because the processor cannot predict the length of a time.
func (c *column) read() uint64 {
	const more = 0x8080808080808080
	rest := c.rest()
	if len(rest) >= 8 {
		x := binary.LittleEndian.Uint64(rest)
		last := ^x & more
		if last != 0 {
			c.offset += bits.TrailingZeros64(last)/8 + 1
			x &= (last - 1) ^ last
			x = x&0x007F007F007F007F | x&0x7F007F007F007F00>>1
			x = x&0x00003FFF00003FFF | x&0x3FFF00003FFF0000>>2
			return x&0x0FFFFFFF | x&0x0FFFFFFF00000000>>4
		}
	}
	v, n := binary.Uvarint(c.rest())
	if n <= 0 {
		c.failed, v, n = true, 0, len(c.rest())
	}
	c.offset += n
	return v
}

// short reads the next varint if it takes one byte, as nearly all data does. Otherwise it reads nothing.
func (c *column) short() (v uint64, ok bool) {
	i := c.offset
	if uint(i) < uint(len(c.bytes)) && c.bytes[i] < 0x80 {
		c.offset++
		return uint64(c.bytes[i]), true
	}
	return 0, false
}

// code writes v and returns it. When reading, it ignores v and returns the next value.
func (c *coder) code(v uint64) uint64 {
	if !c.reading {
		c.data.bytes = binary.AppendUvarint(c.data.bytes, v)
		return v
	}
	if v, ok := c.data.short(); ok {
		return v
	}
	return c.data.read()
}

func zigzag(d int64) uint64   { return uint64(d<<1 ^ d>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// difference is like code, but stores v's difference from base.
func (c *coder) difference(v, base int64) int64 {
	if !c.reading {
		c.data.bytes = binary.AppendUvarint(c.data.bytes, zigzag(v-base))
		return v
	}
	if d, ok := c.data.short(); ok {
		return base + unzigzag(d)
	}
	return base + unzigzag(c.data.read())
}

// number writes *v, or reads into it.
func number[T integer](c *coder, v *T) { *v = T(c.code(uint64(*v))) }

// delta codes v by its difference from base.
func delta[T integer](c *coder, v *T, base T) { *v = T(c.difference(int64(*v), int64(base))) }

// time codes a time by its difference from base.
func (c *coder) time(v *int64, base int64) {
	if c.reading {
		*v = base + unzigzag(c.times.read())
	} else {
		c.times.bytes = binary.AppendUvarint(c.times.bytes, zigzag(*v-base))
	}
}

// follow codes v by its difference from *previous, and then sets *previous to v.
func follow[T integer](c *coder, v, previous *T) {
	*previous = T(c.difference(int64(*v), int64(*previous)))
	*v = *previous
}

// flags codes Booleans as the bits of one number, the first in the lowest bit.
func (c *coder) flags(flags ...*bool) {
	var set uint64
	if c.reading {
		set = c.code(0)
		for i, f := range flags {
			*f = set>>(i&63)&1 != 0
		}
		return
	}
	for i, f := range flags {
		if *f {
			set |= 1 << (i & 63)
		}
	}
	number(c, &set)
}

// fixed codes bytes whose length the reader knows.
func (c *coder) fixed(b []byte) {
	if !c.reading {
		c.data.bytes = append(c.data.bytes, b...)
		return
	}
	n := copy(b, c.data.rest())
	c.data.offset, c.data.failed = c.data.offset+n, c.data.failed || n < len(b)
}

// list codes a slice: its length plus one, or 0 for nil, and then each element.
func list[T any](c *coder, s *[]T, element func(*coder, *T)) {
	var n uint64
	if !c.reading && *s != nil {
		n = uint64(len(*s)) + 1
	}
	number(c, &n)
	if c.reading {
		*s = nil
		if n > uint64(len(c.data.rest()))+1 {
			c.data.failed = true
		} else if n > 0 {
			*s = make([]T, n-1)
		}
	}
	for i := range *s {
		element(c, &(*s)[i])
	}
}

// shared codes v by its number in the dictionary d, which counts from 1. Outside a sized part, a new
// value is written as 0 followed by its entry. Inside one, the entry goes to the part's list of new entries.
func shared[T comparable](c *coder, id uint64, d *dictionary[T], v *T, entry func(*coder, *T)) {
	var n uint64
	if !c.reading {
		n = d.numbers[*v]
		if n == 0 && c.inSized {
			c.writeEntry(id, func() { entry(c, v) })
			n = d.add(*v)
		}
	}
	number(c, &n)
	switch {
	case n == 0 && c.inSized:
		c.data.failed = true
	case n == 0:
		entry(c, v)
		if c.reading {
			d.values = append(d.values, *v)
		} else {
			d.add(*v)
		}
	case !c.reading:
	case n <= uint64(len(d.values)):
		*v = d.values[n-1]
	default:
		c.data.failed = true
	}
}

func (c *coder) text(s *string) { shared(c, textDictionary, &c.texts, s, (*coder).newText) }

func (c *coder) newText(s *string) {
	length := uint64(len(*s))
	number(c, &length)
	switch {
	case !c.reading:
		c.data.bytes = append(c.data.bytes, *s...)
	case length <= uint64(len(c.data.rest())) && utf8.Valid(c.data.rest()[:length]):
		*s = string(c.data.rest()[:length])
		c.data.offset += len(*s)
	default:
		c.data.failed = true
	}
}
