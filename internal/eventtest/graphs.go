package eventtest

import (
	"strconv"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A GraphNode is one node of a made-up replay.
type GraphNode struct {
	Work            event.Work
	After, Duration time.Duration // After is the time from the replay's start to the node's
}

// Chain returns the nodes of a graph that runs kernels one after another, with a gap between each two. The kernels are
// named k0, k1 and so on.
func Chain(graph uint32, gap time.Duration, durations ...time.Duration) (nodes []GraphNode) {
	var at time.Duration
	for i, d := range durations {
		nodes = append(nodes, GraphNode{Node("k"+strconv.Itoa(i), graph, uint32(i)), at, d})
		at += d + gap
	}
	return nodes
}

// Replay launches a graph that is timed by node. The call takes the given time before the GPU can start.
func (s *Stream) Replay(nodes []GraphNode, call time.Duration) {
	s.CallWith(event.Call{Op: event.OpGraph, Graph: uint64(nodes[0].Work.Graph)}, func() {
		s.Sleep(call)
		start := max(s.gpuIdle, s.Now)
		for _, n := range nodes {
			w := n.Work
			w.Correlation, w.Start, w.End = s.Correlation, start+int64(n.After), start+int64(n.After+n.Duration)
			s.gpuIdle, s.GPUTime, s.queued = max(s.gpuIdle, w.End), s.GPUTime+int64(n.Duration), append(s.queued, &w)
		}
	})
}
