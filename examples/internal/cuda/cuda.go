// Package cuda is just enough of CUDA for the examples. It uses the driver API and PTX, so it
// needs no toolkit. Its functions must be called on a locked thread, as inside nvtx.Do.
package cuda

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "driver.h"
*/
import "C"

import (
	_ "embed"
	"errors"
	"fmt"
	"unsafe"
)

//go:embed vector_add.ptx
var ptx string

// A Device adds vectors.
type Device interface {
	// Upload copies a vector that is not empty to the device.
	Upload(values []float32) (Vector, error)
	// Add starts adding b to a.
	Add(a, b Vector) error
	// Download waits for v, returns its values and frees it.
	Download(v Vector) ([]float32, error)
	Free(v Vector)
}

// A Vector is in a device's memory.
type Vector struct {
	address C.uint64_t
	values  []float32 // on the CPU
	length  int
}

// Open returns the first GPU. If there is none it returns the CPU, and an error that says why.
func Open() (Device, error) {
	source, kernel := C.CString(ptx), C.CString("vector_add")
	defer C.free(unsafe.Pointer(source))
	defer C.free(unsafe.Pointer(kernel))
	switch result := C.example_open(source, kernel); result {
	case 0:
		return gpu{}, nil
	case -1:
		return cpu{}, errors.New("there is no NVIDIA driver")
	default:
		return cpu{}, check(result)
	}
}

func check(results ...C.int) error {
	for _, result := range results {
		if result != 0 {
			return fmt.Errorf("CUDA error %d", result)
		}
	}
	return nil
}

type gpu struct{}

func (v Vector) bytes() C.size_t { return C.size_t(v.length * 4) }

func (gpu) Upload(values []float32) (Vector, error) {
	v := Vector{length: len(values)}
	var address C.uint64_t
	if err := check(C.example_enter(), C.example_alloc(&address, v.bytes())); err != nil {
		return v, err
	}
	v.address = address
	return v, check(C.example_upload(address, unsafe.Pointer(&values[0]), v.bytes()))
}

func (gpu) Add(a, b Vector) error {
	return check(C.example_enter(), C.example_add(a.address, b.address, a.address, C.uint32_t(a.length)))
}

func (g gpu) Download(v Vector) ([]float32, error) {
	defer g.Free(v)
	values := make([]float32, v.length)
	return values, check(C.example_enter(), C.example_download(unsafe.Pointer(&values[0]), v.address, v.bytes()))
}

func (gpu) Free(v Vector) { _ = check(C.example_enter(), C.example_free(v.address)) }
