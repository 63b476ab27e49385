package session

import (
	"context"
	"errors"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/control"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// This file writes the flight recorder's ring to files.

// A save is one writing of the ring to a file.
type save struct {
	path      string
	trouble   string // empty if the user asked
	at        int64
	beginning uint64
	snapshot  *recording.Snapshot // nil once it is being written
	done      chan struct{}
	err       error
}

// saveFor begins to save the ring. If the ring still holds all that the previous trouble's file does, that file is replaced.
func (f *flightRecorder) saveFor(trouble string) *save {
	s := f.newSave(trouble)
	if f.latest != nil && f.latest.beginning == s.beginning {
		s.path = f.latest.path
	}
	f.latest = s
	f.begin(s)
	return s
}

func (f *flightRecorder) newSave(trouble string) *save {
	snapshot := f.ring.Snapshot(!f.ended, f.now())
	return &save{trouble: trouble, at: f.now(), beginning: snapshot.Beginning(), snapshot: snapshot, done: make(chan struct{})}
}

// maxWaitingSaves bounds the memory that a disk which takes nothing can hold on to.
const maxWaitingSaves = 3

func (f *flightRecorder) begin(s *save) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Several ranks under one agent hang together. The last of their saves holds all that the others would.
	last := len(f.waiting) - 1
	if last > 0 && s.path != "" && f.waiting[last].path == s.path {
		f.waiting[last] = s
		return
	}
	var err error
	if s.path == "" {
		f.files++
		s.path, err = recording.SnapshotPath(f.program, f.pid, f.files)
	}
	if len(f.waiting) >= maxWaitingSaves {
		err = errors.New("earlier files are still being written")
	}
	if err != nil {
		s.path, s.snapshot, f.latest = "", nil, nil
		f.finish(s, err)
		return
	}
	f.waiting = append(f.waiting, s)
	if len(f.waiting) == 1 {
		go f.write(s)
	}
}

// write writes s, and then the other saves that are waiting.
func (f *flightRecorder) write(s *save) {
	for s != nil {
		err := s.snapshot.Save(s.path, func(warning string) { f.log.warn("%s", warning) })
		s.snapshot = nil
		f.finish(s, err)
		f.mu.Lock()
		f.waiting, s = f.waiting[1:], nil
		if len(f.waiting) > 0 {
			s = f.waiting[0]
		}
		f.mu.Unlock()
	}
}

func (f *flightRecorder) finish(s *save, err error) {
	switch {
	case s.trouble == "":
	case err != nil:
		f.log.warn("what came before %s cannot be saved: %v; see the disk of XDG_STATE_HOME", s.trouble, err)
	default:
		f.log.warn("what came before %s is saved; see gpuspan report %s", s.trouble, display.ShellWord(s.path))
	}
	s.err = err
	close(s.done)
}

// wait returns when all saves are written, or when ctx is done.
func (f *flightRecorder) wait(ctx context.Context) {
	if f == nil {
		return
	}
	f.mu.Lock()
	waiting := append([]*save(nil), f.waiting...)
	f.mu.Unlock()
	for _, s := range waiting {
		select {
		case <-s.done:
		case <-ctx.Done():
			f.log.warn("gave up waiting for the disk, so %s may be missing", display.ShellWord(s.path))
			return
		}
	}
}

// savedFiles carries the names of the saved files from a live run to its replay.
type savedFiles struct {
	record   func(event.Event)       // nil unless a live run is being recorded
	expected map[model.SpanID]string // in a replay
}

func (f *savedFiles) expect(e *job.Saved) {
	const maxExpected = 1 << 10 // a replay with other flags may never make those spans
	if f.expected == nil || len(f.expected) >= maxExpected {
		f.expected = map[model.SpanID]string{}
	}
	f.expected[model.SpanID(e.Span)] = e.Path
}

// fileOf returns the file that a span names, given the one that has been saved for it in this run, if any.
func (p *stages) fileOf(span model.SpanID, saved string) string {
	if saved == "" {
		return p.files.expected[span]
	}
	if p.files.record != nil {
		p.files.record(&job.Saved{Header: event.Header{Time: p.flight.now()}, Span: uint64(span), Path: strings.ToValidUTF8(saved, "\uFFFD")})
	}
	return saved
}

// dump answers gpuspan ctl dump.
func (s *Session) dump(ctx context.Context) control.Status {
	var status control.Status
	var saving *save
	err := s.listener.Do(ctx, func() {
		status = s.status()
		f := s.stages.flight
		switch {
		case f != nil:
			saving = f.newSave("")
			f.begin(saving)
		case s.recorder != nil:
			s.recorder.Flush()
			status.Dump = s.recorder.AbsolutePath()
		default:
			status.Error = "it has no flight recorder and keeps no recording; it needs a collector and a --ring-size above 0, or --output"
		}
	})
	if err == nil && saving != nil {
		select {
		case <-saving.done:
			status.Dump, err = saving.path, saving.err
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return control.Status{Error: "the ring was not saved: " + err.Error()}
	}
	return status
}
