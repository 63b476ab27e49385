// Package recording keeps the event stream in a file. docs/recordings.md describes the format.
package recording

const (
	magic   = "\x89gpuspan\r\n\x1a\n"
	version = 1

	// A block is written when it holds this many bytes of events.
	blockSize = 1 << 20
	// No event is nearly as large as the difference.
	maxBlockSize = 8 << 20
)
