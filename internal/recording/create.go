package recording

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/internal/job"
)

// Create starts a recording in a new file. In pattern, %h stands for the host, %p for pid,
// %r for the rank in a distributed job, and %% for a percent sign.
func Create(pattern string, pid int, limit Limit, warn func(string)) (*Writer, error) {
	host, _ := os.Hostname()
	place, _ := job.OwnPlace()
	path := ExpandHome(strings.NewReplacer("%%", "%", "%h", host, "%p", strconv.Itoa(pid), "%r", strconv.Itoa(place.Rank)).Replace(pattern))
	w, err := newWriter(path, limit, warn)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil, fmt.Errorf("%q exists, and a recording never overwrites; choose another name, or put %%p in it", path)
	case errors.As(err, new(*fs.PathError)):
		return nil, fmt.Errorf("cannot keep a recording: %w; name a file in a folder that you can write to", err)
	case err != nil:
		return nil, err
	}
	return w, nil
}

// ExpandHome replaces a leading ~/ with the home folder, since a shell does not expand the tilde in --output=~/x.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
