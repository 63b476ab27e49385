package symbols

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// generatedName matches the names that Python and well-known libraries give to code that they make.
var generatedName = lazy.Regexp(`^<(frozen |eval_with_key|attrs |decorator-gen|makefun|__array_function__|@beartype|shim>|dynamo|torch_dynamo)`)

// PythonFile returns the path to show for a code object's file name, and reports whether that file is
// the user's own. folder is the process's working folder when the code was first seen, or is empty.
// It may look at the file system.
//
// A name such as <string> does not say whose code it is, so [SettlePython] decides that.
func PythonFile(name, folder string) (path string, own bool) {
	if strings.HasPrefix(name, "<") {
		return name, naming.IsOwnPython(name)
	}
	path = cleanPythonPath(name)
	// The process may have changed its folder since, and a name need not be a file's at all.
	if !filepath.IsAbs(name) && folder != "" {
		info, err := os.Stat(folder + "/" + name)
		if err == nil && info.Mode().IsRegular() {
			path = cleanPythonPath(folder + "/" + name)
		}
	}
	return path, naming.IsOwnPython(path) && !isPythonLauncher(path)
}

// cleanPythonPath shortens an absolute path, unless a symbolic link would make it lead elsewhere.
func cleanPythonPath(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	clean := filepath.Clean(path)
	if !strings.Contains(path, "/../") {
		return clean
	}
	before, _ := os.Stat(path)
	after, _ := os.Stat(clean)
	if os.SameFile(before, after) {
		return clean
	}
	return path
}

// isPythonLauncher reports whether path is a command that a package has installed, such as torchrun.
func isPythonLauncher(path string) bool {
	folder := filepath.Dir(path)
	if !filepath.IsAbs(path) || filepath.Base(folder) != "bin" || filepath.Ext(path) == ".py" {
		return false
	}
	libraries, _ := os.ReadDir(filepath.Join(folder, "../lib"))
	return slices.ContainsFunc(libraries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), "python3") })
}

// SettlePython decides whose code the frames without a file are, such as those of exec and of
// python -c. Such code belongs to whoever called it. frames begin with the innermost.
func SettlePython(frames []event.Frame) {
	const unnamed = "<string>"
	// In a program given with -c, libraries call back into the user's unnamed code.
	fromCommand := false
	for i, f := range slices.Backward(frames) {
		if f.Own || !strings.HasPrefix(f.File, "<") || generatedName().MatchString(f.File) {
			continue
		}
		switch {
		case i == len(frames)-1:
			// multiprocessing starts its workers with -c.
			frames[i].Own = i == 0 || !strings.Contains(frames[i-1].File, "/multiprocessing/")
			fromCommand = frames[i].Own && f.File == unnamed
		case strings.HasPrefix(f.Function, "__create_fn__"): // a method of a dataclass
		case f.File == unnamed && fromCommand:
			frames[i].Own = f.Function != "<module>" || frames[i+1].Own
		case f.File == unnamed && strings.HasPrefix(f.Function, "__"): // the same before 3.11, or a method of a named tuple
		default:
			frames[i].Own = frames[i+1].Own
		}
	}
}
