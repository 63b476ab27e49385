package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/store/state"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

const block = 4096 // what each batch of these tests takes

func newInState(t *testing.T, name string, blocks int64) *Spool {
	home, _ := state.Folder()
	s := New(filepath.Join(home, name+Ending), blocks*block)
	t.Cleanup(s.Close)
	return s
}

func put(s *Spool) (Entry, error) { return s.Put([]byte("request"), 1, 1) }

func TestConcurrentSpoolsShareOneLimit(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	const limit = 40
	var stored atomic.Int64
	var runs sync.WaitGroup
	for run := range 4 {
		s := newInState(t, fmt.Sprint(run), limit)
		runs.Go(func() {
			for range limit {
				if _, err := put(s); err == nil {
					stored.Add(1)
				} else if !errors.Is(err, ErrFull) {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
	home, _ := state.Folder()
	_, bytes := In(home)
	if stored.Load() != limit || bytes != limit*block {
		t.Errorf("%d batches were stored, and take %d bytes", stored.Load(), bytes)
	}
}

func TestOnlySendingOrTheUserMakesRoom(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	old, later := newInState(t, "old", 2), newInState(t, "later", 2)
	for range 2 {
		if _, err := put(old); err != nil {
			t.Fatal(err)
		}
	}
	old.Close()
	if _, err := put(later); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
	reopened, entries, err := Open(old.folder)
	if err != nil || len(entries) != 2 {
		t.Fatalf("the old spool has %v: %v", entries, err)
	}
	reopened.Remove(entries[0])
	reopened.Close()
	if _, err := put(later); err != nil {
		t.Errorf("after a batch was sent: %v", err)
	}
	if err := os.RemoveAll(old.folder); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the deleted spool's room", func() bool {
		_, err := put(later)
		return err == nil
	})
}

func TestAStoppedRunDoesNotBlockTheOthers(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s := newInState(t, "run", 100)
	_, err := put(s)
	held, failure := os.Open(filepath.Join(s.used.shared, totalName))
	if err := errors.Join(err, failure, unix.Flock(int(held.Fd()), unix.LOCK_EX)); err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	for range 10 {
		if _, err := put(s); err != nil {
			t.Fatal(err)
		}
	}
}

func TestASpoolElsewhereHasItsOwnLimitAndLeavesNothingBesideIt(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{"a", "b"} {
		s := New(filepath.Join(parent, name+Ending), block)
		_, first := put(s)
		_, second := put(s)
		s.Close()
		if first != nil || !errors.Is(second, ErrFull) {
			t.Errorf("got %v and %v", first, second)
		}
	}
	files, _ := os.ReadDir(parent)
	if len(files) != 2 {
		t.Errorf("the folder has %v", files)
	}
}
