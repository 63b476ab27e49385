package shape

import (
	"hash/maphash"
	"math"

	"github.com/gpuspan/gpuspan/internal/model"
)

// An urgency says how much a trace deserves to be kept when most are not.
// It rises by one each time that the trace's duration doubles, without end.
type urgency int

const (
	ordinary urgency = iota
	unusual              // rare, or twice as slow as usual
	alarming urgency = 3 // something in it failed, or it is eight times as slow
)

const (
	firstFew  = 3  // this many traces at the start of a series count as rare
	rareGap   = 64 // a trace is also rare if this many have passed since the previous one of its series
	maxSeries = 1 << 12
)

// A history knows what is usual for one process's traces.
type history struct {
	series map[seriesKey]*series
	traces uint64
	rank   rankHistory
}

// A seriesKey has only a hash of the pattern, which may be long.
type seriesKey struct {
	pattern uint64
	window  bool
	loop    int // the number of a step's loop, from 1
}

var patternSeed = maphash.MakeSeed()

func seriesOf(pattern string, window bool, step *model.Stretch) seriesKey {
	key := seriesKey{pattern: maphash.String(patternSeed, pattern), window: window}
	if step != nil {
		key.loop = step.Loop.Number + 1
	}
	return key
}

type series struct {
	count, latest   uint64
	host, gpu, step typical
}

// note counts an occurrence of a series in the latest trace.
func (h *history) note(key seriesKey) (_ *series, rare bool) {
	s := h.series[key]
	if s == nil {
		if h.series == nil || len(h.series) >= maxSeries {
			h.series = map[seriesKey]*series{}
		}
		s = new(series)
		h.series[key] = s
	}
	s.count++
	rare = s.count <= firstFew || h.traces-s.latest >= rareGap
	s.latest = h.traces
	return s, rare
}

// urgency notes a trace whose root is n. The step is nil unless the trace is one.
func (h *history) urgency(key seriesKey, n *Node, step *model.Stretch, failed bool) urgency {
	h.traces++
	s, rare := h.note(key)
	doublings := max(s.host.observe(n.End-n.Start, s.count), s.gpu.observe(n.Busy, s.count))
	if step != nil { // a step may be slow outside its range
		doublings = max(doublings, s.step.observe(step.Duration(), s.count))
	}
	u := urgency(max(doublings, 0))
	switch {
	case failed:
		return max(u, alarming)
	case rare:
		return max(u, unusual)
	}
	return u
}

// A typical is a running estimate of the median of some durations, as its logarithm to base two.
type typical float64

// observe takes the count'th duration, and returns how many doublings it is above the typical one.
func (t *typical) observe(ns int64, count uint64) (doublings float64) {
	const least = 1000 // below a microsecond, all is noise
	value := typical(math.Log2(float64(max(ns, least))))
	if count == 1 {
		*t = value
	}
	above := value - *t
	if count <= firstFew { // the first are slow while the program warms up
		*t = min(*t, value)
	} else {
		*t += max(-1, min(above, 1)) / typical(min(count, 32))
	}
	return float64(above)
}
