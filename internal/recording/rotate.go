package recording

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
)

// parts is roughly how many files a rotated recording has.
const parts = 4

// rotation is a Writer's state for rotating, and its list of the older parts.
type rotation struct {
	rotateAt        int64 // the size at which the newest part is full
	rotationDue     bool
	older           []olderPart // from the oldest
	suffix          uint64      // the number in the name of the latest older part
	deleted         bool        // an older part has been deleted
	warnedOfFailure bool        // the user has been told that rotating failed
}

type olderPart struct {
	path string
	size int64
}

func partPath(path string, suffix uint64) string { return fmt.Sprintf("%s.%d", path, suffix) }

// mayBeginPart reports whether an event can be the first after a restatement.
func mayBeginPart(next event.Event) bool {
	// Only some events matter here.
	switch next.(type) {
	case *job.End, *event.Return: // a return completes the graph node that its call has made
		return false
	}
	return true
}

// rotateBefore begins a new part. It is called only when the next event arrives, because only then has
// the provider of Restate seen all the earlier events.
func (w *Writer) rotateBefore(next event.Event) {
	if !mayBeginPart(next) {
		return
	}
	w.rotationDue = false
	if err := w.replaceFile(); err != nil {
		if !w.warnedOfFailure {
			w.warn(fmt.Sprintf("the recording cannot begin a new part, so it may outgrow --max-output-size: %v", err))
		}
		w.warnedOfFailure, w.rotateAt = true, w.size+w.limit.Bytes/16
		return
	}
	if w.encoder.head.part == 0 && !w.limit.Rotate {
		w.warn(fmt.Sprintf("the recording is nearing --max-output-size, so it goes on in parts; copy %s.* along with it", display.ShellWord(w.name)))
	}
	w.encoder.head.part++
	w.encoder.head.restates = true
	w.checkpoint.restate(w.now, w.Restate, func(e event.Event) {
		w.encoder.add(e)
		if w.full() {
			w.flush()
		}
	}, func() bool { return w.size >= w.limit.Bytes/parts })
	w.flush()
	w.encoder.head.restates = false
	// However much is open, at least half of each part is new events.
	w.rotateAt = max(w.limit.Bytes/parts, 2*w.size)
}

// replaceFile gives the newest part a number, and begins an empty one under the recording's name.
func (w *Writer) replaceFile() error {
	// An earlier recording of the same name may have left parts. Readers tell them apart by their run.
	suffix := w.suffix
	for _, taken := range numberedParts(w.path) {
		suffix = max(suffix, taken.suffix)
	}
	older := partPath(w.path, suffix+1)
	inPlace := w.inPlace()
	if inPlace {
		if err := os.Rename(w.path, older); err != nil {
			return err
		}
	}
	file, err := createFile(w.path)
	switch {
	case err != nil && inPlace:
		return errors.Join(err, os.Rename(older, w.path))
	case err != nil:
		return err
	case inPlace || w.copyTo(older) == nil:
		w.older, w.suffix = append(w.older, olderPart{older, w.size}), suffix+1
	default:
		w.total -= w.size
		w.addShortfall("a part of it was deleted while the command ran")
	}
	_ = w.file.Close()
	w.begin(file)
	return nil
}

func (w *Writer) deleteOldest(why string) {
	oldest := w.older[0]
	w.total, w.older = w.total-oldest.size, w.older[1:]
	if err := os.Remove(oldest.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.warn(fmt.Sprintf("the recording's oldest part cannot be deleted: %v", err))
		return
	}
	if !w.deleted {
		w.deleted = true
		w.addShortfall("its beginning was deleted, " + why)
		w.warn("the recording's oldest events are being deleted, " + why)
	}
}

// inPlace reports whether the recording's name still leads to the file that is being written.
func (w *Writer) inPlace() bool { return w.isAt(w.path) }

func (w *Writer) isAt(path string) bool {
	open, errOpen := w.file.Stat()
	named, errNamed := os.Stat(path)
	return errOpen == nil && errNamed == nil && os.SameFile(open, named)
}

// copyTo writes the newest part to a new file.
func (w *Writer) copyTo(path string) error {
	file, err := createFile(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(w.file, 0, w.size))
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// findFile checks, at the end of a run, whether the recording was moved or deleted, as by a job that clears
// its output folder. It follows a moved file, and writes a deleted one again from the open descriptor.
func (w *Writer) findFile() {
	if !w.inPlace() {
		moved, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", w.file.Fd()))
		if w.isAt(moved) {
			w.name = moved
			return
		}
		if err := w.copyTo(w.path); err != nil {
			w.name, w.shortfall = "", fmt.Sprintf("it was deleted while the command ran, and cannot be written again: %v", err)
			return
		}
		w.warn(fmt.Sprintf("%s was deleted while the command ran, and has been written again", display.ShellWord(w.name)))
	}
	for _, part := range w.older {
		if _, err := os.Stat(part.path); err != nil {
			w.addShortfall("its older parts were deleted while the command ran")
			return
		}
	}
}
