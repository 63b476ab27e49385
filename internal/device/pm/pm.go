// Package pm samples a GPU's hardware counters with CUPTI's PM sampling. It starts the CUDA driver, so it is
// for a process that does nothing else. All its functions must be called from one thread.
package pm

/*
#cgo CFLAGS: -std=gnu11 -fvisibility=hidden
#cgo LDFLAGS: -ldl
#include "pm.h"
#include <stdlib.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
)

// Interval is the usual length of a sample.
const Interval = time.Duration(C.GS_PM_INTERVAL_NS)

// A Driver is the CUDA driver, as this process sees it.
type Driver struct {
	Devices int
	UUID    string // of the first device, which is the one that is sampled
	major   int
}

// OpenDriver starts the driver. It makes no context.
func OpenDriver() (Driver, error) {
	var raw C.struct_gs_pm_driver
	err := errorOf(C.gs_pm_open_driver(&raw))
	id := C.GoBytes(unsafe.Pointer(&raw.uuid), C.int(len(raw.uuid))) //nolint:gocritic // of the code that cgo writes
	uuid := fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	return Driver{Devices: int(raw.devices), UUID: uuid, major: int(raw.version) / 1000}, err
}

// A Sampler reads the counters of the driver's first device.
type Sampler struct {
	batch *C.struct_gs_pm_batch
	clock sampleClock
}

// Start starts to sample, with the first of some copies of CUPTI that can do so. The caller must call [Stop] even if it fails.
func (d Driver) Start(libraries []string) (*Sampler, error) {
	for _, path := range libraries {
		major, _ := strconv.Atoi(strings.TrimPrefix(filepath.Ext(path), "."))
		if major <= d.major && load(path) { // a CUPTI that is newer than the driver cannot work
			return &Sampler{batch: new(C.struct_gs_pm_batch)}, errorOf(C.gs_pm_start())
		}
	}
	return nil, errors.New("no CUPTI of CUDA 12.6 or later was found; install one, with its libnvperf_host.so, or name it with --cupti")
}

func load(path string) bool {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	return bool(C.gs_pm_load(name))
}

// Stop gives the counters back.
func Stop() { C.gs_pm_stop() }

// Read returns some of the samples that are new, with times on the events' clock, and whether there are more.
func (s *Sampler) Read() (samples []event.CounterSample, more bool, err error) {
	s.clock.set(cupti.Now, func() int64 { return time.Now().UnixNano() })
	if err := errorOf(C.gs_pm_read(s.batch)); err != nil {
		return nil, false, err
	}
	now := cupti.Now()
	for _, raw := range s.batch.samples[:s.batch.count] {
		percent := func(metric int) float64 { return float64(raw.percent[metric]) }
		sample, valid := sampleOf(percent(C.GS_PM_SM), percent(C.GS_PM_TENSOR), percent(C.GS_PM_DRAM_READ)+percent(C.GS_PM_DRAM_WRITE), percent(C.GS_PM_ISSUE))
		if valid && s.clock.place(&sample, int64(raw.start), int64(raw.end), now) {
			samples = append(samples, sample)
		}
	}
	return samples, bool(s.batch.more), nil
}

func errorOf(e C.struct_gs_pm_error) error {
	if e.call == nil {
		return nil
	}
	return explain(C.GoString(e.call), int(e.result))
}
