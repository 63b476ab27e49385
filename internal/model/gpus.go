package model

import "github.com/gpuspan/gpuspan/cupti/event"

// GPUs holds what has been measured of a run's GPUs, each as a whole. All the run's processes share it.
type GPUs struct{ byUUID map[string]*GPU }

// A GPU is one of [GPUs].
type GPU struct {
	Latest   *event.Reading // nil before the first; it is never changed, so it may be kept
	Counters CounterHistory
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
func (g *GPUs) AddReading(e *event.Reading) { g.ensure(e.UUID).Latest = new(*e) }

// AddCounters takes a GPU's next samples.
func (g *GPUs) AddCounters(e *event.Counters) { g.ensure(e.UUID).Counters.add(e.Samples) }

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
