package job

import "github.com/gpuspan/gpuspan/cupti/event"

// LiveGraph says what is known of a CUDA graph that was built earlier. Each part of a rotated
// recording begins with one for every graph that still exists, since the events that built the
// graph may be deleted.
type LiveGraph struct {
	event.Header
	ID      uint32
	Created int64
	Changed int64  // the time since which the nodes have differed from how they were created, or 0
	Count   uint64 // the number of nodes that were made for the graph
	Ranges  []GraphRange
	Nodes   []GraphNode
}

// A GraphRange is a range in which some of a [LiveGraph]'s nodes were made.
type GraphRange struct {
	Parent uint64 // the position of an earlier range in LiveGraph.Ranges, counted from 1; 0 for none
	event.Annotation
}

// A GraphNode is a node of a [LiveGraph].
type GraphNode struct {
	ID         uint64
	Range      uint64 // the position of the node's innermost range in LiveGraph.Ranges, counted from 1; 0 for none
	Position   uint64 // the node's position in the graph that it was made for
	ParamSizes []uint32
	Stack      *event.Stack // of the call that made the node; nil if none was taken
}
