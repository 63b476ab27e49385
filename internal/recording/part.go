package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const zstdMagic = "\x28\xB5\x2F\xFD"

// A part is one file of a recording, read block by block.
type part struct {
	path   string
	in     io.ReadCloser
	size   int64  // 0 if unknown
	unread []byte // bytes that have been read from in, but not yet consumed
	buffer []byte // the memory that holds unread
	offset int64  // the position of unread in the file
	err    error  // the error that ended the input

	origin   Origin
	unloaded bool // the first block must be read again

	// These fields describe the current block.
	head        blockHead
	data, times []byte
	plain       []byte
	skipped     int64 // the number of damaged bytes before the block
	afterHeader bool  // another file header came just before the block
}

var decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))

var errLaterFormat = errors.New("upgrade gpuspan, or read it with the one that made it")

// readHeader checks and consumes the file header. It accepts a header that is cut short.
func (p *part) readHeader() error {
	p.fill(headerSize)
	header := p.unread[:min(len(p.unread), headerSize)]
	switch {
	case p.err != nil && !errors.Is(p.err, io.EOF):
		return p.err
	case len(header) == 0:
		return errors.New("this file is empty, and so not a gpuspan recording; make one with gpuspan run --output FILE")
	case !strings.HasPrefix(magic, string(header[:min(len(header), len(magic))])):
		return errors.New("this is not a gpuspan recording; make one with gpuspan run --output FILE")
	case len(header) == headerSize:
		v := binary.LittleEndian.Uint32(header[len(magic):])
		if v > version {
			return fmt.Errorf("this recording has format version %d, and this gpuspan reads up to version %d; %w", v, version, errLaterFormat)
		}
	}
	p.consume(len(header))
	return nil
}

// fill tries to read until n bytes are unread, and reports whether there are that many.
func (p *part) fill(n int) bool {
	if len(p.unread) < n && p.err == nil {
		// The buffer gets spare room, because the search after damage consumes a few bytes at a time.
		if cap(p.unread) < n {
			p.buffer = append(slices.Grow(p.buffer[:0:cap(p.buffer)], 2*n), p.unread...)
			p.unread = p.buffer
		}
		var got int
		got, p.err = io.ReadAtLeast(p.in, p.unread[len(p.unread):n], n-len(p.unread))
		p.unread = p.unread[:len(p.unread)+got]
		if errors.Is(p.err, io.ErrUnexpectedEOF) {
			p.err = io.EOF
		}
	}
	return len(p.unread) >= n
}

func (p *part) consume(n int) { p.unread, p.offset = p.unread[n:], p.offset+int64(n) }

// nextBlock moves to the next block that is whole. If there is none, data is nil.
func (p *part) nextBlock() {
	const framing = 4 + len(zstdMagic)
	from := p.offset
	p.afterHeader = false
	for p.fill(framing) {
		if string(p.unread[:framing]) == magic[:framing] && p.fill(headerSize) {
			if err := p.readHeader(); errors.Is(err, errLaterFormat) {
				p.unread, p.err = nil, err
				break
			} else if err == nil {
				from, p.afterHeader = from+int64(headerSize), true
				continue
			}
		}
		size := int(binary.LittleEndian.Uint32(p.unread))
		if string(p.unread[4:framing]) == zstdMagic && size <= maxBlockSize && p.fill(4+size) && p.decompress(p.unread[4:4+size]) {
			p.skipped = p.offset - from
			p.consume(4 + size)
			return
		}
		p.fill(64 << 10)
		i := bytes.Index(p.unread[5:], []byte(zstdMagic))
		if i >= 0 {
			p.consume(i + 1)
		} else {
			p.consume(len(p.unread) - framing + 1)
		}
	}
	p.consume(len(p.unread))
	p.skipped, p.data, p.times = p.offset-from, nil, nil
}

// decompress makes a compressed block the current one, and reports false if the block is damaged.
func (p *part) decompress(compressed []byte) bool {
	var frame zstd.Header
	if frame.Decode(compressed) != nil || !frame.HasCheckSum {
		return false
	}
	var err error
	if p.plain, err = decompressor.DecodeAll(compressed, p.plain[:0]); err != nil {
		return false
	}
	c := coder{reading: true, data: column{bytes: p.plain}}
	var head blockHead
	c.blockHead(&head)
	if c.failed() || head.dataSize > uint64(len(c.data.rest())) {
		return false
	}
	p.head, p.data, p.times = head, c.data.rest()[:head.dataSize], c.data.rest()[head.dataSize:]
	return true
}
