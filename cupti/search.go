package cupti

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// searchFolders lists where CUPTI may be installed, best first. The core tries them after the
// places that the process's own libraries suggest, which only it can see.
func searchFolders(getenv func(string) string) []string {
	folders := filepath.SplitList(getenv("LD_LIBRARY_PATH"))
	prefixes := []string{getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"), getenv("CUDA_HOME"), getenv("CUDA_PATH")}
	for _, program := range []string{"nvcc", "python3"} {
		if path, err := exec.LookPath(program); err == nil {
			prefixes = append(prefixes, filepath.Dir(filepath.Dir(path)))
		}
	}
	prefixes = append(prefixes, "/usr/local/cuda", "/opt/cuda")
	toolkits := children("/usr/local", "cuda-")
	slices.Reverse(toolkits)
	prefixes = append(prefixes, toolkits...)
	if home := getenv("HOME"); home != "" {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	for _, prefix := range prefixes {
		if prefix != "" {
			folders = append(folders, libraryFolders(prefix)...)
		}
	}

	var found []string
	for _, folder := range folders {
		holdsCUPTI := exists(filepath.Join(folder, "libcupti.so.13")) || exists(filepath.Join(folder, "libcupti.so.12"))
		if holdsCUPTI && filepath.IsAbs(folder) && !strings.Contains(folder, "\n") && !slices.Contains(found, folder) {
			found = append(found, folder)
		}
	}
	return found
}

// libraryFolders lists where pip, conda and the toolkit put CUPTI below an installation's prefix.
func libraryFolders(prefix string) []string {
	var folders []string
	for _, python := range children(filepath.Join(prefix, "lib"), "python3") {
		for _, wheel := range []string{"cu13", "cuda_cupti"} {
			folders = append(folders, filepath.Join(python, "site-packages/nvidia", wheel, "lib"))
		}
	}
	for _, below := range []string{"lib", "lib64", "extras/CUPTI/lib64"} {
		folders = append(folders, filepath.Join(prefix, below))
	}
	return folders
}

// children is a glob that is safe from special characters in folder.
func children(folder, prefix string) (paths []string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, e.Name()))
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
