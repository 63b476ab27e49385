//go:build !prebuilt

package core

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// The go command cannot build a C library, so this build carries the sources instead.
//
//go:embed *.c *.h library.flags
var libraryFiles embed.FS

var firstError = lazy.Regexp(`(?i).*(error|cannot).*`)

// buildLibrary compiles the copy of libraryFiles in folder.
func buildLibrary(folder string) error {
	sources, err := fs.Glob(libraryFiles, "*.c")
	if err != nil {
		return err
	}
	cc := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	cmd := exec.Command(cc[0], slices.Concat(cc[1:], []string{"@library.flags", "-o", libraryName}, sources, []string{"-ldl"})...)
	cmd.Dir = folder
	if output, err := cmd.CombinedOutput(); err != nil {
		if complaint := firstError().Find(output); complaint != nil {
			err = fmt.Errorf("%w (%.300s)", err, complaint)
		}
		return fmt.Errorf("%s: %w; install a C compiler or set CC, or use a gpuspan from `make build` or `make dist`, which needs none", cc[0], err)
	}
	return nil
}
