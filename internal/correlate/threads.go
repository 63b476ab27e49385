package correlate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A thread is a thread of a traced process. Each field from call on belongs to the file that declares its type.
type thread struct {
	model.Thread
	ids      sequence
	ended    bool
	launches bool         // it has given the GPU work
	left     int64        // when it last returned from a call
	sample   event.Sample // the latest; its Time is 0 if the thread has made a call since
	shortage *shortage    // a lack of GPU memory from which it has not been seen to recover

	open        list        // its open ranges in the order begun, without those that are suspended
	stacks      domainLists // its pushed ranges
	activeSince uint64      // the order of the range that last made open not empty
	openAtGap   uint64      // the order of the process's latest range when the thread last lost events

	call     currentCall
	overlap  threadOverlap
	callers  callers
	role     threadRole
	progress threadProgress

	operators operatorRanges
	forward   forwardThread
	backward  backwardCaller
	xla       xlaRanges
}

// threads holds a process's living threads.
type threads struct {
	byID   map[uint32]*thread
	latest *thread // the thread of the previous event
}

func newThreads() threads { return threads{byID: map[uint32]*thread{}} }

// find returns a living thread, or nil.
func (all *threads) find(id uint32) *thread { return all.byID[id] }

// each yields the threads in any order.
func (all *threads) each(yield func(*thread) bool) { maps.Values(all.byID)(yield) }

func (all *threads) sorted() []*thread {
	return slices.SortedFunc(all.each, func(a, b *thread) int { return cmp.Compare(a.ID, b.ID) })
}

// lastSample returns the sample of the thread that last left a call, not counting helpers. It is zero if there is none.
func (all *threads) lastSample() (sample event.Sample) {
	var left int64
	for _, t := range all.sorted() {
		if t.left > left && !t.isHelper() {
			sample, left = t.sample, t.left
		}
	}
	if sample.Time == 0 {
		return event.Sample{}
	}
	return sample
}

// thread returns the thread of an event, and makes it if this is its first.
func (p *process) thread(h *event.Header) *thread {
	all := &p.threads
	if all.latest != nil && all.latest.ID == h.Thread {
		return all.latest
	}
	t := all.byID[h.Thread]
	if t == nil {
		t = &thread{Thread: model.Thread{ID: h.Thread}, ids: sequence(p.seed.Derive(uint64(h.Thread), uint64(h.Time)))}
		all.byID[h.Thread] = t
		if name, ok := p.TakeThreadName(h.Thread); ok {
			p.nameThread(t, name)
		}
	}
	all.latest = t
	return t
}

// startThread prefers a name that the program has given the thread to the one in e.
func (p *process) startThread(e *event.ThreadStart) {
	p.endThread(&e.Header)
	t := p.thread(&e.Header)
	t.Name = cmp.Or(t.Name, e.Name)
	p.helpers.learnRole(t, e.Name, p.run.config.HelperThreads)
}

// name takes a name that the program has given to anything.
func (p *process) name(e *event.Name) {
	t := p.threads.find(uint32(e.ID))
	if e.Of == event.NamedThread && t != nil {
		p.nameThread(t, e.Text)
	} else {
		p.SetName(e)
	}
}

func (p *process) nameThread(t *thread, name string) {
	t.Name = name
	p.helpers.learnRole(t, name, p.run.config.HelperThreads)
}

// endThread leaves the thread's started ranges open, because another thread may end them.
func (p *process) endThread(h *event.Header) {
	t := p.threads.find(h.Thread)
	if t == nil {
		return
	}
	p.abortCall(t, h.Time)
	p.closeAll(t.stacks.ranges(), h.Time, true)
	t.ended = true
	p.watchdog.endThread(t)
	p.helpers.updateCandidate(t)
	delete(p.threads.byID, h.Thread)
	p.threads.latest = nil
}

// sampled takes a sample of a thread that is away from CUDA. A sample is no span, so the ledger does not count it.
func (p *process) sampled(e *event.Sample) {
	t := p.threads.find(e.Thread)
	if t == nil || t.inCall() || p.capture.Off() {
		return
	}
	t.sample = *e
	p.backwardCallers.noteSample(p, t, e)
	p.steps.Sample(e, t.left, t.isHelper())
}

// gap is called when a thread has lost events because the buffer was full.
func (p *process) gap(t *thread, e *event.Gap) {
	p.abortCall(t, e.Time)
	p.steps.Hole(e.Time)
	p.backwardCallers.forget(p)
	t.openAtGap = p.open.latestOrder()
	r := p.parentFor(t)
	if r != nil {
		r.Incomplete = true
	}
	// It is unknown which range lost its end, and one that was left open would adopt all that follows.
	if e.LostEnd {
		p.closeAll(p.open.allStarted(), e.Time, true)
	}
}
