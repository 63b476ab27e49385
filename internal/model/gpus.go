package model

import (
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	// keptReadings is the least number of a GPU's readings that are kept, which covers a minute or more.
	keptReadings = 256
	// StaleReading is the age at which a reading no longer stands for the present.
	StaleReading = int64(30 * time.Second)
)

// GPUs holds what has been measured of a run's GPUs, each as a whole. All the run's processes share it.
type GPUs struct {
	byUUID  map[string]*GPU
	sampled bool
}

// A GPU is one of [GPUs].
type GPU struct {
	Latest   *event.Reading // nil before the first; it is never changed, so it may be kept
	Counters CounterHistory

	readings []*event.Reading // the recent ones, in order
}

// A DeviceObserver hears of the measurements of whole GPUs as they come. The events are valid only during the call.
type DeviceObserver interface {
	// Measured is called with an [event.Reading] or an [event.Counters].
	Measured(command *Process, e event.Event)
}

// Of returns the GPU with the given UUID, or nil if nothing has been measured of it. g may be nil.
func (g *GPUs) Of(uuid string) *GPU {
	if g == nil {
		return nil
	}
	return g.byUUID[uuid]
}

// AddReading takes a GPU's next reading.
func (g *GPUs) AddReading(e *event.Reading) {
	gpu := g.ensure(e.UUID)
	if len(gpu.readings) == 2*keptReadings {
		gpu.readings = slices.Delete(gpu.readings, 0, keptReadings)
	}
	gpu.Latest = new(*e)
	gpu.readings = append(gpu.readings, gpu.Latest)
}

// AddCounters takes a GPU's next samples.
func (g *GPUs) AddCounters(e *event.Counters) {
	g.ensure(e.UUID).Counters.add(e.Samples)
	g.sampled = true
}

// Sampled reports whether any GPU has had samples of its counters. g may be nil.
func (g *GPUs) Sampled() bool { return g != nil && g.sampled }

func (g *GPUs) ensure(uuid string) *GPU {
	gpu := g.byUUID[uuid]
	if gpu == nil {
		if g.byUUID == nil || len(g.byUUID) >= maxDevices {
			g.byUUID = map[string]*GPU{}
		}
		gpu = new(GPU)
		g.byUUID[uuid] = gpu
	}
	return gpu
}

// GPU returns what has been measured of one of p's devices, or nil if nothing has.
func (p *Process) GPU(device uint32) *GPU {
	if p.GPUs == nil || p.GPUs.byUUID == nil {
		return nil
	}
	return p.GPUs.byUUID[p.devices[device].UUID]
}

// AppendUsedGPUs appends the GPUs that have run p's work, and that have been measured.
func (p *Process) AppendUsedGPUs(gpus []*GPU) []*GPU {
	for used := p.UsedDevices; used != 0; used &= used - 1 {
		gpu := p.GPU(uint32(bits.TrailingZeros64(used)))
		if gpu != nil {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// readingsUntil returns the recent readings up to a time.
func (g *GPU) readingsUntil(at int64) []*event.Reading {
	return g.readings[:sort.Search(len(g.readings), func(i int) bool { return g.readings[i].Time > at })]
}

// ReadingsIn returns the recent readings after one time and up to another.
func (g *GPU) ReadingsIn(after, until int64) []*event.Reading {
	all := g.readingsUntil(until)
	return all[min(len(g.readingsUntil(after)), len(all)):]
}

// ReadingAt returns the last reading up to a time, or nil if there is no recent one.
func (g *GPU) ReadingAt(at int64) *event.Reading {
	all := g.readingsUntil(at)
	if len(all) == 0 || at-all[len(all)-1].Time >= StaleReading {
		return nil
	}
	return all[len(all)-1]
}

// DRAMPeak returns the most bytes a second that the GPU's memory was able to move in a recent reading, or 0 if that is unknown.
func (g *GPU) DRAMPeak() (peak int64) {
	for _, r := range g.readings {
		peak = max(peak, r.DRAMPeak)
	}
	return peak
}

// IsShared reports whether more than one process used a GPU, traced or not.
func IsShared(r *event.Reading) bool {
	traced := 0
	for _, u := range r.Users {
		if u.Process != 0 {
			traced++
		}
	}
	return r.Others > 0 || traced > 1
}
