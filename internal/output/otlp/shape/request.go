package shape

import (
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
)

// longGap tells a host that is away from one that is only slow to launch.
const longGap = int64(time.Millisecond)

// summarizeRequest returns an overview to go under root, if that is a request with many spans and all its work is known.
// The overview divides the request's time into its work and the gaps around that. The gaps get no cause, because
// the GPU may have been busy with other requests.
func (s *Shaper) summarizeRequest(t *model.Trace, root *Node, limit int) []*Node {
	r := root.Range
	if root.spans <= fewSpans || limit <= fewSpans || !r.IsRange() || r.Ops == 0 || r.Untraced || r.Incomplete || t.AwaitsWork || t.Anchor ||
		!s.isRequest(root.Name) {
		return nil
	}
	work, busy := s.cover(root.Children)
	var short, long int64
	reached := root.Start
	gapUntil := func(next int64) {
		if next-reached >= longGap {
			long += next - reached
		} else {
			short += max(next-reached, 0)
		}
	}
	for _, w := range work {
		gapUntil(w.Start)
		reached = w.End
	}
	gapUntil(root.End)

	overview := s.overview(root, root.Start, max(root.End, reached))
	add := func(name string, ns int64) *Node {
		row := s.node(Group, root.ID.Derive(rowSalt, uint64(len(overview.Children))), name, root.Start, root.Start+ns)
		overview.Children = s.push(overview.Children, row.sumUp())
		return row
	}
	row := add("its GPU work, summed", busy)
	row.Ops, row.Busy, row.GPUTime = root.Ops, busy, root.GPUTime
	if short > 0 {
		add("gaps under 1 ms, summed", short)
	}
	if long > 0 {
		add("longer gaps, summed", long)
	}
	return append(s.list(1), overview.sumUp())
}
