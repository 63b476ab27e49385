package narrow

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// Measured implements [model.DeviceObserver]. Measurements are of whole GPUs, so they are not narrowed.
func (f *Filter) Measured(command *model.Process, e event.Event) {
	for _, follower := range f.followers {
		o, ok := follower.(model.DeviceObserver)
		if ok {
			o.Measured(command, e)
		}
	}
}
