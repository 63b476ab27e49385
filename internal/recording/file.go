package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Create makes a new file that only its owner can read. In pattern, %h stands for the host,
// %p for pid, %r for the rank in a distributed job, and %% for a percent sign.
func Create(pattern string, pid int) (*os.File, error) {
	host, _ := os.Hostname()
	rank := cmp.Or(os.Getenv("RANK"), os.Getenv("OMPI_COMM_WORLD_RANK"), os.Getenv("PMI_RANK"), os.Getenv("SLURM_PROCID"), "0")
	path := strings.NewReplacer("%%", "%", "%h", host, "%p", strconv.Itoa(pid), "%r", rank).Replace(pattern)
	// A shell leaves the tilde in --output=~/x alone.
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			path = filepath.Join(home, rest)
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil, fmt.Errorf("%q exists, and a recording never overwrites; choose another name, or put %%p in it", path)
	case err != nil:
		return nil, fmt.Errorf("cannot keep a recording: %w; name a file in a folder that you can write to", err)
	}
	return f, nil
}
