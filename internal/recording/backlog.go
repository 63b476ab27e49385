package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// maxBacklog bounds the memory for blocks that could not be written.
const maxBacklog = 16 << 20

// holeNotice is written where blocks are missing. Readers recognise it by its text, so the text must never change.
const holeNotice = "the recording lacks a stretch of the run here, which could not be written"

// A backlog holds the newest blocks that the disk has refused, so that the run's end can be saved.
type backlog struct {
	blocks  [][]byte
	size    int64
	hole    bool  // some blocks before these were dropped
	err     error // the first error that writing gave
	hadHole bool  // the file already has a holeNotice
}

func (b *backlog) empty() bool { return len(b.blocks) == 0 }

// add keeps a copy of block. It drops the oldest blocks once the backlog exceeds maxBacklog, or one part
// of a recording with that size limit.
func (b *backlog) add(block []byte, limit int64) {
	b.blocks, b.size = append(b.blocks, bytes.Clone(block)), b.size+int64(len(block))
	for b.size > min(maxBacklog, limit/parts) && len(b.blocks) > 1 {
		b.shift()
		b.hole = true
	}
}

func (b *backlog) shift() {
	b.size -= int64(len(b.blocks[0]))
	b.blocks[0], b.blocks = nil, b.blocks[1:]
}

// noteFailure warns of the first error in writing, and ignores later ones.
func (w *Writer) noteFailure(err error) {
	if w.backlog.err != nil {
		return
	}
	var ofPath *fs.PathError
	if errors.As(err, &ofPath) {
		err = ofPath.Err
	}
	w.backlog.err = err
	w.warn(fmt.Sprintf("writing the recording failed: %v; tracing goes on, and the newest events wait in memory until there is room or the run ends", err))
}

// writeBacklog writes as much as the disk takes. It must be called between blocks.
func (w *Writer) writeBacklog() {
	b := &w.backlog
	if b.hole {
		if w.put(w.holeBlock()) != nil {
			return
		}
		b.hole, b.hadHole = false, true
	}
	for !b.empty() && w.put(b.blocks[0]) == nil {
		b.shift()
	}
}

func (w *Writer) holeBlock() []byte {
	restates := w.encoder.head.restates
	w.encoder.head.restates = false
	w.encoder.add(&event.Notice{Text: holeNotice, Warning: true})
	block := w.encoder.block()
	w.encoder.head.restates = restates
	return block
}

// saveBacklog makes room for the run's end: by deleting older parts, and then by writing over the
// newest part's last blocks.
func (w *Writer) saveBacklog() {
	b := &w.backlog
	w.writeBacklog()
	for !b.empty() && len(w.older) > 0 {
		before := w.size
		w.deleteOldest("to make room on the disk for its end")
		w.writeBacklog()
		if w.size == before { // the failure has another cause, or other programs take the freed space
			break
		}
	}
	if !b.empty() && !w.overwriteEnd() {
		w.addShortfall(fmt.Sprintf("it stops early, because writing it failed: %v", b.err))
	} else if b.hadHole {
		w.addShortfall(fmt.Sprintf("it has its end, but lacks a stretch before that, because writing it failed: %v", b.err))
	}
}

// overwriteEnd puts as much of the backlog as fits into the second half of the file. That needs no
// more room on most file systems. It reports whether the run's last block is in the file.
func (w *Writer) overwriteEnd() bool {
	b, hole := &w.backlog, w.holeBlock()
	for b.size > w.size/2 && len(b.blocks) > 1 {
		b.shift()
	}
	end := bytes.Join(append([][]byte{hole}, b.blocks...), nil)
	from, found := w.blockBefore(w.size - int64(len(end)))
	if !found {
		return false
	}
	if _, err := w.file.WriteAt(end, from); err != nil {
		return false
	}
	w.size, b.hadHole = from+int64(len(end)), true
	return w.file.Truncate(w.size) == nil
}

// blockBefore returns the start of the last block that begins at or before offset. It never finds the
// first block, which must be kept because it identifies the run.
func (w *Writer) blockBefore(offset int64) (start int64, found bool) {
	var length [4]byte
	for next := int64(headerSize); next <= offset; next += 4 + int64(binary.LittleEndian.Uint32(length[:])) {
		if _, err := w.file.ReadAt(length[:], next); err != nil {
			return 0, false
		}
		start = next
	}
	return start, start > int64(headerSize)
}
