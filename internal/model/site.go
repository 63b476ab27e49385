package model

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A Site is the frame that stands for a whole stack. It is comparable. The zero value is no site.
type Site struct{ event.Frame }

// SiteOf returns a stack's innermost frame of the user's own code or, if it has none, the frame that called
// CUDA, or else its innermost frame. The stack may be nil.
func SiteOf(stack *event.Stack) Site {
	own := stack.Site()
	switch {
	case own != nil:
		return Site{*own}
	case stack != nil && len(stack.Frames) > 0:
		return Site{stack.Frames[max(slices.IndexFunc(stack.Frames, isOutsideCUDA), 0)]}
	}
	return Site{}
}

// isOutsideCUDA is false for the driver and the runtime, with which every native stack begins. nvcc links the runtime
// into the program, and adds a stub for each kernel, so those go by their functions' names.
func isOutsideCUDA(f event.Frame) bool {
	if f.Line != 0 {
		return true
	}
	file, function := path.Base(f.File), strings.TrimLeft(f.Function, "_")
	rest, isCUDA := strings.CutPrefix(function, "cuda")
	isCUDA = isCUDA && (rest != "" && rest[0] >= 'A' && rest[0] <= 'Z' || strings.HasPrefix(rest, "rt"))
	return !isCUDA && !strings.HasPrefix(file, "libcuda.so") && !strings.HasPrefix(file, "libcudart") &&
		!strings.HasPrefix(function, "libcudart_static_") && !strings.HasPrefix(function, "device_stub_")
}

// Known reports whether s is a site.
func (s Site) Known() bool { return s != Site{} }

// String returns s as FILE:LINE, or only the file if the line is unknown.
func (s Site) String() string {
	if s.Line == 0 {
		return s.File
	}
	return s.File + ":" + strconv.FormatUint(uint64(s.Line), 10)
}

// LineKey returns what all the sites on s's line have in common. It leaves out the function, because a line may
// hold a lambda or a comprehension too. Without a line's number, the function stands for the line.
func (s Site) LineKey() Site {
	if s.Line != 0 {
		s.Function = ""
	}
	return s
}

// SameCode reports whether two stacks have the same frames. Either may be nil.
func SameCode(a, b *event.Stack) bool {
	return a == b || a != nil && b != nil && slices.Equal(a.Frames, b.Frames)
}
