// Package device measures whole GPUs from the agent's side, and turns the results into events.
package device

import (
	"context"
	"errors"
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
//
// With [Counters], it also adds each GPU's samples, ahead of the work that ran during them. So later stages
// need not wait for counters.
type Monitor struct {
	ctx      context.Context
	stream   Stream
	traced   traced
	counters *Counters       // nil without --counters
	sampled  *sampledGPU     // the GPU of the latest work, if it is sampled
	said     map[string]bool // the notices so far
	shared   map[string]bool // the GPUs whose latest reading had other users
	known    map[string]bool
	added    chan string   // the UUIDs of GPUs for the goroutine to find
	urgent   chan struct{} // asks for a reading now
}

// NewMonitor returns a Monitor that works until ctx is done. It opens NVML once a process uses a GPU.
func NewMonitor(ctx context.Context, stream Stream) *Monitor {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return &Monitor{
		said: map[string]bool{}, shared: map[string]bool{},
		ctx: ctx, stream: stream, traced: traced{processes: map[uint32]*tracedProcess{}, hostPIDs: namespace == hostPIDNamespace},
		known: map[string]bool{}, added: make(chan string, maxGPUs), urgent: make(chan struct{}, 1),
	}
}

// Sample has m add samples of the counters too, unless those are nil. Call it before the first event.
func (m *Monitor) Sample(counters *Counters) {
	m.counters = counters
	if counters != nil {
		for uuid := range counters.gpus {
			m.watchGauges(uuid) // even a short run needs a reading, which has the memory's peak bandwidth
		}
		go func() {
			for m.stream.Do(m.ctx, m.addCounters) == nil && m.ctx.Err() == nil {
				time.Sleep(shortestInterval)
			}
		}()
	}
}

// Handle must be called with each event before that is added to the stream.
func (m *Monitor) Handle(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Return, *event.Push, *event.Pop: // the commonest of those that do not
	case *event.Work:
		if m.traced.latest != [2]uint32{e.Process, e.Device} {
			m.traced.handle(e, m.watch)
			if m.counters != nil {
				m.sampled = m.counters.gpus[m.traced.uuid(e.Process, e.Device)]
			}
		}
		if m.sampled.lacks(e.End) {
			m.counters.await(m.sampled, e.End)
		}
		if m.sampled != nil && len(m.sampled.pending) > 0 {
			m.stream.Add(m.sampled.flush(true))
		}
	case *event.Failure:
		if e.Bytes > 0 {
			m.readNow(m.traced.processes[e.Process])
		}
	default:
		m.traced.handle(e, m.watch)
	}
}

// readNow is called when an allocation of p's has failed. Who holds the memory can be learnt only while p lives.
func (m *Monitor) readNow(p *tracedProcess) {
	if p != nil && len(p.gpus) == 0 {
		for _, uuid := range p.visible {
			m.watchGauges(uuid)
		}
	}
	signalOnce(m.urgent)
}

// addCounters adds the samples that no work has asked for, and the samplers' failures.
func (m *Monitor) addCounters() {
	for _, g := range m.counters.gpus {
		m.counters.collect(g)
		e := g.flush(m.traced.capturing())
		if e != nil {
			m.stream.Add(e)
		}
	}
	m.warnOfCounters()
}

// Close adds the last samples and warnings, and gives the counters back. Call it once the stream has no other writer.
func (m *Monitor) Close() {
	if m.counters != nil {
		m.addCounters()
		m.counters.Close()
	}
}

func (m *Monitor) warnOfCounters() {
	for _, text := range m.counters.warnings {
		m.say(text, true)
	}
	m.counters.warnings = nil
}

// say adds a notice, unless it has been given before.
func (m *Monitor) say(text string, warning bool) {
	if !m.said[text] {
		m.said[text] = true
		m.stream.Add(&event.Notice{Header: event.Header{Time: cupti.Now()}, Text: text, Warning: warning})
	}
}

func (m *Monitor) watch(uuid string) {
	m.watchGauges(uuid)
	if m.counters != nil && m.known[uuid] {
		m.counters.watch(uuid)
	}
}

func (m *Monitor) watchGauges(uuid string) {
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
	var missing []error
	for _, gpu := range gpus {
		readings, missing = append(readings, gpu.Read(cupti.Now())), append(missing, gpu.WhyNoMeans())
	}
	_ = m.stream.Do(m.ctx, func() { // it fails only when the run is over
		for i, r := range readings {
			m.add(r, missing[i])
		}
	})
}

func (m *Monitor) add(r *event.Reading, whyNoMeans error) {
	m.traced.identify(r, m.counters.samplerOf(r.UUID))
	m.stream.Add(r)
	if whyNoMeans != nil { // only a denial is a warning, since nothing cures the others
		m.say("the metrics lack the GPU's SM, tensor and DRAM use: "+whyNoMeans.Error(), errors.Is(whyNoMeans, nvml.ErrPermission))
	}
	// A process that is starting or ending may look like a stranger in one reading.
	shared := r.Others > 0 && m.traced.uses(r.UUID)
	if m.counters != nil && shared && m.shared[r.UUID] {
		m.say("another process uses the GPU, and the hardware counters include its work; give the job a GPU of its own", true)
	}
	m.shared[r.UUID] = shared
}

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return time.Duration(t.Nano())
}
