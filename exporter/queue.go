package exporter

import (
	"iter"
	"runtime"
	"time"
)

// Export queues all the spans of a trace. If 64 MiB are waiting already, it waits at most a second for
// room, and then drops the whole trace. Each Span may be reused as soon as it has been yielded.
// The iterator must not call e's methods.
func (e *Exporter) Export(trace iter.Seq[*Span]) {
	e.encoding.Lock()
	defer e.encoding.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	admitted := e.admit()
	for s := range trace {
		switch {
		case !admitted:
			e.stats.Dropped.add(Count{1, s.Weight})
		case e.closed:
			e.stats.Undelivered.add(Count{1, s.Weight})
		case !e.add(s):
			e.stats.Rejected.add(Count{1, s.Weight})
		case e.filling == nil: // so that a sender can take the full batch
			e.mu.Unlock()
			runtime.Gosched()
			e.mu.Lock()
		}
	}
}

// admit reports whether the queue has room for a trace, after waiting for as long as that is allowed.
// The caller must hold e.mu.
func (e *Exporter) admit() bool {
	full := func() bool { return e.queued >= e.config.queueSize && !e.closed }
	if !full() {
		return true
	}
	if e.config.blocking {
		for full() {
			e.changed.Wait()
		}
		return true
	}
	began := time.Now()
	e.waitAllowance = min(e.waitAllowance+began.Sub(e.lastWait)/10, maxWaitAllowance)
	e.lastWait = began
	if e.waitAllowance < time.Millisecond {
		return false
	}
	defer time.AfterFunc(e.waitAllowance, func() { e.update(func() {}) }).Stop()
	for full() && time.Since(began) < e.waitAllowance {
		e.changed.Wait()
	}
	e.lastWait = time.Now()
	e.waitAllowance -= e.lastWait.Sub(began)
	return !full()
}

// add encodes s into the batch that is being filled, and reports false if s is too large for any batch.
// The caller must hold e.mu.
func (e *Exporter) add(s *Span) (fits bool) {
	if e.filling == nil {
		e.filling, _ = e.spare.Get().(*batch)
		if e.filling == nil {
			e.filling = new(batch)
		}
		e.timer.Reset(flushInterval)
	}
	fits = e.filling.add(s, e.limits)
	if e.filling.size >= min(batchSize, e.tooLarge/2) {
		e.flush()
		e.changed.Broadcast()
	}
	return fits
}

// flush moves the batch that is being filled to the queue. The caller must hold e.mu.
func (e *Exporter) flush() {
	if e.filling != nil && e.filling.count.Spans == 0 {
		e.filling = nil
	} else if e.filling != nil {
		e.queue = append(e.queue, e.filling)
		e.queued += e.filling.size
		e.filling = nil
	}
}

// next waits until more than that many bytes are queued, and takes the oldest batch. Once the
// Exporter is closed, it returns nil instead of waiting.
func (e *Exporter) next(above int) *batch {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.queue) == 0 || e.queued <= above {
		if e.closed {
			return nil
		}
		e.changed.Wait()
	}
	b := e.queue[0]
	e.queue[0], e.queue = nil, e.queue[1:]
	return b
}

// release frees a batch's room in the queue, once its spans are accounted for.
func (e *Exporter) release(b *batch) {
	e.update(func() { e.queued -= b.size })
	b.reset()
	e.spare.Put(b)
}
