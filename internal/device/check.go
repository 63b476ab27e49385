package device

import (
	"errors"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/device/nvml"
)

// A Support says what can be measured of the first visible GPU. Each error gives its cure after its last semicolon, if it has one.
type Support struct {
	Means    error // why NVML gives no means
	Counters error // why --counters would not work
}

// Check tries both ways to measure a GPU. library is the value of --cupti.
func Check(library string) Support {
	s := startSampler(request{Libraries: libraries(library, "")})
	defer stopAll(s)
	first := s.first()
	support := Support{Means: checkMeans(first.UUID)}
	r, timeout := first, time.After(2*time.Second)
	for r.Error == "" && len(r.Samples) == 0 {
		select {
		case r = <-s.replies:
		case <-timeout:
			r.Error = "sampling starts, but gives no samples; stop Nsight, or pause DCGM with dcgmi profile --pause"
		}
	}
	if r.Error != "" {
		support.Counters = errors.New(r.Error)
	}
	return support
}

func checkMeans(uuid string) error {
	library := nvml.Open()
	if library == nil {
		return errors.New("libnvidia-ml.so.1 does not load; in a container, add utility to NVIDIA_DRIVER_CAPABILITIES")
	}
	defer library.Close()
	gpu := library.Find(uuid)
	if gpu == nil {
		return errors.New("NVML does not find the GPU")
	}
	gpu.Read(cupti.Now())
	return gpu.WhyNoMeans()
}
