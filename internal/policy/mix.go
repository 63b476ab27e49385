package policy

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	recentKernels, recentGraphs = 1024, 64
	backToBack                  = int64(2500 * time.Nanosecond)
)

// A mix is what a process's recent work was like. Records come long after their launches, so a
// launch is priced by the kernels before it.
type mix struct {
	kernels  float64 // how many have been seen outside graphs, up to recentKernels
	queued   float64 // the share of those that had to wait for the one before
	previous int64   // when the latest kernel ended

	graphs, nodes float64 // counts that decay, so their ratio follows the recent graphs
	newest        uint32  // the correlation id of the latest graph
}

func (m *mix) note(kernel *event.Work) {
	if kernel.Graph == 0 {
		m.kernels = min(m.kernels+1, recentKernels)
		m.queued -= m.queued / m.kernels
		if kernel.Start-m.previous < backToBack {
			m.queued += 1 / m.kernels
		}
	} else {
		if m.graphs == 0 || int32(kernel.Correlation-m.newest) > 0 {
			const kept = 1 - 1.0/recentGraphs
			m.graphs, m.nodes, m.newest = m.graphs*kept+1, m.nodes*kept, kernel.Correlation
		}
		m.nodes++
	}
	m.previous = kernel.End
}

func (m *mix) nodesPerGraph() float64 { return m.nodes / max(m.graphs, 1) }
