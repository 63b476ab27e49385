package recording

import "encoding/binary"

// Everything that was added after format 1 is written as a sized part, which a reader can skip
// without knowing what it is:
//
//	length of the entries, entries, length of the data, length of the times, data
//
// New dictionary entries come first, so that a reader which skips the data still numbers later entries correctly.
// The data must not change the values that other events are written relative to, so it may use delta but not follow.

// The numbers of a block's dictionaries. They are part of the format.
const (
	textDictionary = iota + 1
	kernelDictionary
	frameDictionary
	stackDictionary
)

// sized calls content, and makes a sized part of whatever content codes. When reading, a nil content skips the part.
func (c *coder) sized(content func()) {
	c.inSized = true
	if c.reading {
		c.readSized(content)
	} else {
		c.writeSized(content)
	}
	c.inSized = false
}

func (c *coder) writeSized(content func()) {
	outer, timesBefore := c.data.bytes, len(c.times.bytes)
	c.data.bytes, c.entries = c.content[:0], c.entries[:0]
	content()
	c.content = c.data.bytes

	outer = binary.AppendUvarint(outer, uint64(len(c.entries)))
	outer = append(outer, c.entries...)
	outer = binary.AppendUvarint(outer, uint64(len(c.content)))
	outer = binary.AppendUvarint(outer, uint64(len(c.times.bytes)-timesBefore))
	outer = append(outer, c.content...)
	c.data.bytes = outer
}

func (c *coder) readSized(content func()) {
	entries := c.data.take(c.data.read())
	for len(entries.rest()) > 0 && !c.failed() {
		dictionary := entries.read()
		c.readEntry(dictionary, entries.take(entries.read()))
	}
	c.data.failed = c.data.failed || entries.failed

	dataSize, timesSize := c.data.read(), c.data.read()
	data, times := c.data.take(dataSize), c.times.take(timesSize)
	if content != nil {
		c.readFrom(data, times, content)
	}
}

// readFrom calls content with the two columns in place of the block's own. It is a failure if content leaves any bytes unread.
func (c *coder) readFrom(data, times column, content func()) {
	data, times, c.data, c.times = c.data, c.times, data, times
	content()
	data.failed = data.failed || c.failed() || len(c.data.rest()) > 0 || len(c.times.rest()) > 0
	c.data, c.times = data, times
}

// readEntry adds an entry to a dictionary, or does nothing if the dictionary is a later release's.
func (c *coder) readEntry(dictionary uint64, entry column) {
	switch dictionary {
	case textDictionary:
		c.readFrom(entry, column{}, func() { c.newText(c.texts.grow()) })
	case kernelDictionary:
		c.readFrom(entry, column{}, func() { c.kernel(c.kernels.grow()) })
	case frameDictionary:
		c.readFrom(entry, column{}, func() { c.frame(c.frames.grow()) })
	case stackDictionary:
		c.readFrom(entry, column{}, c.readStack)
	}
}

// writeEntry adds what content writes to the entries of the sized part that is being written.
// The entries that content itself refers to come before it.
func (c *coder) writeEntry(dictionary uint64, content func()) {
	from := len(c.data.bytes)
	content()
	entry := c.data.bytes[from:]
	c.entries = binary.AppendUvarint(c.entries, dictionary)
	c.entries = binary.AppendUvarint(c.entries, uint64(len(entry)))
	c.entries = append(c.entries, entry...)
	c.data.bytes = c.data.bytes[:from]
}
