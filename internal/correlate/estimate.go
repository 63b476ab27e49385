package correlate

import "github.com/gpuspan/gpuspan/internal/model"

// An estimator counts the calls between windows by their correlation ids, which go on rising, and
// takes them to be like those of the window before. Going by time would be far too low for a
// program that is often idle, since a budget captures all of its idle time.
type estimator struct {
	current, previous sample  // work comes late, so it may be for either
	newest            uint64  // correlation id
	rate              float64 // calls a nanosecond, in the latest skip that they were counted for
	counted           bool    // there has been one
	interrupted       bool    // by a pause, whose calls do not count

	skipped   int64
	ops, time float64 // of the windows before those, and what followed them
}

// A sample is a window of capture.
type sample struct {
	first, last int64 // calls
	calls, ops  uint64
	time        int64

	skipped int64   // the time after it
	missed  float64 // calls in that time
}

// repeats returns how many times over the window's work is taken to have run in the time after it.
// No more fits than would fill that time: a small launch may have been taken for a large graph.
func (w *sample) repeats() float64 {
	n := w.missed / float64(max(w.calls, 1))
	// Work that overlaps, on several streams or GPUs, takes less time than its sum.
	if each := min(w.time, w.last-w.first); each > 0 {
		n = min(n, float64(w.skipped)/float64(each))
	}
	return n
}

// skip is for a time without capture that has ended.
func (e *estimator) skip(length int64, thrifty bool) {
	if e.interrupted = e.interrupted || !thrifty; thrifty {
		e.skipped, e.current.skipped = e.skipped+length, e.current.skipped+length
	}
}

// call is for each that is seen. A new window begins with the first after a skip.
func (e *estimator) call(correlation uint64, at int64) {
	ahead := uint64(max(int64(correlation-e.newest), 0))
	if w := &e.current; w.skipped > 0 || e.interrupted || w.calls == 0 {
		if w.calls > 0 && !e.interrupted {
			e.rate, e.counted = float64(max(ahead, 1)-1)/float64(w.skipped), true
		}
		e.closeWindow()
		e.current.first, e.newest, ahead = at, correlation-1, 1
	}
	e.current.last, e.current.calls, e.newest = at, e.current.calls+ahead, e.newest+ahead
}

func (e *estimator) ran(launched, duration int64) {
	w := &e.current
	if launched < w.first {
		w = &e.previous
	}
	w.ops, w.time = w.ops+1, w.time+duration
}

// closeWindow goes by the latest rate of calls where no id has told their number.
func (e *estimator) closeWindow() {
	w, before := &e.current, &e.previous
	if !e.counted && w.last > w.first {
		e.rate = float64(w.calls-1) / float64(w.last-w.first)
	}
	w.missed = e.rate * float64(w.skipped)
	scale := 1 + before.repeats()
	e.ops, e.time = e.ops+scale*float64(before.ops), e.time+scale*float64(before.time)
	e.previous, e.current, e.interrupted = *w, sample{}, false
}

func (e *estimator) addTo(total *model.Estimate) {
	e.closeWindow()
	e.closeWindow()
	total.Ops, total.Time = total.Ops+uint64(e.ops+0.5), total.Time+int64(e.time+0.5)
	total.Skipped = max(total.Skipped, e.skipped)
}
