//go:build linux && cgo

package nvtxclient

/*
#cgo CFLAGS: -std=gnu11 -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl -pthread
#cgo noescape gs_client_begin
#cgo nocallback gs_client_begin
#include <stdlib.h>
#include "client.h"
*/
import "C"

import "unsafe"

const supported = true

// These compile only if the layouts are of one size.
var (
	_ [unsafe.Sizeof(Event{})]byte = [C.sizeof_struct_gs_client_event]byte{}
	_ [unsafe.Sizeof(IDs{})]byte   = [C.sizeof_struct_gs_client_ids]byte{}
)

// The functions here are those of client.h. All but CallDriver need a tool to be attached.

func load(path string) Tool {
	s := C.CString(path)
	defer C.free(unsafe.Pointer(s))
	return Tool(C.gs_client_load(s))
}

func attach(initialize unsafe.Pointer) Tool { return Tool(C.gs_client_attach(initialize)) }

func chars(s string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(s))) }

// Begin makes a mark or opens a range. ids may be nil.
func Begin(call Call, e *Event, text string, ids *IDs, state string) uint64 {
	return uint64(C.gs_client_begin(uint32(call), (*C.struct_gs_client_event)(unsafe.Pointer(e)), chars(text), C.size_t(len(text)),
		(*C.struct_gs_client_ids)(unsafe.Pointer(ids)), chars(state), C.size_t(len(state))))
}

// End ends a started range.
func End(domain uintptr, id uint64) { C.gs_client_end(C.uintptr_t(domain), C.uint64_t(id)) }

// Pop reports whether there was a pushed range to pop.
func Pop(domain uintptr) bool { return C.gs_client_pop(C.uintptr_t(domain)) != 0 }

// Leave pops an entered range and all that was pushed since, and returns their number.
func Leave() int { return int(C.gs_client_leave()) }

// Name names something, and returns the handle of a domain or string.
func Name(subject Subject, domain, id uintptr, name string) uintptr {
	s := C.CString(name)
	defer C.free(unsafe.Pointer(s))
	return uintptr(C.gs_client_name(uint32(subject), C.uintptr_t(domain), C.uintptr_t(id), s))
}

func flush() { C.gs_client_flush() }

// CallDriver returns the CUresult of a driver function without parameters.
func CallDriver(function string) int {
	s := C.CString(function)
	defer C.free(unsafe.Pointer(s))
	return int(C.gs_client_call_driver(s))
}
