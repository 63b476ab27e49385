package recording

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/store/state"
)

// A Snapshot is what a [Ring] held at one time. It never changes, so any goroutine may save it.
type Snapshot struct {
	first  uint64 // the number of its first section
	blocks []*ringBlock
	ending []event.Event // the events that end the recording, if the run goes on
}

// Snapshot returns what r holds, without copying it. If the run goes on, the snapshot ends as if tracing had been
// stopped at the given time.
func (r *Ring) Snapshot(goesOn bool, at int64) *Snapshot {
	r.flush()
	// One trouble often follows another, as a crash follows a fault. A snapshot for the second then extends this one.
	r.holdUntil = r.now + int64(RingTime)
	s := &Snapshot{first: r.sections[0].number, blocks: slices.Clone(r.sections[0].restated)}
	for _, section := range r.sections {
		s.blocks = append(s.blocks, section.events...)
	}
	for _, b := range s.blocks {
		b.shared = true
	}
	if goesOn {
		for _, process := range slices.Sorted(maps.Keys(r.checkpoint.processes)) {
			h := event.Header{Process: process, Time: at}
			s.ending = append(s.ending, &event.Detach{Header: h}, &event.ProcessEnd{Header: h})
		}
		s.ending = append(s.ending, &job.End{Header: event.Header{Time: at}, Exit: job.Exit{Stopped: true}})
	}
	return s
}

// Beginning identifies where s begins. Of a ring's snapshots with one beginning, the latest holds all that the others do.
func (s *Snapshot) Beginning() uint64 { return s.first }

// SnapshotPath returns the path in the state folder for a run's nth snapshot.
func SnapshotPath(program string, pid, n int) (string, error) {
	return state.NewPath(program, pid, fmt.Sprintf("-ring%d%s", n, ending))
}

// Save writes s as a recording, at a path from [SnapshotPath], and prunes the old recordings there. It replaces an earlier
// snapshot at that path only once the new one is whole.
func (s *Snapshot) Save(path string, warn func(string)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	prune(filepath.Dir(path), warn)
	// The name is that of a part, so that the file is pruned like one if the agent is killed meanwhile.
	unfinished := partPath(path, 0)
	file, err := createFile(unfinished)
	if err != nil {
		return err
	}
	if err = errors.Join(s.write(file), file.Close()); err == nil {
		err = os.Rename(unfinished, path)
	}
	if err != nil {
		_ = os.Remove(unfinished)
	}
	return err
}

func (s *Snapshot) write(file *os.File) error {
	defer runtime.KeepAlive(s) // its blocks' mappings end with them
	if _, err := file.Write(fileHeader()); err != nil {
		return err
	}
	// Two snapshots may overlap, so each is a run of its own to a reader, and never a part of another.
	run, part := rand.Uint64()|1, min(s.first, 1)
	e := newEncoder()
	var data []byte
	for _, b := range s.blocks {
		var err error
		if data, err = s2.Decode(data[:cap(data)], b.data); err != nil {
			return err
		}
		head := b.head
		head.run, head.part = run, part
		if _, err := file.Write(e.compress(head, data, b.times)); err != nil {
			return err
		}
	}
	if len(s.ending) == 0 {
		return nil
	}
	e.head.run, e.head.part = run, part
	for _, ev := range s.ending {
		e.add(ev)
	}
	_, err := file.Write(e.block())
	return err
}
