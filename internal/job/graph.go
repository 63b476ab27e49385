package job

import "github.com/gpuspan/gpuspan/cupti/event"

// LiveGraph says what is known of a CUDA graph that was built earlier. Each part of a rotated
// recording begins with one for every graph that still exists, since the events that built the
// graph may be deleted.
type LiveGraph struct {
	event.Header
	ID      uint32
	Created int64
	Changed int64  // since when its nodes are not what they were made as, or 0
	Count   uint64 // of the nodes that were made for it
	Ranges  []GraphRange
	Nodes   []GraphNode
}

// A GraphRange is a range in which some of a [LiveGraph]'s nodes were made.
type GraphRange struct {
	Parent uint64 // an earlier one of Ranges, counted from 1; 0 for none
	event.Annotation
}

// A GraphNode is a node of a [LiveGraph].
type GraphNode struct {
	ID         uint64
	Range      uint64 // the innermost of Ranges, counted from 1; 0 for none
	Position   uint64 // in the graph that it was made for
	ParamSizes []uint32
}
