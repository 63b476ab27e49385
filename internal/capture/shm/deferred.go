package shm

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// clockError is how long after its submission a deferred event may appear to end, because of error in
// converting its clock. An event that ends later is not on the clock that the program declared.
const clockError = int64(10 * time.Millisecond)

// decodeDeferred handles a deferred event, and reports whether its record was well formed. An event
// whose times cannot be converted is counted as lost, because a guess could put it anywhere.
func (d *decoder) decodeDeferred(h event.Header, r *RawAnnotation, text, tail []byte) bool {
	clock, payloads, ok := load[RawTimeMap](tail)
	if !ok {
		return false
	}
	d.facts = d.payloads.decodeDeferred(&d.texts, payloads)
	from, to, isMark, hasTimes := d.facts.times.interval()
	start, end := monotonic(&clock, from), monotonic(&clock, to)
	earliest := int64(1)
	if clock.Assumed != 0 {
		earliest = d.started // nvtxTimestampGet cannot have returned an earlier time.
	}
	if !hasTimes || start < earliest || end < start || end > h.Time+clockError {
		d.handle(&event.Loss{Header: h, Reason: event.LostUnsupported, Count: 1})
		return true
	}
	e := &d.deferred
	e.Header, e.Start, e.End, e.Mark = h, min(start, h.Time), min(end, h.Time), isMark
	d.annotate(&e.Annotation, r, d.message(r, text))
	d.handle(e)
	return true
}

// monotonic converts a time on the program's clock. It returns 0 for one that is out of range.
func monotonic(clock *RawTimeMap, ticks int64) int64 {
	elapsed := ticks - clock.Ticks
	if clock.Slope != 1 {
		scaled := math.Round(float64(elapsed) * float64(clock.Slope))
		if math.IsNaN(scaled) || math.Abs(scaled) > 1<<62 {
			return 0
		}
		elapsed = int64(scaled)
	}
	return clock.Monotonic + elapsed
}

// timestamps holds the times that a deferred event's payloads contain.
type timestamps struct {
	begin, end, mark timestamp
	unlabelled       [2]int64 // times that the schema does not label as begin, end or mark
	unlabelledCount  int
}

type timestamp struct {
	ticks int64
	known bool
}

// add records a timestamp, and reports whether its flags label it as the event's begin, end or mark.
func (t *timestamps) add(flags uint32, ticks int64) bool {
	switch flags & entryEvent {
	case eventBegin:
		t.begin = timestamp{ticks, true}
	case eventEnd:
		t.end = timestamp{ticks, true}
	case eventMark:
		t.mark = timestamp{ticks, true}
	case 0:
		if t.unlabelledCount < len(t.unlabelled) {
			t.unlabelled[t.unlabelledCount] = ticks
		}
		t.unlabelledCount++
		return false
	default:
		return false
	}
	return true
}

// interval returns the event's times. ok is false if they describe neither a whole range nor a mark.
func (t *timestamps) interval() (from, to int64, isMark, ok bool) {
	switch {
	case t.begin.known || t.end.known:
		return t.begin.ticks, t.end.ticks, false, t.begin.known && t.end.known
	case t.mark.known:
		return t.mark.ticks, t.mark.ticks, true, true
	case t.unlabelledCount == 1:
		return t.unlabelled[0], t.unlabelled[0], true, true
	}
	return t.unlabelled[0], t.unlabelled[1], false, t.unlabelledCount == 2
}
