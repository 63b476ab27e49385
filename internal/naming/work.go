package naming

import "github.com/gpuspan/gpuspan/cupti/event"

// copyKinds is indexed by CUpti_ActivityMemcpyKind. A stands for a CUDA array, and P for a peer device.
var copyKinds = [...]string{"unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"}

// decompression is the copy kind that the core assigns to the driver's decompression. CUPTI reports
// that in a record of its own, so it has no kind for it.
const decompression = 255

// CopyKind returns a copy's direction, such as HtoD.
func CopyKind(c event.Copy) string {
	if c.Kind == decompression {
		return "DtoD"
	}
	if int(c.Kind) >= len(copyKinds) {
		return copyKinds[0]
	}
	return copyKinds[c.Kind]
}

// GraphLaunch is the name of a run of a CUDA graph.
const GraphLaunch = "graph launch"

// Work returns the name of any GPU work but a kernel.
func Work(op event.Op, c event.Copy) string {
	switch op {
	case event.OpMemset:
		return "memset"
	case event.OpGraph:
		return GraphLaunch
	}
	if c.Kind == decompression {
		return "decompress"
	}
	return copyNames[CopyKind(c)]
}

// Migration returns the name of a move of managed memory.
func Migration(c event.Copy) string { return migrationNames[CopyKind(c)] }

// MigrationCause returns why managed memory moved, or "" for an ordinary copy.
func MigrationCause(m event.Migration) string {
	switch m {
	case 0:
		return ""
	case event.MigratedOnRequest:
		return "prefetch"
	case event.MigratedOnFault:
		return "fault"
	}
	return "driver"
}

var copyNames, migrationNames = namesByKind("memcpy "), namesByKind("migration ")

func namesByKind(prefix string) map[string]string {
	names := map[string]string{}
	for _, kind := range copyKinds {
		names[kind] = prefix + kind
	}
	return names
}

// Pageable is host memory that the driver must copy through a buffer of its own.
const Pageable = "pageable"

// HostMemory returns [Pageable] or "pinned", or "" for a copy that touches no host memory.
func HostMemory(c event.Copy) string {
	const pageable, pinned = 1, 2 // CUpti_ActivityMemoryKind
	switch {
	case c.Source == pageable || c.Destination == pageable:
		return Pageable
	case c.Source == pinned || c.Destination == pinned:
		return "pinned"
	}
	return ""
}
