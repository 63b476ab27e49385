package session

import (
	"github.com/gpuspan/gpuspan/internal/device/nvml"
	"github.com/gpuspan/gpuspan/internal/output/otlp/metrics"
)

// nvmlHardware gives the metrics NVML's readings, so that they need no cgo themselves.
type nvmlHardware struct{ *nvml.Library }

func (h nvmlHardware) Read(uuid string) metrics.Reading { return metrics.Reading(h.Library.Read(uuid)) }

// openHardware returns nil if there is no driver.
func openHardware() metrics.Hardware {
	library := nvml.Open()
	if library == nil {
		return nil
	}
	return nvmlHardware{library}
}
