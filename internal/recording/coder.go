package recording

import (
	"encoding/binary"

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
	frames      dictionary[event.Frame]
	stacks      blockStacks

	inSized          bool   // a sized part is being coded
	entries, content []byte // that part's new dictionary entries and its data, when writing
	nextField        uint64 // the number of the field that is about to be read
}

func (c *coder) reset(data, times []byte) {
	c.texts.reset()
	c.kernels.reset()
	c.frames.reset()
	c.stacks.reset()
	*c = coder{reading: c.reading, data: column{bytes: data}, times: column{bytes: times}, texts: c.texts, kernels: c.kernels,
		frames: c.frames, stacks: c.stacks, entries: c.entries, content: c.content}
}

func (c *coder) failed() bool { return c.data.failed || c.times.failed }

type integer interface {
	~uint8 | ~uint32 | ~uint64 | ~int | ~int64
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
