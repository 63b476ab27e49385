package recording

import "unicode/utf8"

type dictionary[T comparable] struct {
	numbers map[T]uint64 // when writing
	values  []T          // when reading
}

func (d *dictionary[T]) reset() {
	clear(d.numbers)
	d.values = d.values[:0]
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
