package symbols

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
)

const sizeOfFrames = 48 // each, without their strings

// A frame is an event's frame, with what it takes to judge its neighbours.
type frame struct {
	event.Frame
	symbol    string // the mangled name, if the function has one
	isGpuspan bool
}

// frames names the C, C++ or Rust at an address, from the innermost inlined call.
func (o *object) frames(address uint64) (frames []frame) {
	symbol, path := o.functions.symbol(address), printable(o.id.Path)
	var sources []sourceFrame
	if o.lines != nil {
		attempt(func() { sources = o.lines.frames(address) })
	}
	if sources == nil {
		sources = []sourceFrame{{}}
	}
	outermost := &sources[len(sources)-1]
	outermost.symbol = cmp.Or(outermost.symbol, symbol)

	for _, s := range sources {
		f := frame{Frame: event.Frame{Function: functionName(s.symbol, s.name), File: path}, symbol: printable(cmp.Or(s.symbol, s.name))}
		switch {
		case s.file != "":
			f.File, f.Line = printable(filepath.Clean(s.file)), uint32(max(s.line, 0))
			f.Own = isOwnSource(f.File)
		case !o.isLibrary && !o.isGoProgram():
			// A function without a name could be the static cudart's.
			f.Own = f.Function != "" && !libraryFunction().MatchString(f.Function)
		}
		f.Own = f.Own && !isLaunchStub(f.symbol)
		if f.Function == "" && o.isLibrary {
			f.Function = filepath.Base(path)
		} else if f.Function == "" {
			f.Function = fmt.Sprintf("%s+%#x", filepath.Base(path), address)
		}
		frames = append(frames, f)
	}
	return frames
}

// decoration matches what only a compiler or a linker needs of a name: ABI tags, the suffixes of clones,
// and the brackets that are left of Rust's generic arguments.
var decoration = lazy.Regexp(`(::)?<>|\[abi:[^\]]*\]|(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq)(\.\d+)?)+$`)

// functionName returns a function's qualified name, without its parameters and template arguments.
func functionName(symbol, plain string) string {
	if symbol == "" {
		name, _, _ := strings.Cut(plain, "<")
		if name == "" || strings.HasPrefix(name, "operator") {
			name = plain
		}
		return printable(name)
	}
	name := decoration().ReplaceAllString(symbol, "")
	attempt(func() {
		name = demangle.Filter(name, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams, demangle.MaxLength(12))
	})
	return printable(decoration().ReplaceAllString(name, ""))
}

// assemble makes the stack of the functions that a walk has passed.
func assemble(path []*place, truncated bool) Unwound {
	u := Unwound{OnlyLibraries: true}
	var frames []frame
	for _, p := range withoutGpuspan(path) {
		u.OnlyLibraries = u.OnlyLibraries && p.inLibrary
		for _, f := range p.frames {
			// A library's nameless functions are all alike, so a run of them becomes one frame.
			repeats := p.inLibrary && len(frames) > 0 && frames[len(frames)-1] == f && f.symbol == ""
			if !repeats && !f.isGpuspan {
				frames = append(frames, f)
			}
		}
	}
	if frames == nil {
		return u
	}
	disownCUDA(frames)
	u.Stack = &event.Stack{Frames: make([]event.Frame, len(frames)), Truncated: truncated}
	for i, f := range frames {
		u.Stack.Frames[i] = f.Frame
	}
	return u
}

// withoutGpuspan leaves out the capture library, which is where each stack starts, CUPTI, and the C of package nvtx.
func withoutGpuspan(path []*place) (kept []*place) {
	leading := true
	for _, p := range path {
		inCore := p.file == path[0].file && !p.isGo
		leading = leading && inCore
		// A Go program that traces itself has the capture library in one file with its own C.
		if !leading && (!inCore || p.inGo) && !cuptiPath().MatchString(p.file.Path) {
			kept = append(kept, p)
		}
	}
	caller := slices.IndexFunc(kept, func(p *place) bool { return p.isGo && !strings.HasPrefix(p.frames[0].Function, "runtime.") })
	if caller >= 0 && kept[caller].frames[0].isGpuspan {
		return kept[caller:]
	}
	return kept
}

// disownCUDA finds CUDA's frames that look like the user's when they are seen alone.
func disownCUDA(frames []frame) {
	for i := range frames {
		f := &frames[i]
		// nvcc makes a host function of each kernel, with the kernel's name and line. It only calls the stub.
		if i > 0 && isStubOf(frames[i-1].Function, f.Function) {
			f.Own = false
		}
		if f.Line == 0 && libraryEntry().MatchString(f.symbol) {
			for j := i; j >= 0 && frames[j].Line == 0; j-- {
				frames[j].Own = false
			}
		}
	}
}

// isStubOf reports whether a launch stub is that of the kernel with this name. The stub's name holds the kernel's, perhaps mangled.
func isStubOf(stub, kernel string) bool {
	_, rest, found := strings.Cut(stub, "__device_stub_")
	if !found {
		return false
	}
	name := kernel[strings.LastIndex(kernel, ":")+1:]
	return rest == name || rest == "_"+name || strings.Contains(rest, fmt.Sprint(len(name), name))
}
