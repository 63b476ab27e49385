package core

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// keepLibrary returns the path from which programs are to load the installed library. A cache may
// be cleared at any time, and NVTX and the driver pass over a missing library without a word. So
// this is a copy in the state folder, or else, if none can be made, the installed library itself.
func keepLibrary(installed string) string {
	home, err := stateHome()
	if err != nil {
		return installed
	}
	// Root's descendants may become other users, who must load the library to be reported as untraced.
	root := os.Geteuid() == 0
	homeMode, folderMode, fileMode := os.FileMode(0o700), os.FileMode(0o700), os.FileMode(0o500)
	if root {
		homeMode = 0o711
	}
	folder := filepath.Join(home, "gpuspan-library")
	if os.MkdirAll(home, homeMode) != nil || makePrivate(folder) != nil {
		return installed
	}
	if root && everyoneReaches(home) {
		folderMode, fileMode = 0o711, 0o555
	}
	path := filepath.Join(folder, filepath.Base(installed))
	if _, err := os.Stat(path); err != nil && copyWhole(installed, path) != nil {
		return installed
	}
	if errors.Join(os.Chmod(folder, folderMode), os.Chmod(path, fileMode), unix.Access(path, unix.X_OK)) != nil {
		return installed
	}
	return path
}

func stateHome() (string, error) {
	switch chosen := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(chosen):
		return chosen, nil
	case os.Geteuid() == 0: // other users cannot enter root's home
		return "/var/lib", nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(home, ".local", "state"))
}

func everyoneReaches(folder string) bool {
	info, err := os.Stat(folder)
	parent := filepath.Dir(folder)
	return err == nil && info.Mode()&0o001 != 0 && (parent == folder || everyoneReaches(parent))
}

// copyWhole makes the copy appear whole or not at all, since other runs may be loading it.
func copyWhole(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(to), "copy-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), to)
}
