package eventtest

import (
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A MadeUpGPU invents the measurements of a stream's GPU from the work that it runs.
type MadeUpGPU struct {
	// Uses says how each kernel uses the GPU, by name. The times are ignored.
	Uses map[string]event.CounterSample
	// Samples adds the samples of --counters. There are always readings.
	Samples bool
	// Change, unless it is nil, may change each reading of a healthy GPU.
	Change func(*event.Reading)
}

type measuring struct {
	MadeUpGPU
	stream        *Stream
	add           func(event.Event)
	work          []event.Work // that has been queued, and not wholly measured
	noted         *event.Work  // the last of the stream's queued work that is in work
	sampled, read int64
}

// Measure gives the current process a GPU. From then on, the stream has its measurements ahead of its work.
func (s *Stream) Measure(gpu MadeUpGPU) {
	s.Emit(&event.Device{UUID: "GPU-made-up", Limits: Limits})
	m := &measuring{MadeUpGPU: gpu, stream: s, add: s.Sink, sampled: s.Now, read: s.Now}
	if m.add == nil {
		m.add = func(e event.Event) { s.Events = append(s.Events, e) }
	}
	s.Sink = func(e event.Event) {
		// Only some events matter here.
		switch e.(type) {
		case *event.Work, *event.Watermark:
			m.catchUp()
		}
		m.add(e)
	}
}

func (m *measuring) catchUp() {
	const sampleLength, readingLength = int64(time.Millisecond), int64(250 * time.Millisecond)
	s := m.stream
	if len(s.queued) > 0 && m.noted != s.queued[len(s.queued)-1] {
		for _, w := range s.queued {
			m.work, m.noted = append(m.work, *w), w
		}
	}
	known, counters := max(s.Now, s.gpuIdle), &event.Counters{Header: event.Header{Time: s.Now}, UUID: "GPU-made-up"}
	for ; m.sampled+sampleLength <= known; m.sampled += sampleLength {
		counters.Samples = append(counters.Samples, m.mean(m.sampled, m.sampled+sampleLength))
	}
	if m.Samples && len(counters.Samples) > 0 {
		m.add(counters)
	}
	for ; m.read+readingLength <= s.Now; m.read += readingLength {
		m.add(m.reading(m.mean(m.read, m.read+readingLength)))
	}
	gone := slices.IndexFunc(m.work, func(w event.Work) bool { return w.End > min(m.read, m.sampled) })
	m.work = m.work[max(gone, 0):]
}

func (m *measuring) mean(start, end int64) event.CounterSample {
	var sums [4]int64
	for i := range m.work {
		w := &m.work[i]
		overlap := min(w.End, end) - max(w.Start, start)
		if overlap > 0 {
			use := m.Uses[w.Kernel.Name]
			for j, value := range []uint32{use.SMActive, use.TensorActive, use.DRAMThroughput, use.SMIssue} {
				sums[j] += int64(value) * overlap
			}
		}
	}
	mean := func(i int) uint32 { return uint32(sums[i] / (end - start)) }
	return event.CounterSample{Start: start, End: end, SMActive: mean(0), TensorActive: mean(1), DRAMThroughput: mean(2), SMIssue: mean(3)}
}

func (m *measuring) reading(s event.CounterSample) *event.Reading {
	r := &event.Reading{
		Header: event.Header{Time: s.End}, UUID: "GPU-made-up", Since: s.Start, MemoryUsed: 1 << 30, MemoryTotal: 8 << 30,
		Users: []event.User{{Process: 1, PID: 1, Memory: 1 << 30}}, Utilization: float32(s.SMActive) / 1000,
		Watts: 300, PowerLimit: 400, Celsius: 60, SMClock: 2000, MaxSMClock: 2000, MemoryClock: 1000, DRAMPeak: 1e12,
		SMActive: float32(s.SMActive) / 1000, TensorActive: float32(s.TensorActive) / 1000, DRAMThroughput: float32(s.DRAMThroughput) / 1000,
	}
	if m.Change != nil {
		m.Change(r)
	}
	return r
}

// KernelUses are those of made-up kernels that are bound by each thing.
var KernelUses = map[string]event.CounterSample{
	"matmul": {SMActive: 1000, TensorActive: 900, DRAMThroughput: 200, SMIssue: 150},
	"fp32":   {SMActive: 1000, DRAMThroughput: 50, SMIssue: 800},
	"stream": {SMActive: 1000, DRAMThroughput: 850, SMIssue: 100},
	"chase":  {SMActive: 1000, DRAMThroughput: 100, SMIssue: 50},
	"trifle": {SMActive: 100, SMIssue: 10},
}
