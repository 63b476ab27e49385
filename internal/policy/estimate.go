package policy

import "github.com/gpuspan/gpuspan/internal/model"

// An estimator estimates the work that ran between capture periods. It counts the calls that it did not
// see by their correlation ids, which go on rising, and takes them to be like those of the period before.
// Scaling by time would give far too little for a program that is often idle, because a budget captures
// all of a program's idle time.
type estimator struct {
	current, previous period  // work is reported late, so it may belong to either
	newest            uint64  // the highest correlation id so far
	rate              float64 // calls a nanosecond, between the latest two periods whose ids could be compared
	counted           bool    // rate comes from correlation ids
	interrupted       bool    // capture has been off for another reason than the budget, and those calls do not count

	skipped   int64   // the total time between periods
	ops, time float64 // the estimate for all periods before previous, with the time after each
}

// A period is what was seen in one capture period.
type period struct {
	first, last int64 // the times of the first and last call
	calls, ops  uint64
	time        int64 // the sum of the work's durations

	skipped int64   // the time from this period to the next
	missed  float64 // the calls in that time
}

// repeats returns how many times the period's work is taken to have run again in the time after it.
// That is never more than fits in the time, because a small launch may have been taken for a large graph.
func (p *period) repeats() float64 {
	n := p.missed / float64(max(p.calls, 1))
	// Work that overlaps, on several streams or GPUs, takes less time than its sum.
	each := min(p.time, p.last-p.first)
	if each > 0 {
		n = min(n, float64(p.skipped)/float64(each))
	}
	return n
}

// skip takes the length of a time without capture, once that has ended.
func (e *estimator) skip(length int64, forBudget bool) {
	if !forBudget {
		e.interrupted = true
		return
	}
	e.skipped += length
	e.current.skipped += length
}

// call takes each call that is seen. The first call after a skip begins a new period.
func (e *estimator) call(correlation uint64, at int64) {
	ahead := uint64(max(int64(correlation-e.newest), 0))
	p := &e.current
	if p.skipped > 0 || e.interrupted || p.calls == 0 {
		if p.calls > 0 && !e.interrupted {
			e.rate, e.counted = float64(max(ahead, 1)-1)/float64(p.skipped), true
		}
		e.closePeriod()
		p.first, e.newest, ahead = at, correlation-1, 1
	}
	p.last = at
	p.calls += ahead
	e.newest += ahead
}

// ran takes each piece of work, with the time of its launch.
func (e *estimator) ran(launched, duration int64) {
	p := &e.current
	if launched < p.first {
		p = &e.previous
	}
	p.ops++
	p.time += duration
}

// closePeriod adds the previous period to the estimate, and makes the current one the previous. Where no
// correlation id has shown how many calls were missed, it goes by the latest rate of calls.
func (e *estimator) closePeriod() {
	p, before := &e.current, &e.previous
	if !e.counted && p.last > p.first {
		e.rate = float64(p.calls-1) / float64(p.last-p.first)
	}
	p.missed = e.rate * float64(p.skipped)
	scale := 1 + before.repeats()
	e.ops += scale * float64(before.ops)
	e.time += scale * float64(before.time)
	e.previous, e.current, e.interrupted = *p, period{}, false
}

// addTo closes both open periods, and adds the result to a run's total.
func (e *estimator) addTo(total *model.Estimate) {
	e.closePeriod()
	e.closePeriod()
	total.Ops += uint64(e.ops + 0.5)
	total.Time += int64(e.time + 0.5)
	total.Skipped = max(total.Skipped, e.skipped)
}
