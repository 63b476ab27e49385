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
	size   int64 // 0 if unknown
	window []byte
	buffer []byte // that window is in
	offset int64  // of window in the file
	err    error  // that ended the input

	// The block in hand.
	head        blockHead
	data, times []byte
	plain       []byte
	skipped     int64 // damaged bytes before it
	afterHeader bool  // a second file header came before it
}

var decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))

var errLaterFormat = errors.New("upgrade gpuspan, or read it with the one that made it")

// readHeader accepts one that is cut short.
func (p *part) readHeader() error {
	p.fill(headerSize)
	header := p.window[:min(len(p.window), headerSize)]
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

// fill reports whether the window has n bytes, after trying to make it so.
func (p *part) fill(n int) bool {
	if len(p.window) < n && p.err == nil {
		// With room to spare, since after damage the window creeps on.
		if cap(p.window) < n {
			p.buffer = append(slices.Grow(p.buffer[:0:cap(p.buffer)], 2*n), p.window...)
			p.window = p.buffer
		}
		var got int
		got, p.err = io.ReadAtLeast(p.in, p.window[len(p.window):n], n-len(p.window))
		p.window = p.window[:len(p.window)+got]
		if errors.Is(p.err, io.ErrUnexpectedEOF) {
			p.err = io.EOF
		}
	}
	return len(p.window) >= n
}

func (p *part) consume(n int) { p.window, p.offset = p.window[n:], p.offset+int64(n) }

// nextBlock moves to the next block that is whole. If there is none, data is nil.
func (p *part) nextBlock() {
	const framing = 4 + len(zstdMagic)
	from := p.offset
	p.afterHeader = false
	for p.fill(framing) {
		if string(p.window[:framing]) == magic[:framing] && p.fill(headerSize) {
			if err := p.readHeader(); errors.Is(err, errLaterFormat) {
				p.window, p.err = nil, err
				break
			} else if err == nil {
				from, p.afterHeader = from+int64(headerSize), true
				continue
			}
		}
		size := int(binary.LittleEndian.Uint32(p.window))
		if string(p.window[4:framing]) == zstdMagic && size <= maxBlockSize && p.fill(4+size) && p.unpack(p.window[4:4+size]) {
			p.skipped = p.offset - from
			p.consume(4 + size)
			return
		}
		p.fill(64 << 10)
		i := bytes.Index(p.window[5:], []byte(zstdMagic))
		if i >= 0 {
			p.consume(i + 1)
		} else {
			p.consume(len(p.window) - framing + 1)
		}
	}
	p.consume(len(p.window))
	p.skipped, p.data, p.times = p.offset-from, nil, nil
}

func (p *part) unpack(packed []byte) bool {
	var frame zstd.Header
	if frame.Decode(packed) != nil || !frame.HasCheckSum {
		return false
	}
	var err error
	if p.plain, err = decompressor.DecodeAll(packed, p.plain[:0]); err != nil {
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
