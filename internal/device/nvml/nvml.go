// Package nvml reads a GPU's gauges, and the means of its performance monitoring (GPM).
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

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// minPeriod is the least time between two samples of GPM, in nanoseconds. The driver refreshes them every 100 ms.
const minPeriod = 150e6

// These say why a GPU gives no means.
var (
	ErrUnsupported = errors.New("NVML gives them only on Hopper and later GPUs")
	ErrMIG         = errors.New("the GPU is divided by MIG")
	ErrPermission  = errors.New("the driver denies them to this user; run as root, or give the container CAP_SYS_ADMIN")
)

// A Library is an open NVML. It and its GPUs are for one goroutine at a time.
type Library struct {
	api  *C.struct_gs_nvml
	gpus []*GPU
}

// Open loads and starts NVML, which may take a second. It returns nil if there is no driver.
func Open() *Library { return open("libnvidia-ml.so.1") }

func open(path string) *Library {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	l := &Library{api: new(C.struct_gs_nvml)}
	if !C.gs_nvml_open(l.api, name) {
		return nil
	}
	return l
}

// Close releases the driver, and every GPU that was found.
func (l *Library) Close() {
	for _, g := range l.gpus {
		C.gs_nvml_release(l.api, g.state)
	}
	C.gs_nvml_close(l.api)
}

// A GPU is one that NVML has found.
type GPU struct {
	api     *C.struct_gs_nvml
	state   *C.struct_gs_nvml_gpu
	raw     *C.struct_gs_nvml_reading
	uuid    string
	sampled int64 // when GPM was last sampled
}

// Find returns a GPU, or nil if NVML does not know it. It takes a UUID, since NVML's device numbers ignore CUDA_VISIBLE_DEVICES.
func (l *Library) Find(uuid string) *GPU {
	find := func(g *GPU, uuid string) bool {
		name := C.CString(uuid)
		defer C.free(unsafe.Pointer(name))
		return bool(C.gs_nvml_find(l.api, name, g.state))
	}
	g := &GPU{api: l.api, state: new(C.struct_gs_nvml_gpu), raw: new(C.struct_gs_nvml_reading), uuid: uuid}
	if !find(g, uuid) {
		// CUDA gives the UUID of a MIG instance like that of a whole GPU, and NVML wants another prefix.
		if !find(g, "MIG-"+strings.TrimPrefix(uuid, "GPU-")) {
			return nil
		}
		C.gs_nvml_release(l.api, g.state)
		g.state.mig = true
	}
	l.gpus = append(l.gpus, g)
	return g
}

// WhyNoMeans says why the latest reading has no means. It returns nil if GPM works.
func (g *GPU) WhyNoMeans() error {
	switch {
	case bool(g.state.mig):
		return ErrMIG
	case g.state.gpm_result == 0:
		return nil
	case g.state.gpm_result == C.GS_NVML_NOT_SUPPORTED:
		return ErrUnsupported
	case g.state.gpm_result == C.GS_NVML_NO_PERMISSION:
		return ErrPermission
	}
	return fmt.Errorf("NVML gave error %d", g.state.gpm_result)
}

// Read returns the GPU's state at the time now. Its users have the driver's pids. The first reading has no means,
// and nor has one that follows another too closely.
func (g *GPU) Read(now int64) *event.Reading {
	raw := g.raw
	r := &event.Reading{Header: event.Header{Time: now}, UUID: g.uuid, Since: now}
	for i := range raw.means {
		raw.means[i] = -1
	}
	if g.sampled == 0 || now-g.sampled >= minPeriod {
		if g.state.has_sample {
			r.Since = g.sampled
		}
		C.gs_nvml_read_means(g.api, g.state, raw)
		g.sampled = now
	}
	r.SMActive, r.Occupancy = share(raw.means[0]), share(raw.means[1])
	r.TensorActive, r.DRAMThroughput = share(raw.means[2]), share(raw.means[3])
	r.PCIeSent, r.PCIeReceived = bytesOf(raw.means[4]), bytesOf(raw.means[5])
	r.NVLinkReceived, r.NVLinkSent = bytesOf(raw.means[6]), bytesOf(raw.means[7])

	C.gs_nvml_read_gauges(g.api, g.state, raw)
	r.Utilization, r.Celsius = share(C.double(raw.percent_busy)), float32(raw.celsius)
	r.MemoryUsed, r.MemoryReserved, r.MemoryTotal = int64(raw.used), int64(raw.reserved), int64(raw.total)
	r.Watts, r.PowerLimit = watts(raw.milliwatts), watts(raw.milliwatts_limit)
	r.SMClock, r.MaxSMClock, r.MemoryClock = int64(raw.sm_clock), int64(raw.max_sm_clock), int64(raw.memory_clock)
	r.Throttle, r.DRAMPeak = event.Throttle(raw.throttle), -1
	if raw.bus_bits > 0 && r.MemoryClock > 0 {
		r.DRAMPeak = int64(raw.bus_bits) / 8 * 2 * r.MemoryClock * 1e6 // two transfers in each cycle
	}
	for _, p := range raw.processes[:min(raw.process_count, C.GS_NVML_MAX_PROCESSES)] {
		r.Users = append(r.Users, event.User{PID: int(p.pid), Memory: max(int64(p.memory), -1)})
	}
	return r
}

// These convert NVML's units. They give -1 for a value that is negative or not a number.

func share(percent C.double) float32 {
	if percent >= 0 {
		return float32(min(percent, 100) / 100)
	}
	return -1
}

func bytesOf(mebibytes C.double) int64 {
	if mebibytes >= 0 && mebibytes < 1<<40 {
		return int64(mebibytes * (1 << 20))
	}
	return -1
}

func watts(milliwatts C.longlong) float32 {
	if milliwatts >= 0 {
		return float32(milliwatts) / 1000
	}
	return -1
}
