package recording

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/store/state"
)

const ending = ".gpuspan"

// Store starts a rotating recording in the user's state folder, and prunes the old ones there.
func Store(program string, pid int, limit Limit, warn func(string)) (*Writer, error) {
	path, err := state.NewPath(program, pid, ending)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return nil, err
	}
	prune(filepath.Dir(path), warn)
	limit.Rotate = true
	return newWriter(path, limit, warn)
}

// prune deletes the old recordings in the state folder, and says so.
func prune(folder string, warn func(string)) {
	pruned := state.Prune(ending)
	if len(pruned) > 0 {
		warn(fmt.Sprintf("deleted %s from %s, which keeps the latest 100 runs within 1 GiB; --output keeps one for good",
			describe(pruned), display.ShellWord(folder)))
	}
}

// describe names the first few of the recordings at paths.
func describe(paths []string) string {
	const listed = 3
	var names []string
	for _, path := range paths[:min(len(paths), listed)] {
		names = append(names, filepath.Base(path))
	}
	if len(paths) > listed {
		names = append(names, "...")
	}
	return fmt.Sprintf("%s (%s)", display.Counted(uint64(len(paths)), "old recording"), strings.Join(names, ", "))
}

// Latest returns the recording in the state folder that was written last.
func Latest() (string, error) {
	path := state.Latest(ending)
	if path != "" {
		return path, nil
	}
	return "", errors.New("name a recording; gpuspan run makes one with --output FILE, or when there is no collector")
}
