// Package recording keeps the event stream in files. docs/recordings.md describes the format.
package recording

import "github.com/gpuspan/gpuspan/cupti/event"

const (
	magic      = "\x89gpuspan\r\n\x1a\n"
	version    = 2
	headerSize = len(magic) + 4

	// A block is written when it holds this many bytes of events.
	blockSize = 1 << 20
	// No event is nearly as large as the difference.
	maxBlockSize = 8 << 20
)

// A blockHead has what a block needs to be understood when those before it are gone.
type blockHead struct {
	run, part uint64
	clock     event.Clock // the latest before the block, if any
	restates  bool        // its events are from earlier parts, and say what is still open
	dataSize  uint64
}

func (c *coder) blockHead(h *blockHead) {
	number(c, &h.run)
	number(c, &h.part)
	number(c, &h.clock.Time)
	number(c, &h.clock.Unix)
	c.flags(&h.restates)
	number(c, &h.dataSize)
}
