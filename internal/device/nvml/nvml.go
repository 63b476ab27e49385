// Package nvml reads a GPU's gauges.
//
// NVIDIA's Go binding leaves its symbols for the loader to resolve lazily, so a program that
// imports it does not start under LD_BIND_NOW, or when linked with -z now.
package nvml

/*
#cgo CFLAGS: -std=gnu11 -fvisibility=hidden
#cgo LDFLAGS: -ldl
#include "nvml.h"
#include <stdlib.h>
*/
import "C"

import "unsafe"

// A Library is an open NVML.
type Library struct{ api *C.struct_gs_nvml }

// A Reading holds a GPU's gauges. A value that the GPU does not report is -1.
type Reading struct {
	Utilization             float64 // from 0 to 1, over the driver's latest period
	MemoryUsed, MemoryTotal int64   // in bytes; memory that the driver reserves does not count as used
	Watts, Celsius          float64
}

// Open loads and starts NVML, which may take a second. It returns nil if there is no driver.
func Open() *Library { return open("libnvidia-ml.so.1") }

func open(path string) *Library {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	l := &Library{new(C.struct_gs_nvml)}
	if !C.gs_nvml_open(l.api, name) {
		return nil
	}
	return l
}

// Close releases the driver.
func (l *Library) Close() { C.gs_nvml_close(l.api) }

// Read reads the gauges of a GPU. It takes a UUID, since NVML's device numbers ignore CUDA_VISIBLE_DEVICES.
func (l *Library) Read(uuid string) Reading {
	name := C.CString(uuid)
	defer C.free(unsafe.Pointer(name))
	raw, r := C.gs_nvml_read(l.api, name), Reading{-1, -1, -1, -1, -1}
	if raw.has_utilization {
		r.Utilization = float64(raw.utilization.gpu) / 100
	}
	if raw.has_used {
		r.MemoryUsed = int64(raw.used)
	}
	if raw.has_total {
		r.MemoryTotal = int64(raw.total)
	}
	if raw.has_power {
		r.Watts = float64(raw.milliwatts) / 1000
	}
	if raw.has_temperature {
		r.Celsius = float64(raw.celsius)
	}
	return r
}
