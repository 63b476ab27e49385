// Package find finds the copies of CUPTI on a machine.
package find

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Folder holds a libcupti.
type Folder struct {
	Path string
	Why  string // the reason for looking there, such as "LD_LIBRARY_PATH"
}

// Search lists the folders in which CUPTI is installed, best first. The capture library tries them after the folders
// that the traced process's own libraries suggest, which only the capture library can see.
func Search(getenv func(string) string) (found []Folder) {
	try := func(why string, folders ...string) {
		for _, folder := range folders {
			known := slices.ContainsFunc(found, func(f Folder) bool { return f.Path == folder })
			if !known && filepath.IsAbs(folder) && !strings.Contains(folder, "\n") && libraryIn(folder, versioned) != "" {
				found = append(found, Folder{folder, why})
			}
		}
	}
	try("LD_LIBRARY_PATH", filepath.SplitList(getenv("LD_LIBRARY_PATH"))...)
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"} {
		try(variable, below(getenv(variable))...)
	}
	for _, program := range []string{"nvcc", "python3"} {
		if path, err := exec.LookPath(program); err == nil {
			try("the installation of "+program, below(filepath.Dir(filepath.Dir(path)))...)
		}
	}
	toolkits := children("/usr/local", "cuda-")
	slices.Reverse(toolkits)
	for _, prefix := range append([]string{"/usr/local/cuda", "/opt/cuda"}, toolkits...) {
		try("a usual place for the CUDA toolkit", below(prefix)...)
	}
	home := getenv("HOME")
	if home != "" {
		try("~/.local", below(filepath.Join(home, ".local"))...)
	}
	return found
}

// List returns what [Search] finds, a folder on each line.
func List(getenv func(string) string) string {
	var paths []string
	for _, f := range Search(getenv) {
		paths = append(paths, f.Path)
	}
	return strings.Join(paths, "\n")
}

// Resolve returns the absolute path of a file, or of the libcupti in a folder or toolkit.
func Resolve(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("cannot use that CUPTI: %w; name a libcupti.so or its folder", err)
	}
	if !info.IsDir() {
		return filepath.Abs(path)
	}
	for _, folder := range append([]string{path}, below(path)...) {
		file := libraryIn(folder, append(versioned, "libcupti.so"))
		if file != "" {
			return filepath.Abs(file)
		}
	}
	return "", fmt.Errorf("there is no libcupti.so in %q; name the file itself", path)
}

var versioned = []string{"libcupti.so.13", "libcupti.so.12"}

func libraryIn(folder string, names []string) string {
	for _, name := range names {
		file := filepath.Join(folder, name)
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

// below lists where pip, conda and the toolkit put CUPTI below an installation's prefix.
func below(prefix string) (folders []string) {
	if prefix == "" {
		return nil
	}
	for _, python := range children(filepath.Join(prefix, "lib"), "python3") {
		for _, wheel := range []string{"cu13", "cuda_cupti"} {
			folders = append(folders, filepath.Join(python, "site-packages/nvidia", wheel, "lib"))
		}
	}
	for _, folder := range []string{"lib", "lib64", "extras/CUPTI/lib64"} {
		folders = append(folders, filepath.Join(prefix, folder))
	}
	return folders
}

// children returns the entries of folder whose names begin with prefix. Unlike a glob, it works if the
// folder's own name has special characters.
func children(folder, prefix string) (paths []string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, e.Name()))
		}
	}
	return paths
}
