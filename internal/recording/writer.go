package recording

import (
	"encoding/binary"
	"io"
	"reflect"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/gpuspan/gpuspan/cupti"
)

// maxBlockAge bounds what is lost if the writer is killed.
const maxBlockAge = int64(time.Second)

// A Writer writes a recording. After an error it writes nothing more.
type Writer struct {
	out     io.Writer
	zstd    *zstd.Encoder
	coder   coder
	began   int64 // the time of the block's first event
	scratch []byte
	err     error
}

// NewWriter writes a recording's header to out.
func NewWriter(out io.Writer) (*Writer, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(blockSize), zstd.WithEncoderCRC(true))
	if err != nil {
		return nil, err
	}
	_, err = out.Write(binary.LittleEndian.AppendUint32([]byte(magic), version))
	return &Writer{out: out, zstd: encoder}, err
}

// Write adds an event, which may stay in memory until [Writer.Flush].
func (w *Writer) Write(e cupti.Event) error {
	now := e.Head().Time
	if len(w.coder.data) == 0 {
		w.began = now
	}
	tag := tags[reflect.TypeOf(e)]
	number(&w.coder, &tag)
	w.coder.event(e)
	if len(w.coder.data) >= blockSize || now-w.began >= maxBlockAge {
		return w.Flush()
	}
	return w.err
}

// Flush writes the events so far as a block.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.coder.data) > 0 {
		w.scratch = w.zstd.EncodeAll(w.coder.data, append(w.scratch[:0], 0, 0, 0, 0))
		binary.LittleEndian.PutUint32(w.scratch, uint32(len(w.scratch)-4))
		_, w.err = w.out.Write(w.scratch)
	}
	w.coder.reset(w.coder.data[:0])
	return w.err
}
