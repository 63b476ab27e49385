package policy

import (
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	// maxUnsettled bounds the launches that wait for their work. Further ones keep their guessed cost.
	maxUnsettled = 1 << 17
	// An idle GPU starts a launch's work within this time of the call's return.
	startDelay = int64(5 * time.Microsecond)
	// The usual costs follow about this many of the latest launches.
	recentLaunches, recentGraphs = 1024, 16
)

// A meter says what each launch of one process costs. The host's part of that slows the program only if the GPU
// waits for the host, which shows in the launch's work, long after the call. So a launch's cost is guessed
// when its call returns, and settled when the GPU watermark has passed it.
type meter struct {
	threads   map[uint32]*caller
	launching int     // how many threads are in a launch call
	usualCall float64 // the median duration of the recent calls that launched a kernel

	unsettled []launch       // in the order of their calls
	numbers   map[uint32]int // of those launches, by correlation id
	settled   int            // the number of the first of them

	busyUntil map[uint32]int64 // by device: when the work of the settled launches ends
	// lag is the cost on the host that a busy GPU has hidden so far. It shows if the GPU runs out of work
	// before the host next waits for it.
	lag cost

	single, graph average // the costs of the latest launches, by their kind
}

// A caller is a thread that calls the driver.
type caller struct {
	call      event.Call // its latest
	launching bool       // it is in that call, which is a launch
	returned  int64      // when its previous call returned
	waited    bool       // it has waited for the GPU since its latest launch
}

// A launch is a call that gives the GPU work.
type launch struct {
	called, returned int64
	start, end       int64 // of its work; 0 if none has come
	host             cost  // not set for a graph
	guess            cost
	correlation      uint32
	device, nodes    uint32
	op               event.Op
	afterWait        bool
}

// An average is of about the latest values.
type average struct {
	cost
	count float64
}

func (a *average) add(c cost, recent float64) {
	a.count = min(a.count+1, recent)
	a.cost = a.times(1 - 1/a.count).plus(c.times(1 / a.count))
}

func newMeter() *meter {
	return &meter{threads: map[uint32]*caller{}, numbers: map[uint32]int{}, busyUntil: map[uint32]int64{}}
}

func (m *meter) usual(op event.Op) *average {
	if op == event.OpGraph {
		return &m.graph
	}
	return &m.single
}

func (m *meter) find(correlation uint32) *launch {
	number, ok := m.numbers[correlation]
	if !ok {
		return nil
	}
	return &m.unsettled[number-m.settled]
}

func (m *meter) called(e *event.Call) {
	t := m.threads[e.Thread]
	if t == nil {
		t = &caller{returned: e.Time}
		m.threads[e.Thread] = t
	}
	m.leave(t)
	t.call = *e
	switch e.Op {
	case event.OpStreamSync, event.OpEventSync, event.OpDeviceSync, event.OpFree:
		t.waited = true
	case event.OpKernel, event.OpMemcpy, event.OpMemset, event.OpGraph:
		if e.Capturing {
			return
		}
		if len(m.unsettled) < maxUnsettled {
			m.numbers[e.Correlation] = m.settled + len(m.unsettled)
			m.unsettled = append(m.unsettled, launch{called: e.Time, correlation: e.Correlation, op: e.Op, afterWait: t.waited})
		}
		t.launching, t.waited = true, e.Synchronous
		m.launching++
	}
}

func (m *meter) leave(t *caller) {
	if t.launching {
		t.launching = false
		m.launching--
	}
}

// threadEnded forgets a thread.
func (m *meter) threadEnded(id uint32) {
	if m.threads[id] != nil {
		m.leave(m.threads[id])
		delete(m.threads, id)
	}
}

// switched forgets the calls in progress, whose returns may not come.
func (m *meter) switched() {
	clear(m.threads)
	m.launching, m.lag = 0, cost{}
}

// returned returns the guessed cost of the call, which is 0 unless it was a launch.
func (m *meter) returned(e *event.Return) cost {
	t := m.threads[e.Thread]
	if t == nil || t.call.Correlation != e.Correlation {
		return cost{}
	}
	duration, between := float64(max(e.Time-t.call.Time, 0)), float64(max(t.call.Time-t.returned, 0))
	t.returned = e.Time
	if !t.launching {
		return cost{}
	}
	if t.call.Op == event.OpKernel && !t.call.Synchronous && !e.Loaded && e.Result == 0 {
		m.timeCall(duration)
	}
	// Threads that launch at the same time pay at the same time.
	host := launchOnHost(m.usualCall, between).times(1 / float64(m.launching))
	m.leave(t)

	guess := host
	switch usual := m.usual(t.call.Op); {
	case usual.count > 0:
		guess = usual.cost
	case t.call.Op == event.OpGraph:
		guess = byNodeShare.times(duration)
	}
	l := m.find(e.Correlation)
	if l != nil {
		l.returned, l.host, l.guess = e.Time, host, guess
	}
	return guess
}

// timeCall moves usualCall a little towards the duration of a call, which makes it settle at the median.
// Calls that block, behind a full queue or to load code, would ruin a mean. If the first calls did, it drops at once.
func (m *meter) timeCall(duration float64) {
	const step, farBelow = 1 + 1.0/32, 4
	switch {
	case m.usualCall == 0:
		m.usualCall = duration
	case duration > m.usualCall:
		m.usualCall *= step
	default:
		m.usualCall = min(m.usualCall/step, farBelow*duration)
	}
}

// ran takes a piece of work, and reports whether its launch is known.
func (m *meter) ran(e *event.Work) bool {
	l := m.find(e.Correlation)
	if l == nil || e.Start == 0 {
		return l != nil
	}
	if l.start == 0 || e.Start < l.start {
		l.start, l.device = e.Start, e.Device
	}
	l.end = max(l.end, e.End)
	if e.Op != event.OpGraph {
		l.nodes++
	}
	return true
}

// settle passes on each launch that returned before the GPU watermark, with its cost.
func (m *meter) settle(watermark int64, yield func(*launch, cost)) {
	n := 0
	for ; n < len(m.unsettled) && max(m.unsettled[n].called, m.unsettled[n].returned) < watermark; n++ {
		l := &m.unsettled[n]
		delete(m.numbers, l.correlation)
		yield(l, m.costOf(l))
	}
	m.unsettled, m.settled = slices.Delete(m.unsettled, 0, n), m.settled+n
}

// costOf must be called for the launches in their order.
func (m *meter) costOf(l *launch) (c cost) {
	busyUntil := m.busyUntil[l.device]
	m.busyUntil[l.device] = max(busyUntil, l.end)
	if l.afterWait {
		m.lag = cost{}
	}
	if l.start == 0 || l.returned == 0 {
		return l.guess
	}
	waited := float64(max(min(l.start, l.returned+startDelay)-busyUntil, 0))
	if l.op == event.OpGraph {
		c = graphCost(float64(l.returned-l.called), waited, l.nodes)
		m.graph.add(c, recentGraphs)
		return c
	}
	m.lag = m.lag.plus(l.host)
	c = m.lag.atMost(waited)
	m.lag = m.lag.plus(c.times(-1))
	c.on = max(c.on, kernelOnGPU)
	m.single.add(c, recentLaunches)
	return c
}
