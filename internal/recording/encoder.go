package recording

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/klauspost/compress/zstd"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/job"
)

func fileHeader() []byte { return binary.LittleEndian.AppendUint32([]byte(magic), version) }

// An encoder gathers events into blocks.
type encoder struct {
	head  blockHead
	clock cupti.Clock
	began int64 // the time of the block's first event

	zstd          *zstd.Encoder
	coder         coder
	plain, packed []byte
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

func (e *encoder) add(event cupti.Event) {
	if e.size() == 0 {
		e.began, e.head.clock = event.Head().Time, e.clock
	}
	switch event := event.(type) {
	case *cupti.Clock:
		e.clock = *event
	case *job.Start:
		e.head.run = cmp.Or(e.head.run, event.Seed[0])
	}
	tag, known := tags[reflect.TypeOf(event)]
	if !known {
		text := fmt.Sprintf("the recording lacks events of the type %T, which has no tag; this is a bug in gpuspan", event)
		e.add(&cupti.Notice{Header: *event.Head(), Text: text, Warning: true})
		return
	}
	number(&e.coder, &tag)
	e.coder.event(event)
	e.coder.laterFields(event)
}

// block returns the events so far, framed. The result is valid until the next call.
func (e *encoder) block() []byte {
	head := coder{data: column{bytes: e.plain[:0]}}
	e.head.dataSize = uint64(len(e.coder.data.bytes))
	head.blockHead(&e.head)
	e.plain = append(append(head.data.bytes, e.coder.data.bytes...), e.coder.times.bytes...)
	e.coder.reset(e.coder.data.bytes[:0], e.coder.times.bytes[:0])

	e.packed = e.zstd.EncodeAll(e.plain, append(e.packed[:0], 0, 0, 0, 0))
	binary.LittleEndian.PutUint32(e.packed, uint32(len(e.packed)-4))
	return e.packed
}
