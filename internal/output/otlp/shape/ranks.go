package shape

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file shapes one rank's part of a trace that all ranks of a job add to. The agents cannot ask each other, so
// which steps are kept, and how many spans each rank may have, follow from what is the same on all of them.
//
// Each rank's row is a root of the trace. A common root would have to come from one rank, and would be missing
// exactly when that rank has died.

const (
	// If an equal share of the trace would be fewer spans than minShare, the ranks take turns to have turnSpans.
	minShare, turnSpans = 50, 120
	// rowDivisor divides the span rate to give the steps a second that are kept. An agent may have several ranks.
	rowDivisor = 32
	// slowDoublings is how much longer than usual a rank's own work must take for it to be slow: a fifth.
	slowDoublings = 0.263
	// detailPeriod is the longest that a rank which may be holding the others up goes without detail.
	detailPeriod = int64(time.Minute)
)

// A rankHistory knows what is usual for the steps of one rank's loop.
type rankHistory struct {
	loop  int
	count uint64
	mean  float64 // of the steps' durations
	own   typical

	nextDetail int64 // when detail is due again
}

// note takes a step, and reports whether the rank's own work was slow in it.
func (h *rankHistory) note(step *model.Stretch) (slow bool) {
	if h.count == 0 || h.loop != step.Loop.Number {
		*h = rankHistory{loop: step.Loop.Number, mean: float64(step.Loop.Usual)}
	}
	if step.Phase != model.Steady {
		return false
	}
	const memory = 64 // steps
	h.count++
	h.mean += (min(float64(step.Duration()), 2*h.mean+1) - h.mean) / float64(min(h.count, memory))
	return h.own.observe(step.Own(), h.count) > slowDoublings && mayHoldUp(step)
}

// mayHoldUp reports whether others may be waiting for the rank. A rank that has always been slow cannot know that it is,
// since it sees just what it would see in a healthy job. It knows only that it is not mostly waiting itself.
func mayHoldUp(step *model.Stretch) bool {
	return step.Phase == model.Steady && 4*step.Own() > step.Duration()
}

// shapeRank is like Shape, for a trace for which [model.Trace.IsJobStep] is true.
func (s *Shaper) shapeRank(t *model.Trace, built *Node) (*Node, model.Receipt) {
	u, h := s.urgencyOf(t, built), &s.historyOf(t.Process).rank
	slow := h.note(t.Step)
	if u == ordinary && !s.keepsStep(t, h) {
		s.OverRate += t.Root.Events()
		return nil, model.Receipt{Dropped: true}
	}
	row := s.node(Rank, t.Root.ID.Derive(rankSalt), t.Process.String(), t.Step.Start, t.Step.End)
	limit := s.detailOf(t)
	switch {
	case limit > 0:
	case slow || built.notable:
		limit, row.Apart = s.maxSpans, true
	case mayHoldUp(t.Step) && t.Step.End >= h.nextDetail:
		limit, row.Apart, u = min(turnSpans, s.maxSpans), true, max(u, unusual)
	}
	expected := min(built.spans+s.gained, limit)
	s.limiter.charge(1)
	if limit == 0 || !s.admitDetail(t, expected, u) {
		row.Apart, row.Omitted = false, t.Root.Events()
		s.OverRate += row.Omitted
		return row.sumUp(), model.Receipt{Dropped: true}
	}
	if t.Step.Phase == model.Steady {
		h.nextDetail = t.Step.End + detailPeriod
	}
	before := built.spans
	whole, n := s.arrange(t, built, limit)
	if n.spans > limit {
		n = s.shed(n)
	}
	s.gained = max(n.spans-before, 0)
	s.limiter.charge(n.spans - expected)
	row.Children = append(s.list(1), n)
	receipt := s.receipt(t, whole, n)
	receipt.Dropped = row.Apart // later work cannot link to t's id
	return row.sumUp(), receipt
}

func (s *Shaper) admitDetail(t *model.Trace, spans int, u urgency) bool {
	if s.limiter.rate < 0 {
		return true
	}
	s.limiter.offer(t.Root.End+t.Epoch, spans)
	return s.limiter.admit(spans, t.SampleKey, u)
}

// keepsStep reports whether every rank sends a row for t's step. It goes by the step's number and key, and by the
// pace of the job, rounded so coarsely that the ranks agree on it. What this agent has sent or missed plays no part.
func (s *Shaper) keepsStep(t *model.Trace, h *rankHistory) bool {
	perSecond := s.limiter.rate / rowDivisor
	if perSecond < 0 || float64(t.Step.Job.Number) < perSecond*burstSeconds {
		return true
	}
	share := math.Exp2(math.Floor(math.Log2(perSecond * time.Duration(h.mean).Seconds())))
	return float64(uint32(t.SampleKey)) < share*(1<<32)
}

// detailOf returns how many spans may go under t's row. Together with the rows, those of all ranks fit the limit.
func (s *Shaper) detailOf(t *model.Trace) int {
	place := t.Process.Place
	spare := s.maxSpans - place.Size
	switch {
	case s.maxSpans == math.MaxInt:
		return math.MaxInt
	case spare/place.Size >= minShare:
		return spare / place.Size
	case spare < 2:
		return 0
	}
	spans := min(turnSpans, spare)
	turn := (uint64(place.Rank) + model.Scramble(t.SampleKey)>>1) % uint64(place.Size)
	if turn < uint64(spare/spans) {
		return spans
	}
	return 0
}

// addCollective adds a node beside that of l.Work[i], if that work carries out a collective.
func (s *Shaper) addCollective(parent *Node, l *model.Launch, i int) {
	w := &l.Work[i]
	c := l.CollectiveOf(w)
	if c != nil {
		n := s.node(Collective, l.WorkID(i).Derive(collectiveSalt), c.Name(), w.Start, w.End)
		n.Launch, n.Work = l, w
		parent.adopt(n.sumUp())
	}
}
