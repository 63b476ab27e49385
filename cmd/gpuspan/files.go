package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// An input is the recordings that a command reads. It shows their progress on a terminal, and
// whatever else goes to stderr meanwhile goes through its Write.
type input struct {
	readers []*recording.Reader
	due     time.Time // when to show progress; zero for never
	shown   bool
}

// openInput opens the recordings or, if there are no paths, the latest one in the state folder.
func openInput(paths []string) (*input, error) {
	if len(paths) == 0 {
		latest, err := recording.Latest()
		if err != nil {
			return nil, err
		}
		paths = []string{latest}
		inform("reading %s", latest)
	}
	readers, err := recording.Open(paths)
	in := &input{readers: readers}
	if showsProgress() {
		in.due = time.Now().Add(500 * time.Millisecond)
	}
	return in, err
}

func (in *input) tick() {
	if in.due.IsZero() || time.Now().Before(in.due) {
		return
	}
	var done, size int64
	for _, r := range in.readers {
		d, s := r.Progress()
		done, size = done+d, size+s
	}
	progress := display.Bytes(done)
	if size >= done {
		progress += fmt.Sprintf(" of %s (%d%%)", display.Bytes(size), 100*done/max(size, 1))
	}
	fmt.Fprintf(os.Stderr, "\rgpuspan: read %s\x1b[K", progress)
	in.due, in.shown = time.Now().Add(100*time.Millisecond), true
}

// Write writes to stderr. It may run on another goroutine than tick, so it cannot know whether progress
// is showing, and always clears the line.
func (in *input) Write(b []byte) (int, error) {
	if showsProgress() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	return os.Stderr.Write(b)
}

// replay reads all the recordings, and says what they lack.
func (in *input) replay(config correlate.Config, subscribers ...pipeline.Subscriber) (*stats.Recordings, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	result, err := pipeline.ReplayRecordings(in.readers, config, in.tick, subscribers...)
	if in.shown {
		_, _ = in.Write(nil)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range text.Warnings(result) {
		say("%s", warning)
	}
	return result, nil
}

// writeTo calls write with a new file, or with stdout if the path is empty or -.
func writeTo(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(os.Stdout)
	}
	path = recording.ExpandHome(path)
	if recording.Is(path) {
		return fmt.Errorf("%q is a recording, and is never overwritten; --output names the file to write", path)
	}
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("%w; name a file in a folder that you can write to", err)
	}
	return errors.Join(write(f), f.Close())
}
