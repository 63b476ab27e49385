package spool

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/store/state"
)

const (
	// totalName is the file in the state folder that holds the spools' total size. Adding up their
	// files for every batch would take too long.
	totalName = ".spools-size"
	// lockWait is how long a spool waits for another run, which may be stopped, to let go of that file.
	lockWait = time.Second
)

// A usage counts the bytes that a spool's limit applies to. For a spool in the state folder, those are the
// bytes of all the spools there. A usage is not safe for concurrent use.
type usage struct {
	shared string // the state folder, or "" for a spool elsewhere
	bytes  int64

	nextCount time.Time // the earliest time to add up the files again; zero before the first count
	lockStuck bool      // the last wait for the lock timed out, so the next does not wait
}

func usageOf(folder string) usage {
	home, err := state.Folder()
	parent, _ := filepath.Abs(filepath.Dir(filepath.Clean(folder)))
	if err != nil || parent != home {
		return usage{}
	}
	return usage{shared: home}
}

// change runs f, which may read and change u.bytes, while no other run does the same.
func (u *usage) change(f func()) {
	if u.shared == "" {
		f()
		return
	}
	total, err := os.OpenFile(filepath.Join(u.shared, totalName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		u.count()
		f()
		return
	}
	defer total.Close()
	u.lock(total)
	// A command that this process is starting may have a copy of the descriptor, which would keep the lock.
	defer func() { _ = unix.Flock(int(total.Fd()), unix.LOCK_UN) }()
	var stored [8]byte
	_, err = total.ReadAt(stored[:], 0)
	u.bytes = int64(binary.LittleEndian.Uint64(stored[:]))
	if err != nil || u.bytes < 0 || u.nextCount.IsZero() {
		u.count()
	}
	f()
	_, _ = total.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(u.bytes)), 0)
}

// lock locks the file that holds the total. After lockWait it goes on without the lock, since a total that is
// slightly wrong is better than lost spans.
func (u *usage) lock(total *os.File) {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(time.Millisecond) {
		taken := errors.Is(unix.Flock(int(total.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
		if !taken || u.lockStuck || time.Now().After(deadline) {
			u.lockStuck = taken
			return
		}
	}
}

// fits reports whether size more bytes stay within limit. Before it reports false it counts the files
// again, since the user may have deleted some. It must be called from within change.
func (u *usage) fits(size, limit int64) bool {
	if u.bytes > limit-size && u.shared != "" && time.Now().After(u.nextCount) {
		u.count()
	}
	return u.bytes <= limit-size
}

// count adds up the files, and puts off the next count so that counting takes a tenth of the time at most.
func (u *usage) count() {
	began := time.Now()
	_, u.bytes = In(u.shared)
	u.nextCount = time.Now().Add(10 * time.Since(began))
}

// In returns how many spools in a folder hold anything, and the bytes that they take together.
func In(folder string) (spools int, bytes int64) {
	names, _ := os.ReadDir(folder)
	for _, name := range names {
		if filepath.Ext(name.Name()) != Ending {
			continue
		}
		entries, _ := list(filepath.Join(folder, name.Name()))
		for _, e := range entries {
			bytes += e.size
		}
		spools += min(len(entries), 1)
	}
	return spools, bytes
}

// onDisk returns what a file of that length takes, in whole blocks.
func onDisk(length int64) int64 {
	const block = 4096
	return (length + block - 1) / block * block
}
