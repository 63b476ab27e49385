package display

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
)

// maxPath is the most characters of a path that are shown.
const maxPath = 70

// Paths shortens the paths of source files, such that no two of those that were added look the same.
// The zero value is empty.
type Paths struct {
	known   map[string]bool
	endings map[string]int // how many paths have each ending of whole names
}

// Add notes a path that may be shown.
func (p *Paths) Add(file string) {
	if p.known == nil {
		p.known, p.endings = map[string]bool{}, map[string]int{}
	}
	if p.known[file] {
		return
	}
	p.known[file] = true
	for rest, more := file, true; more; _, rest, more = strings.Cut(rest, "/") {
		p.endings[rest]++
	}
}

// Short returns the shortest ending of file that no other path has. A file of an installed Python package keeps
// its path within the package, and a name that says nothing, such as __init__.py, keeps its folder.
func (p *Paths) Short(file string) string {
	p.Add(file)
	least := path.Base(file)
	for _, folder := range []string{"/site-packages/", "/dist-packages/"} {
		if _, within, ok := strings.Cut(file, folder); ok {
			least = within
		}
	}
	short := file
	for rest, more := file, true; more && p.endings[rest] == 1 && len(rest) >= len(least); _, rest, more = strings.Cut(rest, "/") {
		if rest != "__init__.py" && rest != "__main__.py" && rest != "mod.rs" {
			short = rest
		}
	}
	return short
}

// Place words a frame's file and line printably, as in "train.py:88". If after is true, it words somewhere after them.
func (p *Paths) Place(f event.Frame, after bool) string {
	text := Printable(cmp.Or(p.Short(f.File), "(unknown file)"))
	runes := []rune(text)
	if len(runes) > maxPath {
		text = "..." + string(runes[len(runes)-maxPath+3:])
	}
	if f.Line != 0 {
		text += ":" + strconv.FormatUint(uint64(f.Line), 10)
	}
	if after {
		text = "after " + text
	}
	return text + InLibrary(f)
}

// InLibrary returns what follows a frame's place if the code is not known to be the user's own.
func InLibrary(f event.Frame) string {
	switch {
	case f.Own:
		return ""
	case f.Line == 0 && !strings.Contains(path.Base(f.File), ".so"):
		return " (no debug info)" // an executable, which may be the user's
	}
	return " (library)"
}

// InFunction returns what follows a frame's [Paths.Place] to name its function, as in " in train".
// A function without a symbol has its binary's name, which is not repeated.
func InFunction(f event.Frame) string {
	if f.Function == "" || f.Function == "<module>" || f.Function == path.Base(f.File) {
		return ""
	}
	return " in " + Function(f.Function)
}

// goFolders matches the folders of the import path that begins a Go function's name, and no C++ operator/.
var goFolders = lazy.Regexp(`^([\w.~%-]+/)+([\w~%-]+\.)`)

// Function is like [Label] for a function's name. Of a Go package's path, it keeps only the last part.
func Function(name string) string { return Label(goFolders().ReplaceAllString(name, "$2")) }
