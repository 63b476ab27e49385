// Package core is the small C library that runs inside a traced process, where it stamps NVTX calls
// and CUPTI's records and copies them to shared memory. Package shm reads that memory.
//
// The same C is used in two ways. [Install] makes a shared library of it, for other programs to load.
// It is also linked into this program through cgo, so that a Go program can trace itself.
package core

/*
#cgo CFLAGS: -std=gnu11 -Wall -Wextra -Wno-unused-parameter -fvisibility=hidden
#cgo LDFLAGS: -ldl -pthread -Wl,-E
#include "clock.h"
#include "self.h"
#include <stdlib.h>
*/
import "C"

import (
	"unsafe"

	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

// EnvClock is the variable that gives traced processes the agent's [ClockOffset].
const EnvClock = C.GS_ENV_CLOCK

// ClockOffset returns the offset of this process's time namespace, in nanoseconds.
func ClockOffset() int64 {
	var offset C.int64_t
	C.gs_read_clock_offset(&offset)
	return int64(offset)
}

// ReadClocks returns the present. The stamp is from the TSC if tsc is set, and else equals the time.
func ReadClocks(tsc bool) shm.Instant {
	now := C.gs_read_clocks()
	if tsc {
		return shm.Instant{Stamp: uint64(now.tsc), Time: int64(now.monotonic)}
	}
	return shm.Instant{Stamp: uint64(now.monotonic), Time: int64(now.monotonic)}
}

// CreateOwnSegment makes the memory in which this process traces itself, which starts paused.
// It lasts as long as the process. Once a call has succeeded, there must be no other.
func CreateOwnSegment(chunks int) (*shm.Segment, error) {
	header, err := C.gs_self_create(C.uint32_t(chunks))
	if header == nil {
		return nil, err
	}
	return shm.NewSegment(unsafe.Slice((*byte)(unsafe.Pointer(header)), shm.ChunksOffset+chunks*shm.ChunkSize)), nil
}

// ResumeRanges starts capturing this process's NVTX calls alone. It alternates with [Pause].
func ResumeRanges(options int) { C.gs_self_resume(nil, nil, C.uint32_t(options)) }

// Resume starts capturing this process's NVTX calls and GPU work. It alternates with [Pause].
// It loads the given CUPTI or, if that is empty, looks for one in folders, which has one on each line.
func Resume(cupti, folders string, options int) {
	cLibrary, cFolders := C.CString(cupti), C.CString(folders)
	defer C.free(unsafe.Pointer(cLibrary))
	defer C.free(unsafe.Pointer(cFolders))
	C.gs_self_resume(cLibrary, cFolders, C.uint32_t(options))
}

// Pause stops capturing this process, after writing the records that CUPTI has ready.
func Pause() { C.gs_self_pause() }

// OwnVariables returns the launchers' variables that this process has, each as NAME=value.
func OwnVariables() []string {
	var hello shm.RawHello
	C.gs_self_variables((*C.struct_gs_hello)(unsafe.Pointer(&hello)))
	return hello.Environ()
}

// NVTX returns the entry point by which an NVTX client in this process attaches to the core.
func NVTX() unsafe.Pointer { return C.gs_self_nvtx() }
