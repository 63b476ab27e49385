package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/job"
)

// ErrDamaged is wrapped by the error for a recording that could be read only in part.
var ErrDamaged = errors.New("the recording is cut short or damaged")

// A Reader reads a recording.
type Reader struct {
	in io.Reader
}

// NewReader checks that in holds a recording that this release can read.
func NewReader(in io.Reader) (*Reader, error) {
	header := make([]byte, len(magic)+4)
	_, err := io.ReadFull(in, header)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	if err != nil || string(header[:len(magic)]) != magic {
		return nil, errors.New("this is not a gpuspan recording; make one with gpuspan run --output FILE")
	}
	if v := binary.LittleEndian.Uint32(header[len(magic):]); v != version {
		return nil, fmt.Errorf("this recording has format version %d, and this gpuspan reads version %d; use a newer gpuspan", v, version)
	}
	return &Reader{in}, nil
}

// Read calls handle with each event, up to the end or the first damage. It reuses the events.
func (r *Reader) Read(handle func(cupti.Event)) error {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))
	if err != nil {
		return err
	}
	defer decoder.Close()

	c, events := coder{reading: true}, newEvents()
	var packed, block []byte
	for offset, ended := len(magic)+4, false; ; offset += 4 + len(packed) {
		packed, err = r.readBlock(packed)
		if errors.Is(err, io.EOF) && ended {
			return nil
		}
		if err == nil {
			block, err = decoder.DecodeAll(packed, block[:0])
		}
		for c.reset(block); err == nil && len(c.data) > 0; {
			var e cupti.Event
			if e, err = c.next(events); err == nil {
				_, ended = e.(*job.End)
				handle(e)
			}
		}
		if err != nil {
			return fmt.Errorf("%w at byte %d (%w)", ErrDamaged, offset, err)
		}
	}
}

func (r *Reader) readBlock(buffer []byte) ([]byte, error) {
	var size uint32
	if err := binary.Read(r.in, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	if size > maxBlockSize {
		return nil, errors.New("a block is too long")
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r.in, buffer)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return buffer, err
}

func (c *coder) next(events []cupti.Event) (cupti.Event, error) {
	var tag uint64
	if number(c, &tag); tag == 0 || tag >= uint64(len(events)) {
		return nil, fmt.Errorf("no event has tag %d", tag)
	}
	if c.event(events[tag]); c.failed {
		return nil, errors.New("an event is malformed")
	}
	return events[tag], nil
}
