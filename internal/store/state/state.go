// Package state manages the user's state folder. Runs keep their recordings and spools there unless the
// user has named another place.
package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// These bound the recordings of earlier runs. The latest recording is kept whatever its size.
const (
	keptBytes = 1 << 30
	keptRuns  = 100
)

// Folder returns the path of the folder, which may not exist yet.
func Folder() (string, error) {
	folder := os.Getenv("XDG_STATE_HOME")
	if filepath.IsAbs(folder) {
		return filepath.Join(folder, "gpuspan"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "gpuspan"), err
}

// NewPath returns a path in the folder for one of this run's files, with that ending. The folder may not exist yet.
func NewPath(program string, pid int, ending string) (string, error) {
	folder, err := Folder()
	host, _ := os.Hostname() // hosts may share a home
	plain := func(s string) string {
		return regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(s[:min(len(s), 40)], "_")
	}
	return filepath.Join(folder, fmt.Sprintf("%s-%s-%s-%d%s", time.Now().Format("20060102-150405"), plain(program), plain(host), pid, ending)), err
}

// Latest returns the path with that ending that was written last, or "".
func Latest(ending string) string {
	runs := runsWith(ending)
	if len(runs) > 0 {
		return runs[0].path
	}
	return ""
}

// A run is a file with its numbered parts.
type run struct {
	path    string
	files   []string
	size    int64
	written time.Time
}

func (r *run) add(path string, entry os.DirEntry) {
	info, err := entry.Info()
	if err != nil {
		return
	}
	r.files, r.size = append(r.files, path), r.size+info.Size()
	if info.ModTime().After(r.written) {
		r.written = info.ModTime()
	}
}

// runsWith returns the runs whose files have that ending, the latest first. It matches only the names that
// NewPath gives, so that Prune never deletes any other file.
func runsWith(ending string) (runs []*run) {
	folder, err := Folder()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	ours, byName := regexp.MustCompile(`^(\d{8}-\d{6}-.*`+regexp.QuoteMeta(ending)+`)(\.\d+)?$`), map[string]*run{}
	for _, e := range entries {
		name := ours.FindStringSubmatch(e.Name())
		if name == nil || e.IsDir() {
			continue
		}
		if byName[name[1]] == nil {
			byName[name[1]] = &run{path: filepath.Join(folder, name[1])}
			runs = append(runs, byName[name[1]])
		}
		byName[name[1]].add(filepath.Join(folder, e.Name()), e)
	}
	slices.Reverse(runs)
	slices.SortStableFunc(runs, func(a, b *run) int { return b.written.Compare(a.written) })
	return runs
}

// Prune deletes the oldest files with that ending, and returns the paths of the runs that lost any.
// It never deletes a folder, so spools are safe from it.
func Prune(ending string) (deleted []string) {
	var total int64
	runs := runsWith(ending)
	for i, run := range runs {
		total += run.size
		// Runs within a minute of the latest are kept, since a job's ranks end together and are read together.
		old := runs[0].written.Sub(run.written) > time.Minute
		if old && (total > keptBytes || i >= keptRuns) && !inUse(run.path) && run.remove() {
			deleted = append(deleted, run.path)
		}
	}
	return deleted
}

// remove reports whether it could delete any of the run's files.
func (r *run) remove() (removed bool) {
	for _, file := range r.files {
		removed = os.Remove(file) == nil || removed
	}
	return removed
}

// inUse reports whether a running gpuspan holds the lock on the file.
func inUse(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
