// Package shape fits traces to the limits: it folds those with too many spans, and samples when
// there are too many spans a second. Like package correlate, it goes by the events' time alone.
package shape

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// DefaultMaxSpansPerSecond is the default of the rate given to [New].
const DefaultMaxSpansPerSecond = 1000

// maxShared is how many traces that come in branches are remembered, at least.
const maxShared = 1 << 14

// A Shaper is not safe for concurrent use.
type Shaper struct {
	// Folded is the number of events in the folded nodes that it has returned,
	// and OverRate that of the events that it has left out.
	Folded, OverRate uint64

	maxSpans int
	limiter  limiter
	history  map[*model.Process]*history
	shared   [2]map[model.TraceID]int // the spans so far; the second is the older

	arena
	parents   []*Node // of the ranges that build is in
	depth     int     // of folds within folds
	patterns  naming.Patterns
	replays   map[*model.CapturedRange]*Node
	intervals []interval.Interval
}

// New returns a Shaper. A limit of 0 means the default, and a negative one none.
func New(maxTraceSpans, maxSpansPerSecond int) *Shaper {
	s := &Shaper{
		maxSpans: cmp.Or(maxTraceSpans, model.DefaultMaxTraceSpans),
		limiter:  newLimiter(cmp.Or(maxSpansPerSecond, DefaultMaxSpansPerSecond)),
		history:  map[*model.Process]*history{},
		replays:  map[*model.CapturedRange]*Node{},
	}
	if s.maxSpans < 0 {
		s.maxSpans = math.MaxInt
	}
	return s
}

// Shape returns the tree to export for t, or nil for none, and a receipt of what was left out.
// Both are valid until the next call.
func (s *Shaper) Shape(t *model.Trace) (*Node, model.Receipt) {
	s.reset()
	whole := s.build(t)
	s.pinOutermost(whole)
	limit := s.maxSpans
	if t.Placed && limit < math.MaxInt {
		// A branch that does not fit leaves room for those to come.
		limit -= s.spansIn(t.ID)
		if whole.spans > limit && limit < s.maxSpans {
			limit /= 2
		}
	}
	n := s.fit(whole, limit)
	switch {
	case s.admit(t, n):
		if n.spans > limit {
			n = s.shed(n)
		}
	case t.Placed || t.Anchor:
		n = s.shed(n)
		s.limiter.charge(n.spans)
	default:
		s.OverRate += t.Root.Events()
		return nil, model.Receipt{Dropped: true}
	}
	if t.Placed && s.maxSpans < math.MaxInt {
		s.noteSpans(t.ID, n.spans)
	}
	var receipt model.Receipt
	if n != whole {
		s.account(n)
		if t.AwaitsWork {
			receipt.Hidden = hidden(whole, n)
		}
	}
	return n, receipt
}

// pinOutermost is for the program's ranges directly under a caller's span. So many that they alone
// would fill the trace are folded like any others.
func (s *Shaper) pinOutermost(root *Node) {
	if root.IsSpan() {
		return
	}
	outermost := slices.DeleteFunc(slices.Clone(root.Children), func(n *Node) bool { return !n.isProgramRange() })
	for _, n := range outermost {
		n.pinned = n.pinned || len(outermost) <= max(s.maxSpans/2, 1)
	}
}

// Forget drops a process's history once t ends it. Call it for each trace that is not given to Shape.
func (s *Shaper) Forget(t *model.Trace) {
	if t.Root.Kind == model.ProcessSpan {
		delete(s.history, t.Process)
	}
}

func (s *Shaper) fit(whole *Node, limit int) *Node {
	if s.maxSpans == math.MaxInt {
		return whole
	}
	n := s.fold(whole, rule{})
	for _, r := range rules {
		if n.spans <= limit {
			return n
		}
		n = s.fold(whole, r)
	}
	if n.spans > limit {
		n = s.trim(n, limit)
	}
	return n
}

func (s *Shaper) admit(t *model.Trace, n *Node) bool {
	s.Forget(t)
	if s.limiter.rate < 0 {
		return true
	}
	s.limiter.offer(t.Root.End+t.Epoch, n.spans)
	if t.Anchor {
		s.limiter.charge(n.spans)
		return true
	}
	h := s.history[t.Process]
	if h == nil {
		h = new(history)
		s.history[t.Process] = h
	}
	subject := n
	if !n.IsSpan() && len(n.Children) > 0 {
		subject = n.Children[0]
	}
	like := s.likeness(subject)
	window := subject.Kind == Host && subject.Range.Kind == model.Window
	return s.limiter.admit(n.spans, t.SampleKey, h.urgency(seriesOf(like.name, window), subject, n.notable))
}

// account counts the events that a tree has folded or shed.
func (s *Shaper) account(shaped *Node) {
	shaped.Walk(func(n *Node) {
		s.OverRate += n.Omitted
		if n.Fold.Count > 0 {
			s.Folded += n.Events
		}
	})
}

// hidden returns the ranges that have a span of their own in whole, but none in shaped.
func hidden(whole, shaped *Node) map[*model.Range]bool {
	ranges := map[*model.Range]bool{}
	whole.Walk(func(n *Node) {
		if n.Kind == Host {
			ranges[n.Range] = true
		}
	})
	shaped.Walk(func(n *Node) {
		if n.Kind == Host && n.Fold.Count == 0 {
			delete(ranges, n.Range)
		}
	})
	return ranges
}

func (s *Shaper) spansIn(id model.TraceID) int { return cmp.Or(s.shared[0][id], s.shared[1][id]) }

func (s *Shaper) noteSpans(id model.TraceID, spans int) {
	spans += s.spansIn(id)
	if s.shared[0] == nil || len(s.shared[0]) >= maxShared {
		s.shared[0], s.shared[1] = map[model.TraceID]int{}, s.shared[0]
	}
	s.shared[0][id] = spans
}
