// Package spool keeps undelivered batches of spans on disk: a private folder, with a file for each.
// A batch is deleted only once it has been sent. docs/safety.md describes the format.
package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/display"
)

// Ending is the suffix of a spool folder's name.
const Ending = ".spool"

const (
	nameFormat   = "%08d-%d-%d.otlp.zst"
	maxBatchSize = 8 << 20
)

// ErrFull means that a batch would take a spool beyond its limit.
var ErrFull = errors.New("the spool is full")

// An Entry is a batch in a spool.
type Entry struct {
	Spans, Weight uint64
	number        int
	size          int64
}

// A Spool is a folder of batches. It is safe for concurrent use.
type Spool struct {
	folder string
	limit  int64

	mu   sync.Mutex
	lock *os.File // the open and locked folder, once it exists
	next int
	used usage
}

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<17))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBatchSize))
	})
)

// New returns a spool of at most limit bytes. In the state folder, the limit is for all the spools
// there together. The spool makes its folder, which must be new, when it first needs it.
func New(folder string, limit int64) *Spool {
	return &Spool{folder: folder, limit: limit, used: usageOf(folder)}
}

// Is reports whether path names a spool's folder.
func Is(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && filepath.Ext(filepath.Clean(path)) == Ending
}

// Open returns a spool that was left behind, and its batches from the oldest.
func Open(folder string) (*Spool, []Entry, error) {
	s := New(folder, 0)
	if err := s.lockFolder(); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil, fmt.Errorf("%s is in use by a running gpuspan, which will send it if it can", folder)
	} else if err != nil {
		return nil, nil, err
	}
	entries, err := list(folder)
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	return s, entries, nil
}

func list(folder string) (entries []Entry, err error) {
	files, err := os.ReadDir(folder)
	for _, file := range files {
		var e Entry
		if _, err := fmt.Sscanf(file.Name(), nameFormat, &e.number, &e.Spans, &e.Weight); err != nil || e.name() != file.Name() {
			continue
		}
		if info, err := file.Info(); err == nil {
			e.size = onDisk(info.Size())
		}
		entries = append(entries, e)
	}
	return entries, err
}

// lockFolder locks the folder against a second sender.
func (s *Spool) lockFolder() error {
	f, err := os.Open(s.folder)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errors.Join(err, f.Close())
	}
	s.lock = f
	return nil
}

func (e Entry) name() string         { return fmt.Sprintf(nameFormat, e.number, e.Spans, e.Weight) }
func (s *Spool) path(e Entry) string { return filepath.Join(s.folder, e.name()) }

// Put stores an encoded request. It fails with [ErrFull] if the request would pass the limit.
func (s *Spool) Put(request []byte, spans, weight uint64) (Entry, error) {
	compressed, err := compress(request)
	if err != nil {
		return Entry{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(filepath.Dir(s.folder), 0o700); err != nil {
		return Entry{}, err
	}
	s.next++
	e := Entry{Spans: spans, Weight: weight, number: s.next, size: onDisk(int64(len(compressed)))}
	s.used.change(func() {
		if !s.used.fits(e.size, s.limit) {
			err = s.fullError()
		} else if err = s.create(); err == nil {
			err = s.write(e, compressed)
		}
	})
	return e, err
}

// Replace exchanges a batch for a request that holds only some of its spans, even if the spool is full.
// After an error the old batch is still there.
func (s *Spool) Replace(old Entry, request []byte, spans, weight uint64) (Entry, error) {
	compressed, err := compress(request)
	if err != nil {
		return old, err
	}
	e := Entry{Spans: spans, Weight: weight, number: old.number, size: onDisk(int64(len(compressed)))}
	s.mu.Lock()
	s.used.change(func() { err = s.write(e, compressed) })
	s.mu.Unlock()
	if err != nil {
		return old, err
	}
	s.Remove(old)
	return e, nil
}

func compress(request []byte) ([]byte, error) {
	z, err := compressor()
	if err != nil {
		return nil, err
	}
	return z.EncodeAll(request, nil), nil
}

func (s *Spool) fullError() error {
	if s.used.shared == "" {
		return ErrFull
	}
	return fmt.Errorf("%w: unsent spans take %s of the %s that all your spools share; send them with gpuspan export %s/*%s, or delete them",
		ErrFull, display.Bytes(s.used.bytes), display.Bytes(s.limit), display.ShellWord(s.used.shared), Ending)
}

// create makes and locks the folder, unless that has been done. It needs s.mu held.
func (s *Spool) create() error {
	if s.lock != nil {
		return nil
	}
	if err := os.Mkdir(s.folder, 0o700); err != nil {
		return err
	}
	return s.lockFolder()
}

// write stores a batch's file and counts its size. It must be called from within s.used.change.
func (s *Spool) write(e Entry, compressed []byte) error {
	if err := os.WriteFile(s.path(e), compressed, 0o600); err != nil {
		_ = os.Remove(s.path(e))
		return err
	}
	s.used.bytes += e.size
	return nil
}

// Read returns a batch's request.
func (s *Spool) Read(e Entry) ([]byte, error) {
	compressed, err := os.ReadFile(s.path(e))
	z, failure := decompressor()
	if err = errors.Join(err, failure); err != nil {
		return nil, err
	}
	request, err := z.DecodeAll(compressed, nil)
	if err != nil || len(request) == 0 {
		return nil, fmt.Errorf("%s is cut short or damaged, and can be deleted", s.path(e))
	}
	return request, nil
}

// Remove deletes a batch.
func (s *Spool) Remove(e Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used.change(func() {
		if err := os.Remove(s.path(e)); err == nil {
			s.used.bytes -= e.size
		}
	})
}

// Close deletes the folder if it is empty.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock != nil {
		_ = os.Remove(s.folder)
		_ = s.lock.Close()
	}
	s.lock, s.limit = nil, 0
}
