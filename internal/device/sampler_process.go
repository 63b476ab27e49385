package device

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/device/nvml"
	"github.com/gpuspan/gpuspan/internal/device/pm"
)

// This file is the sampler's own process. Each GPU's counters are sampled by one, so that a crash or a hang in
// CUPTI costs only the counters.

// SamplerCommand is the argument with which gpuspan runs its own executable as a sampler.
const SamplerCommand = "__counters"

// The sampler reads its samples at the longer interval, or when the agent asks, but at most at the shorter.
const shortestReadInterval, longestReadInterval = 2 * time.Millisecond, 100 * time.Millisecond

// A request is the first thing on the sampler's stdin. After it, each value asks for the samples so far,
// and the end of the input stops the sampler.
type request struct {
	Libraries []string // the copies of CUPTI to try
	UUID      string   // empty for the first GPU that the sampler can see
	OnlyGPU   bool     // give up if it can see several
}

// A reply goes to the sampler's descriptor 3, since libraries may print to stdout. The first says whether sampling
// has started, and the others have samples or an error.
type reply struct {
	UUID    string // empty if the sampler gave up because of OnlyGPU, or found no GPU
	Error   string
	Samples []event.CounterSample
}

// ServeSampler is the main function of a sampler's process.
func ServeSampler() error {
	// A scheduler may signal every process of a job. The sampler ends with the agent.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	_ = os.WriteFile("/proc/self/comm", []byte("gpuspan-counter"), 0)
	runtime.LockOSThread()
	in, replies := gob.NewDecoder(os.Stdin), os.NewFile(3, "replies")
	var r request
	if err := in.Decode(&r); err != nil {
		return fmt.Errorf("%s is for gpuspan's own use: %w", SamplerCommand, err)
	}
	defer replies.Close() // which tells the agent that the counters are free, long before the driver lets the process end
	asked := make(chan struct{}, 1)
	go func() {
		for in.Decode(new(bool)) == nil {
			signalOnce(asked)
		}
		close(asked)
		time.Sleep(stopTimeout)
		os.Exit(1) // the driver hangs, and the agent may be gone
	}()
	out := gob.NewEncoder(replies)
	uuid, err := sample(r, asked, out)
	if err != nil {
		return out.Encode(reply{UUID: uuid, Error: err.Error()})
	}
	return nil
}

func sample(r request, asked <-chan struct{}, out *gob.Encoder) (uuid string, err error) {
	driver, err := pm.OpenDriver()
	switch {
	case err != nil:
		return r.UUID, blameMIG(r.UUID, err)
	case r.OnlyGPU && driver.Devices > 1:
		return "", out.Encode(reply{})
	case r.UUID != "" && r.UUID != driver.UUID:
		return r.UUID, errors.New("CUDA does not find the GPU by its UUID; run gpuspan doctor")
	}
	// Only one process can sample a GPU. The lock tells the agents of a job's other ranks so, before they disturb it.
	lock, err := net.ListenPacket("unixgram", "@gpuspan-counters-"+driver.UUID)
	if errors.Is(err, syscall.EADDRINUSE) {
		return driver.UUID, errors.New("another gpuspan samples them; trace all the processes that share a GPU with one gpuspan run")
	} else if err == nil {
		defer lock.Close()
	}
	defer pm.Stop()
	sampler, err := driver.Start(r.Libraries)
	if err != nil {
		return driver.UUID, blameMIG(driver.UUID, err)
	}
	if err := out.Encode(reply{UUID: driver.UUID}); err != nil {
		return driver.UUID, err
	}
	return driver.UUID, forward(sampler, asked, out)
}

func forward(sampler *pm.Sampler, asked <-chan struct{}, out *gob.Encoder) error {
	for running := true; running; time.Sleep(shortestReadInterval) {
		select {
		case _, running = <-asked:
		case <-time.After(longestReadInterval):
		}
		for more := running; more; {
			var r reply
			var err error
			if r.Samples, more, err = sampler.Read(); err != nil {
				return err
			}
			if err := out.Encode(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// blameMIG returns [pm.ErrMIG] for a GPU under MIG, where CUDA and CUPTI fail in several ways. Otherwise it returns err.
func blameMIG(uuid string, err error) error {
	library := nvml.Open()
	if library == nil {
		return err
	}
	defer library.Close()
	gpu := library.Find(uuid)
	if gpu != nil && errors.Is(gpu.WhyNoMeans(), nvml.ErrMIG) {
		return pm.ErrMIG
	}
	return err
}

// signalOnce makes a channel with room for one value ready, and never blocks.
func signalOnce(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
