package recording

import (
	"encoding/binary"
	"math/bits"
)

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

// take reads n bytes, as a column of their own.
func (c *column) take(n uint64) column {
	rest := c.rest()
	if n > uint64(len(rest)) {
		c.offset, c.failed = len(c.bytes), true
		return column{failed: true}
	}
	c.offset += int(n)
	return column{bytes: rest[:n]}
}
