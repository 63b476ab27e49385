// Package device measures whole GPUs from the agent's side, and turns the results into events.
package device

import (
	"context"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/device/nvml"
)

const (
	// Readings come as often as costPerCore allows, within these limits.
	shortestInterval, longestInterval = 250 * time.Millisecond, 10 * time.Second
	costPerCore                       = 0.004

	// minUrgentInterval bounds the rate of the readings that failed allocations ask for.
	minUrgentInterval = time.Second
	maxGPUs           = 64
	// hostPIDNamespace is what Linux calls the first pid namespace.
	hostPIDNamespace = "pid:[4026531836]"
)

// A Stream is a run's stream of events.
type Stream struct {
	// Do calls a function between two events, on the goroutine that handles them, as [cupti.Listener.Do] does.
	Do func(context.Context, func()) error
	// Add adds an event. It is called only from that goroutine.
	Add func(event.Event)
}

// A Monitor adds an [event.Reading] of each GPU that a run uses to the run's stream, several times a second.
// NVML may be slow or hang, so only a goroutine of the Monitor's own calls it, and nothing waits for that goroutine.
type Monitor struct {
	ctx    context.Context
	stream Stream
	traced traced
	known  map[string]bool
	added  chan string   // the UUIDs of GPUs for the goroutine to find
	urgent chan struct{} // asks for a reading now
}

// NewMonitor returns a Monitor that works until ctx is done. It opens NVML once a process uses a GPU.
func NewMonitor(ctx context.Context, stream Stream) *Monitor {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return &Monitor{
		ctx: ctx, stream: stream, traced: traced{processes: map[uint32]*tracedProcess{}, hostPIDs: namespace == hostPIDNamespace},
		known: map[string]bool{}, added: make(chan string, maxGPUs), urgent: make(chan struct{}, 1),
	}
}

// Handle takes the stream's next event.
func (m *Monitor) Handle(ev event.Event) {
	m.traced.handle(ev, m.watch)
	failure, ok := ev.(*event.Failure)
	if !ok || failure.Bytes == 0 {
		return
	}
	// An allocation has failed. Who holds the memory can be learnt only while the process lives.
	p := m.traced.processes[failure.Process]
	if p != nil && len(p.gpus) == 0 {
		for _, uuid := range p.visible {
			m.watch(uuid)
		}
	}
	select {
	case m.urgent <- struct{}{}:
	default:
	}
}

func (m *Monitor) watch(uuid string) {
	if m.known[uuid] || len(m.known) == maxGPUs {
		return
	}
	m.known[uuid] = true
	m.added <- uuid
	if len(m.known) == 1 {
		go m.run()
	}
}

func (m *Monitor) run() {
	runtime.LockOSThread() // so that the thread's CPU time is the cost of the readings
	defer runtime.UnlockOSThread()
	library := nvml.Open()
	if library == nil {
		return
	}
	defer library.Close()
	var gpus []*nvml.GPU
	var lastUrgent time.Time
	var cost time.Duration // of a round of readings, smoothed
	for timer := time.NewTimer(longestInterval); ; {
		select {
		case <-m.ctx.Done():
			return
		case uuid := <-m.added:
			gpu := library.Find(uuid)
			if gpu != nil {
				gpus = append(gpus, gpu)
			}
		case <-m.urgent:
			if time.Since(lastUrgent) < minUrgentInterval {
				continue
			}
			lastUrgent = time.Now()
		case <-timer.C:
		}
		before := threadTime()
		m.read(gpus)
		cost += (threadTime() - before - cost) / 8
		timer.Reset(min(max(time.Duration(float64(cost)/costPerCore), shortestInterval), longestInterval))
	}
}

func (m *Monitor) read(gpus []*nvml.GPU) {
	var readings []*event.Reading
	for _, gpu := range gpus {
		readings = append(readings, gpu.Read(cupti.Now()))
	}
	_ = m.stream.Do(m.ctx, func() { // it fails only when the run is over
		for _, r := range readings {
			m.traced.identify(r)
			m.stream.Add(r)
		}
	})
}

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return time.Duration(t.Nano())
}
