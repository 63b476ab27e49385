package recording

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/klauspost/compress/zstd"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

func fileHeader() []byte { return binary.LittleEndian.AppendUint32([]byte(magic), version) }

// An encoder gathers events into blocks.
type encoder struct {
	head  blockHead
	clock event.Clock
	began int64 // the time of the block's first event

	zstd              *zstd.Encoder
	coder             coder
	recent            recentEntries
	plain, compressed []byte
}

func newEncoder() *encoder {
	z, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(blockSize), zstd.WithEncoderCRC(true), zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		panic(err) // the options are constant
	}
	return &encoder{zstd: z}
}

func (e *encoder) size() int { return len(e.coder.data.bytes) + len(e.coder.times.bytes) }

func (e *encoder) add(ev event.Event) {
	if !e.addLaunch(ev) {
		e.addAny(ev)
	}
}

func (e *encoder) addAny(ev event.Event) {
	if e.size() == 0 {
		e.began, e.head.clock = ev.Head().Time, e.clock
	}
	// Only some events matter here.
	switch ev := ev.(type) {
	case *event.Clock:
		e.clock = *ev
	case *job.Start:
		e.head.run = cmp.Or(e.head.run, ev.Seed[0])
	}
	tag, known := tags[reflect.TypeOf(ev)]
	if !known {
		text := fmt.Sprintf("the recording lacks events of the type %T, which has no tag; this is a bug in gpuspan", ev)
		e.add(&event.Notice{Header: *ev.Head(), Text: text, Warning: true})
		return
	}
	number(&e.coder, &tag)
	e.coder.event(ev)
	e.coder.laterFields(ev)
}

// block returns the events added so far as a compressed block with its length in front, and begins a new
// block. The result is valid until the next call.
func (e *encoder) block() []byte {
	defer e.reset()
	return e.compress(e.head, e.coder.data.bytes, e.coder.times.bytes)
}

// reset begins a new block.
func (e *encoder) reset() {
	e.coder.reset(e.coder.data.bytes[:0], e.coder.times.bytes[:0])
	e.recent = recentEntries{}
}

// compress returns a block as a file holds it. The result is valid until the next call.
func (e *encoder) compress(h blockHead, data, times []byte) []byte {
	head := coder{data: column{bytes: e.plain[:0]}}
	h.dataSize = uint64(len(data))
	head.blockHead(&h)
	e.plain = append(append(head.data.bytes, data...), times...)
	e.compressed = e.zstd.EncodeAll(e.plain, append(e.compressed[:0], 0, 0, 0, 0))
	binary.LittleEndian.PutUint32(e.compressed, uint32(len(e.compressed)-4))
	return e.compressed
}
