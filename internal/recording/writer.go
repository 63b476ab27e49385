package recording

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
)

// The bounds and the default of [Limit.Bytes].
const (
	MinLimit     = 16 << 10
	DefaultLimit = 1 << 30
)

const (
	// maxBlockAge bounds what is lost if the writer is killed.
	maxBlockAge = int64(time.Second)
	noLimit     = 1 << 62
)

// A Limit bounds a recording's size. At the limit, the oldest part of the recording is deleted.
type Limit struct {
	Bytes int64 // 0 for the default, negative for none
	// Rotate makes every part a quarter of Bytes, so that three quarters always remain. Otherwise
	// the first part takes three quarters, so that most recordings are one file.
	Rotate bool
}

// A partFile is the file that is being written.
type partFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Stat() (fs.FileInfo, error)
	Fd() uintptr
}

// A Writer writes a recording. It returns no errors: if writing fails, it warns and keeps as many events
// as it can, and prefers those at the end of the run.
type Writer struct {
	// Restate, if set, returns more events that each part should begin with, for one process.
	// They must describe the state after all the events that have been written so far.
	Restate func(process uint32) []event.Event

	name       string // as the user gave it
	path       string // absolute, since the program may change its working folder
	limit      Limit
	warn       func(string)
	file       partFile // nil once it is closed
	encoder    *encoder
	checkpoint checkpoint // kept up to date only if there is a size limit
	now        int64      // the time of the latest event that ended a block

	size, total int64 // the size of the newest part, and of all parts together
	rotation
	backlog   backlog
	shortfall string
}

func newWriter(name string, limit Limit, warn func(string)) (*Writer, error) {
	switch {
	case limit.Bytes == 0:
		limit.Bytes = DefaultLimit
	case limit.Bytes < 0:
		limit.Bytes = noLimit
	case limit.Bytes < MinLimit:
		return nil, fmt.Errorf("a recording's size limit must be %s or more, or 0 for none", display.Bytes(MinLimit))
	}
	w := &Writer{name: name, path: name, limit: limit, warn: warn, encoder: newEncoder()}
	if folder, err := os.Getwd(); err == nil && !filepath.IsAbs(name) {
		w.path = folder + string(filepath.Separator) + name // not cleaned, since .. may follow a link
	}
	// With this bound, restating costs a bounded time for each byte that is written.
	w.checkpoint = checkpoint{processes: map[uint32]*openProcess{}, maxBytes: 64 * min(limit.Bytes, maxOpenBytes/64)}
	w.rotateAt = limit.Bytes / parts
	if !limit.Rotate {
		w.rotateAt *= parts - 1
	}
	file, err := createFile(w.path)
	if err != nil {
		return nil, err
	}
	w.begin(file)
	return w, nil
}

// createFile makes a file that only its owner can read, and locks it against pruning.
func createFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	return file, err
}

// begin makes an empty file the newest part. If its header cannot be written now, it is written with the first block.
func (w *Writer) begin(file *os.File) {
	w.file, w.size = file, 0
	_ = w.put(nil)
}

// Path returns the name of the recording, which is that of its newest part. After Close, it is
// empty if the recording no longer exists.
func (w *Writer) Path() string { return w.name }

// AbsolutePath is like Path, for a reader in another working folder.
func (w *Writer) AbsolutePath() string { return w.path }

// Flush writes the events that are in memory.
func (w *Writer) Flush() {
	if w.file != nil {
		w.flush()
	}
}

// Shortfall describes what is missing from the recording, and why. It is empty if the recording is whole.
func (w *Writer) Shortfall() string { return w.shortfall }

// Write adds an event, which may stay in memory for a second of the stream's time.
func (w *Writer) Write(e event.Event) {
	w.Prepare(e)
	w.Append(e)
}

// Prepare and Append are the halves of Write. Restate is called only in Prepare, so its provider may take
// the event between them. Events that are appended meanwhile come first in the recording.
func (w *Writer) Prepare(e event.Event) {
	if w.rotationDue && w.file != nil {
		w.rotateBefore(e)
	}
}

// Append is the second half of Write. See [Writer.Prepare].
func (w *Writer) Append(e event.Event) {
	if w.file == nil {
		return
	}
	w.encoder.add(e)
	if w.limit.Bytes != noLimit {
		w.checkpoint.note(e)
	}
	_, first := e.(*job.Start)
	now := e.Head().Time
	if first || w.full() || now-w.encoder.began >= maxBlockAge {
		w.flush()
		w.now, w.rotationDue = now, w.size >= w.rotateAt && w.backlog.empty()
	}
}

func (w *Writer) full() bool {
	return int64(w.encoder.size()) >= min(blockSize, w.limit.Bytes/16) || w.encoder.coder.stacks.frames >= blockFrames
}

// Close writes what is left.
func (w *Writer) Close() {
	if w.file == nil {
		return
	}
	w.flush()
	w.saveBacklog()
	if w.total == 0 {
		w.Remove()
		w.name, w.shortfall = "", fmt.Sprintf("writing it failed: %v", w.backlog.err)
		return
	}
	w.findFile()
	if err := w.file.Close(); err != nil {
		w.addShortfall(fmt.Sprintf("closing it failed: %v", err))
	}
	w.file = nil
}

// Remove deletes a recording that has one part.
func (w *Writer) Remove() {
	if w.file != nil {
		_ = w.file.Close()
	}
	w.file = nil
	_ = os.Remove(w.path)
}

func (w *Writer) addShortfall(what string) {
	if w.shortfall != "" {
		w.shortfall += "; and "
	}
	w.shortfall += what
}

func (w *Writer) flush() {
	if w.encoder.size() == 0 {
		return
	}
	block := w.encoder.block()
	if w.backlog.empty() {
		err := w.put(block)
		if err != nil {
			w.noteFailure(err)
			w.backlog.add(block, w.limit.Bytes)
		}
		return
	}
	w.backlog.add(block, w.limit.Bytes)
	w.writeBacklog()
}

// put appends a block to the file, whole or not at all, and keeps the recording within its limit.
func (w *Writer) put(block []byte) error {
	if w.size == 0 {
		block = append(fileHeader(), block...)
	}
	for w.total+int64(len(block)) > w.limit.Bytes && len(w.older) > 0 {
		w.deleteOldest("to keep it within " + display.Bytes(w.limit.Bytes) + " (--max-output-size)")
	}
	if _, err := w.file.WriteAt(block, w.size); err != nil {
		_ = w.file.Truncate(w.size)
		return err
	}
	w.size, w.total = w.size+int64(len(block)), w.total+int64(len(block))
	return nil
}
