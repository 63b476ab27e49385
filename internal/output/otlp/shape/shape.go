// Package shape arranges traces for reading, and fits them to the limits. It groups a step's work, folds traces
// with too many spans, and samples when there are too many spans a second. Like package correlate,
// it goes by the events' time alone.
package shape

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/memo"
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
	gained   int // spans, by the latest step that was arranged after the limiter had admitted it
	history  map[*model.Process]*history
	shared   [2]map[model.TraceID]int // the spans so far; the second is the older

	arena
	parents   []*Node // of the ranges that build is in
	depth     int     // of folds within folds
	patterns  naming.Patterns
	requests  memo.Cache[string, bool] // whether a pattern is a request's
	replays   map[*model.CapturedRange]*Node
	intervals []interval.Interval

	// These are for the groups of the current step.
	process  *model.Process
	room     int // for more spans; negative if the step will be folded
	launched map[*model.Thread]uint64
	byThread map[*model.Thread]*Node
	streams  map[model.Stream]*Node
	rows     map[string]*Node
	repeats  repeatFinder
}

// New returns a Shaper. A limit of 0 means the default, and a negative one none.
func New(maxTraceSpans, maxSpansPerSecond int) *Shaper {
	s := &Shaper{
		maxSpans: cmp.Or(maxTraceSpans, model.DefaultMaxTraceSpans),
		limiter:  newLimiter(cmp.Or(maxSpansPerSecond, DefaultMaxSpansPerSecond)),
		history:  map[*model.Process]*history{},
		replays:  map[*model.CapturedRange]*Node{},
		launched: map[*model.Thread]uint64{},
		byThread: map[*model.Thread]*Node{},
		streams:  map[model.Stream]*Node{},
		rows:     map[string]*Node{},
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
	if t.IsJobStep() {
		return s.shapeRank(t, whole)
	}
	s.pinOutermost(t, whole)
	limit := s.maxSpans
	if t.Placed && limit < math.MaxInt {
		// A branch that does not fit leaves room for those to come.
		limit -= s.spansSoFar(t.ID)
		if whole.spans > limit && limit < s.maxSpans {
			limit /= 2
		}
	}
	var n *Node
	var admitted bool
	if t.Step != nil && whole.spans <= limit && !t.Placed {
		// Arranging a step costs more than building it, and a busy program's steps are mostly left out. So the limiter
		// decides first, on the assumption that the step gains as many spans as the latest one did.
		built, expected := whole.spans, whole.spans+s.gained
		admitted = s.admit(t, whole, expected)
		if admitted {
			whole, n = s.arrange(t, whole, limit)
			s.gained = max(n.spans-built, 0)
			s.limiter.charge(n.spans - expected)
		}
	} else {
		whole, n = s.arrange(t, whole, limit)
		admitted = s.admit(t, n, n.spans)
	}
	switch {
	case admitted:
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
	return n, s.receipt(t, whole, n)
}

// receipt counts and lists what the tree n lacks of the whole tree.
func (s *Shaper) receipt(t *model.Trace, whole, n *Node) (receipt model.Receipt) {
	if n != whole {
		s.account(n)
		if t.AwaitsWork {
			receipt.Hidden = hidden(whole, n)
		}
	}
	if t.AwaitsWork && n.Range != t.Root { // the program's range has taken the step's place
		if receipt.Hidden == nil {
			receipt.Hidden = map[*model.Range]bool{}
		}
		receipt.Hidden[t.Root] = true
	}
	return receipt
}

// arrange returns a built tree as it is to be read, before and after it has been fitted to the limit.
// These are the same node if nothing was folded.
func (s *Shaper) arrange(t *model.Trace, built *Node, limit int) (whole, fitted *Node) {
	var summary []*Node
	if t.Step != nil {
		s.process = t.Process
		whole, summary = s.arrangeStep(t, built, limit)
	} else {
		whole, summary = built, s.summarizeRequest(t, built, limit)
	}
	fitted = s.fit(whole, limit-spansIn(summary))
	if len(summary) == 0 {
		return whole, fitted
	}
	fitted.Children = append(append(s.list(len(summary)+len(fitted.Children)), summary...), fitted.Children...)
	return whole, fitted.sumUp()
}

// pinOutermost is for the program's ranges directly under a caller's span, or under a step in a caller's
// trace. So many that they alone would fill the trace are folded like any others.
func (s *Shaper) pinOutermost(t *model.Trace, root *Node) {
	if root.IsSpan() && (t.Step == nil || !t.Placed) {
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

// admit reports whether the rate allows a trace whose root is n, and that will have that many spans.
func (s *Shaper) admit(t *model.Trace, n *Node, spans int) bool {
	s.Forget(t)
	if s.limiter.rate < 0 {
		return true
	}
	s.limiter.offer(t.Root.End+t.Epoch, spans)
	if t.Anchor || t.Share != nil {
		s.limiter.charge(spans)
		return true
	}
	return s.limiter.admit(spans, t.SampleKey, s.urgencyOf(t, n))
}

func (s *Shaper) historyOf(p *model.Process) *history {
	h := s.history[p]
	if h == nil {
		h = new(history)
		s.history[p] = h
	}
	return h
}

// urgencyOf notes a trace whose root is n in its process's history.
func (s *Shaper) urgencyOf(t *model.Trace, n *Node) urgency {
	h := s.historyOf(t.Process)
	subject := n
	if !n.IsSpan() && len(n.Children) > 0 {
		subject = n.Children[0]
	} else if t.StepRange != nil && n.Range != t.StepRange {
		subject = n.Children[stepRangeIn(t, n)]
	}
	like := s.likeness(subject)
	window := subject.Kind == Host && subject.Range.Kind == model.Window
	u := h.urgency(seriesOf(like.name, window, t.Step), subject, t.Step, n.notable)
	if t.Step != nil && s.holdsRareRange(t, h) {
		u = max(u, unusual)
	}
	return u
}

// holdsRareRange reports whether a step has an outermost range that few steps have, such as a checkpoint's.
func (s *Shaper) holdsRareRange(t *model.Trace, h *history) (holds bool) {
	for _, r := range t.Root.Ranges {
		if r.IsRange() && r.Source == naming.Program && r != t.StepRange {
			_, rare := h.note(seriesOf(s.patterns.Of(r.Label), false, t.Step))
			holds = holds || rare
		}
	}
	return holds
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

func (s *Shaper) spansSoFar(id model.TraceID) int { return cmp.Or(s.shared[0][id], s.shared[1][id]) }

func (s *Shaper) noteSpans(id model.TraceID, spans int) {
	spans += s.spansSoFar(id)
	if s.shared[0] == nil || len(s.shared[0]) >= maxShared {
		s.shared[0], s.shared[1] = map[model.TraceID]int{}, s.shared[0]
	}
	s.shared[0][id] = spans
}
