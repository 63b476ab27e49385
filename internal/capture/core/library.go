package core

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

var errNoLibrary = errors.New("cannot install the capture library")

// Install returns the path from which other programs are to load the core. It builds and stores
// the library if this is its first use on the machine.
func Install() (string, error) {
	path, err := installLibrary()
	if err != nil {
		return "", err
	}
	return keepLibrary(path), nil
}

// installLibrary returns the path of the capture core as a shared library. The file is named
// for its content, so that different builds of gpuspan can share a folder.
func installLibrary() (string, error) {
	digest := sha256.New()
	err := fs.WalkDir(libraryFiles, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := libraryFiles.ReadFile(name)
		digest.Write(content)
		return err
	})
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("libgpuspan-%s-%x.so", runtime.GOARCH, digest.Sum(nil)[:8])

	var failures []string
	for _, folder := range libraryFolders() {
		path, err := installIn(folder, name)
		if err == nil || errors.Is(err, errNoLibrary) {
			return path, err
		}
		failures = append(failures, err.Error())
	}
	return "", fmt.Errorf("%w: %s; set XDG_CACHE_HOME to a folder of yours in which programs may run", errNoLibrary, strings.Join(failures, "; "))
}

// libraryFolders lists where the library may be kept. The last suits a container with a read-only root.
func libraryFolders() (folders []string) {
	own := fmt.Sprintf("gpuspan-%d", os.Geteuid())
	if cache, err := os.UserCacheDir(); err == nil {
		folders = append(folders, filepath.Join(cache, "gpuspan"))
	}
	folders = append(folders, filepath.Join(os.TempDir(), own))
	if session := os.Getenv("XDG_RUNTIME_DIR"); session != "" {
		folders = append(folders, filepath.Join(session, "gpuspan"))
	}
	if executable, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Join(filepath.Dir(executable), own))
	}
	return folders
}

func installIn(folder, name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(folder, name))
	if err != nil {
		return "", err
	}
	if err := makePrivate(folder); err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		// Other runs may be doing the same, so the file appears whole or not at all.
		work, err := os.MkdirTemp(folder, "build-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(work)
		if err := os.CopyFS(work, libraryFiles); err != nil {
			return "", err
		}
		if err := buildLibrary(work); err != nil {
			return "", fmt.Errorf("%w: %w", errNoLibrary, err)
		}
		built := filepath.Join(work, libraryName)
		if err := errors.Join(os.Chmod(built, 0o500), os.Rename(built, path)); err != nil {
			return "", err
		}
	}
	// NVTX and the driver would fail to load it without a word.
	if err := unix.Access(path, unix.X_OK); err != nil {
		return "", fmt.Errorf("%s may not be run, as on a noexec mount: %w", path, err)
	}
	return path, nil
}

const libraryName = "libgpuspan.so"

// makePrivate creates a folder, or checks that nobody else can have planted code in it.
func makePrivate(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(folder)
		if err != nil {
			return err
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.IsDir() && info.Mode()&0o022 != 0 {
			return fmt.Errorf("others can write to %s", folder)
		}
	}
	return nil
}
