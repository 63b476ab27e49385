// Package nvtxclient connects package nvtx to an NVTX tool: the one in NVTX_INJECTION64_PATH, or
// the capture core of an agent in this process. Once attached, the tool never changes.
package nvtxclient

import (
	"os"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Tool says who is attached. The values are those of client.h.
type Tool uint32

// The tools.
const (
	None Tool = iota
	Other
	Gpuspan
)

// Call is a way to begin a range or mark. The values are those of client.h.
type Call uint32

// The calls. Enter is a Push that only [Leave] pops.
const (
	Mark Call = iota
	Start
	Push
	Enter
)

// Subject is what [Name] names. The values are those of client.h.
type Subject uint32

// The subjects.
const (
	Domain Subject = iota
	String
	Category
	Thread
	Device
	Stream
)

// Event has the layout of struct gs_client_event.
type Event struct {
	Domain, String                          uintptr
	Payload                                 uint64
	PayloadType, Category, ColorType, Color uint32
}

// IDs has the layout of struct gs_client_ids.
type IDs struct {
	Trace        [16]byte
	Span, Parent [8]byte
	Sampled      uint32
}

var (
	path = os.Getenv("NVTX_INJECTION64_PATH")

	listening atomic.Bool
	tool      atomic.Uint32
	attaching sync.Mutex
)

func init() { listening.Store(supported && path != "") }

// Listening reports whether a tool may want events. It is the whole cost of one when none does.
func Listening() bool { return listening.Load() }

// Attached returns the tool, which it loads on first use, as NVTX does.
func Attached() Tool {
	if t := Tool(tool.Load()); t != None {
		return t
	}
	return loadOnce()
}

func loadOnce() Tool {
	if !Listening() {
		return None
	}
	attaching.Lock()
	defer attaching.Unlock()
	if tool.Load() == uint32(None) && Listening() {
		tool.Store(uint32(load(path)))
		listening.Store(tool.Load() != uint32(None))
	}
	return Tool(tool.Load())
}

// Resume sends events to the core with this entry point, unless a tool is attached already.
func Resume(initialize unsafe.Pointer) {
	attaching.Lock()
	defer attaching.Unlock()
	if tool.Load() == uint32(None) {
		tool.Store(uint32(attach(initialize)))
	}
	listening.Store(tool.Load() != uint32(None))
}

// Flush has gpuspan, if that is the tool, collect the records of finished GPU work.
func Flush() {
	if Attached() == Gpuspan {
		flush()
	}
}

// Pause undoes Resume. The core stays attached, and discards what it is still sent.
func Pause() { listening.Store(false) }
