// Package recording writes the event stream to files and reads it back. docs/recordings.md specifies the format.
//
// A recording is one or more files, called parts. A part is a header and a series of compressed blocks,
// each of which can be decoded without the others. When a recording nears its size limit it is rotated:
// a new part begins by restating whatever is still open, so that the oldest part can be deleted.
package recording

import "github.com/gpuspan/gpuspan/cupti/event"

const (
	magic      = "\x89gpuspan\r\n\x1a\n"
	version    = 2
	headerSize = len(magic) + 4

	// A block is written when it holds this many bytes of events.
	blockSize = 1 << 20
	// A reader accepts blocks up to this size. The margin above blockSize is far more than the largest event needs.
	maxBlockSize = 8 << 20
)

// A blockHead holds what a reader needs to understand a block when the blocks before it are gone.
type blockHead struct {
	run, part uint64      // the run's id, and the part's number from 0
	clock     event.Clock // the latest Clock before the block, if any
	restates  bool        // the block repeats events of earlier parts, to say what is still open
	dataSize  uint64      // the length of the data column, which the times column follows
}

func (c *coder) blockHead(h *blockHead) {
	number(c, &h.run)
	number(c, &h.part)
	number(c, &h.clock.Time)
	number(c, &h.clock.Unix)
	c.flags(&h.restates)
	number(c, &h.dataSize)
}
