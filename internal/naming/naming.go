// Package naming decides what ranges and GPU work are called, in spans and in the summary.
package naming

import (
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpuspan/gpuspan/cupti"
)

const unnamed = "(unnamed)"

// Range returns the name of a range or mark.
func Range(message string) string { return cmp.Or(message, unnamed) }

// Kernel returns a kernel's bare name, and its full one cut at 16 KiB.
func Kernel(mangled string) (short, full string) {
	limit := demangle.MaxLength(14)
	full, err := demangle.ToString(mangled, limit)
	if err != nil { // extern "C", PTX or Triton
		mangled = cmp.Or(mangled, unnamed)
		return mangled, mangled
	}
	short = demangle.Filter(mangled, demangle.NoParams, demangle.NoTemplateParams, limit)
	if i := strings.LastIndex(short, "::"); i >= 0 {
		short = short[i+len("::"):]
	}
	return cmp.Or(short, unnamed), full
}

// By CUpti_ActivityMemcpyKind. A is a CUDA array, P a peer device.
var copyKinds = [...]string{"unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"}

// CopyKind returns a copy's direction, such as HtoD.
func CopyKind(c cupti.Copy) string {
	if int(c.Kind) >= len(copyKinds) {
		return copyKinds[0]
	}
	return copyKinds[c.Kind]
}

// Transfer returns the name of a copy or memset.
func Transfer(op cupti.Op, c cupti.Copy) string {
	if op == cupti.OpMemset {
		return "memset"
	}
	return "memcpy " + CopyKind(c)
}

// HostMemory returns "pageable" or "pinned", or "" for a copy that touches no host memory.
func HostMemory(c cupti.Copy) string {
	const pageable, pinned = 1, 2 // CUpti_ActivityMemoryKind
	switch {
	case c.Source == pageable || c.Destination == pageable:
		return "pageable"
	case c.Source == pinned || c.Destination == pinned:
		return "pinned"
	}
	return ""
}
