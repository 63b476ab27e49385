package analysis

import (
	"fmt"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file is about turns that take far longer than the usual one, be they steps or requests.

// A slowness describes the slow turns of a histogram.
type slowness struct {
	sum           // of the slow turns
	of     uint64 // how many turns there are in all
	limit  int64  // no slow turn is shorter
	median int64
	usual  *band
	bands  []*band // of the slow turns
	worst  []turn  // from the slowest; perhaps not all
}

// slownessOf returns nil unless the slow turns add a fiftieth to the given time, and one of them 2 ms.
func slownessOf(turns *histogram, whole int64) *slowness {
	_, slow := turns.split()
	if len(slow) == 0 {
		return nil
	}
	s := &slowness{sum: sumOf(slow), bands: slow, of: turns.durations.Count, limit: slow[0].floor, median: turns.durations.Median(), usual: turns.usual()}
	s.worst = turns.slowest[:min(s.count, keptTurns)]
	if s.worst[0].duration()-s.median < int64(2*time.Millisecond) || !reaches(s.excess(), 0.02, whole) {
		return nil
	}
	return s
}

// excess returns the time that the slow turns took beyond the median. Turns that ran at once share theirs.
func (s *slowness) excess() int64 {
	excess := s.time - int64(s.count)*s.median
	for i := range s.worst {
		t := &s.worst[i]
		others := int64(s.alongside(t))
		excess -= (t.duration() - s.median) * others / (others + 1)
	}
	return excess
}

// alongside counts the other slow turns that ran during half of t.
func (s *slowness) alongside(t *turn) (count uint64) {
	for i := range s.worst {
		other := &s.worst[i]
		if other != t && 2*(min(t.end, other.end)-max(t.start, other.start)) >= t.duration() {
			count++
		}
	}
	return count
}

// extraCause returns the cause of idle time that the slow turns have most of, beyond the usual.
func (s *slowness) extraCause(u *model.Usage, count uint64) model.Cause {
	var extra model.Usage
	for cause, ns := range u.Idle {
		extra.Idle[cause] = ns - int64(count)*s.usual.mean(s.usual.Idle[cause])
	}
	return largestCause(&extra)
}

// extraTimes returns the time that slow steps spent at each site, beyond what as many usual ones do.
func (s *slowness) extraTimes() (times []siteTime) {
	for _, b := range s.bands {
		for _, t := range b.sites.list {
			i, isUsual := s.usual.sites.positions[t.siteKey]
			if isUsual {
				t.time -= int64(b.count) * s.usual.mean(s.usual.sites.list[i].time)
			}
			times = append(times, t)
		}
	}
	return times
}

// onGPU reports whether the GPU's work accounts for most of the slow turns' extra time.
func (s *slowness) onGPU() bool {
	return 2*(s.mean(s.Busy)-s.usual.mean(s.usual.Busy)) > s.mean(s.time)-s.median
}

// evidence counts the slow turns, and compares the slowest with the usual one.
func (s *slowness) evidence(plural string, name func(*turn) string) string {
	text := fmt.Sprintf("%s of %s %s took %s or more, against a usual %s.",
		display.Count(s.count), display.Count(s.of), plural, display.Duration(s.limit), display.Duration(s.median))
	if s.count == 1 {
		text = fmt.Sprintf("1 of %s %s took far longer than the usual %s.", display.Count(s.of), plural, display.Duration(s.median))
	}
	// Of turns that are slow in the same way, the slowest stands for all.
	explained := map[string]bool{}
	for i := range s.worst {
		t := &s.worst[i]
		comparison, way := s.compare(t)
		if !explained[way] {
			explained[way] = true
			text += fmt.Sprintf(" %s took %s: %s.", name(t), display.Duration(t.duration()), comparison)
		}
	}
	return text
}

// compare says where t's extra time went. way is the same for turns that are slow in the same way.
func (s *slowness) compare(t *turn) (comparison, way string) {
	extra, gpu := t.duration()-s.median, t.Busy-s.usual.mean(s.usual.Busy)
	switch {
	case t.Launches == 0 && s.usual.Launches == 0:
		comparison, way = display.Duration(extra)+" more on the host", "host"
	case 10*gpu >= 9*extra:
		comparison, way = display.Duration(gpu)+" more on the GPU, no more on the host", "GPU"
	case 10*gpu <= extra:
		comparison, way = display.Duration(extra)+" more on the host, the GPU the same", "host"
	default:
		comparison, way = fmt.Sprintf("%s more on the GPU and %s more on the host", display.Duration(gpu), display.Duration(extra-gpu)), "both"
	}
	detail, kind := s.detail(t, extra)
	return comparison + detail, way + kind
}

// detail returns a clause on what else sets t apart, if anything does, and the kind of that clause.
func (s *slowness) detail(t *turn, extra int64) (clause, kind string) {
	launches, others := s.usual.mean(int64(s.usual.Launches)), s.alongside(t)
	cause := s.extraCause(&t.Usage, 1)
	switch {
	case others > 0:
		return ", while " + display.Counted(others, "other") + " ran", "others"
	case launches > 0 && int64(t.Launches) >= 2*launches:
		return fmt.Sprintf(", with %.1f times as many operations", float64(t.Launches)/float64(launches)), "work"
	case 10*t.Loads.Time >= extra || t.Idle[model.IdleCompile] > extra/2:
		return ", and it loaded code", "code"
	case cause != model.IdleHost && 2*t.Idle[cause] > extra:
		return ", while the host was " + hostWas[cause], cause.String()
	}
	return "", ""
}

// advice says what to suspect, by where the slowest turns' extra time went.
func (s *slowness) advice(onHost, onGPU string) string {
	const timeline = " The timeline of report --html shows what happened then."
	onGPUs := 0
	for i := range s.worst {
		t := &s.worst[i]
		if 2*(t.Busy-s.usual.mean(s.usual.Busy)) > t.duration()-s.median {
			onGPUs++
		}
	}
	switch onGPUs {
	case 0:
		return onHost + timeline
	case len(s.worst):
		return onGPU + timeline
	}
	return onHost + " " + onGPU + timeline
}

// adviceAt returns what to do about a line that holds the host up now and then. Without one, it returns general.
func adviceAt(c *Culprit, general string) string {
	switch {
	case c.Stack == nil || c.After:
		return general
	case c.state == event.CollectingGarbage || c.state == event.WaitingForGIL:
		return adviceByState[c.state]
	}
	return "The slow ones spent their extra time at that line. Make it faster, do it less often, or move it to another thread or process."
}

// pauses are what typically holds a host up now and then.
var pauses = advice{
	native:  "reading or writing files, a lock, or another process on the same cores",
	python:  "reading or writing files, garbage collection, or another thread that holds the GIL",
	pytorch: "loading data, logging, garbage collection, or another thread that holds the GIL",
	jax:     "loading data, logging, garbage collection, or tracing for a new shape",
}
