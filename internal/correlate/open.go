package correlate

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	// Beyond this many bytes of open ranges, the oldest is ended. A program gets there by forgetting to end its ranges.
	maxOpenBytes = 128 << 20
	// An open range takes rangeBytes besides its text, and a container takes containerBytes more.
	rangeBytes, containerBytes = 640, 512
)

// openRanges knows which of a process's ranges are open. Adding or removing one takes the same time
// however many there are.
type openRanges struct {
	all       list       // in the order begun
	young     *rangeNode // the first of all that is not a container; those before it all are
	opened    uint64     // how many ranges have ever been opened
	bytes     int
	compilers int // how many are a compiler's

	started         map[uint64]*rangeNode // by id
	startedByDomain domainLists
	earlyEnd        event.RangeEnd // the latest end that matched no range

	// A range whose order is at most one of these was open while capture was off, or during a pause.
	lastUntraced, lastPaused uint64
}

func newOpenRanges() openRanges { return openRanges{started: map[uint64]*rangeNode{}} }

// nextOrder returns the order of a new range.
func (o *openRanges) nextOrder() uint64 {
	o.opened++
	return o.opened
}

func (o *openRanges) latestOrder() uint64 { return o.opened }

// add registers r with its process and its domain. The caller adds it to its thread's open list.
func (o *openRanges) add(r *rangeNode) {
	if r.Kind == model.Pushed {
		r.peers = r.thread.stacks.of(r.Domain)
	} else {
		r.peers = o.startedByDomain.of(r.Domain)
		o.started[r.key] = r
	}
	r.peers.append(r, inDomain)
	o.all.append(r, inProcess)
	if o.young == nil {
		o.young = r
	}
	if r.Source == naming.Compiler {
		o.compilers++
	}
	o.charge(r, rangeBytes+r.textBytes())
}

// remove undoes add.
func (o *openRanges) remove(r *rangeNode) {
	if r.Kind == model.Started {
		delete(o.started, r.key)
	}
	r.peers.remove(r, inDomain)
	if o.young == r {
		o.young = r.links[inProcess].next
	}
	o.all.remove(r, inProcess)
	if r.Source == naming.Compiler {
		o.compilers--
	}
	o.bytes -= int(r.bytes)
}

func (o *openRanges) charge(r *rangeNode, bytes int) {
	r.bytes += int32(bytes)
	o.bytes += bytes
}

// tooMany reports whether the open ranges take more than maxOpenBytes.
func (o *openRanges) tooMany() bool { return o.bytes > maxOpenBytes }

// oldest returns the open range that was begun first, or nil.
func (o *openRanges) oldest() *rangeNode { return o.all.first }

// oldestYoung returns the oldest open range that is not a container, or nil.
func (o *openRanges) oldestYoung() *rangeNode { return o.young }

// takeOldestYoung returns that range, which the caller must make a container.
func (o *openRanges) takeOldestYoung() *rangeNode {
	r := o.young
	o.young = r.links[inProcess].next
	o.charge(r, containerBytes)
	return r
}

// each yields the open ranges in the order begun.
func (o *openRanges) each(yield func(*rangeNode) bool) {
	for r := o.all.first; r != nil; r = r.links[inProcess].next {
		if !yield(r) {
			return
		}
	}
}

// findStarted returns the open started range with that id, or nil.
func (o *openRanges) findStarted(id uint64) *rangeNode { return o.started[id] }

func (o *openRanges) anyStarted() bool { return len(o.started) > 0 }

func (o *openRanges) allStarted() []*rangeNode { return o.startedByDomain.ranges() }

func (o *openRanges) startedIn(domain string) []*rangeNode {
	return o.startedByDomain.appendTo(nil, domain)
}

// noteEarlyEnd keeps an end that matched no range. An end on another thread can be stamped a few cycles
// before its start.
func (o *openRanges) noteEarlyEnd(e *event.RangeEnd) { o.earlyEnd = *e }

// earlyEndOf returns the end of the range that e starts, if that has already come. Otherwise it returns nil.
func (o *openRanges) earlyEndOf(e *event.RangeStart) *event.RangeEnd {
	end := &o.earlyEnd
	if end.ID == e.ID && end.Thread != e.Thread && e.Time-end.Time < int64(time.Microsecond) {
		return end
	}
	return nil
}

// compiling reports whether what t does now is a compiler's own doing.
func (o *openRanges) compiling(t *model.Thread) bool {
	return o.compilers > 0 && t != nil && t.Compiler
}

// flagAll arranges for all the ranges that are open now to be flagged as untraced, and also as incomplete
// if the process is paused. They get the flags from applyFlags, so that this takes constant time.
func (o *openRanges) flagAll(paused bool) {
	o.lastUntraced = o.opened
	if paused {
		o.lastPaused = o.opened
	}
}

// applyFlags must be called when r ends.
func (o *openRanges) applyFlags(r *rangeNode) {
	r.Untraced = r.Untraced || r.order <= o.lastUntraced
	r.Incomplete = r.Incomplete || r.order <= o.lastPaused
}

// above returns the next range that r's thread began, among those that it is still in, or nil.
func (r *rangeNode) above() *rangeNode {
	if r.suspension != nil {
		return nil
	}
	return r.links[onThread].next
}

// below is the reverse of above.
func (r *rangeNode) below() *rangeNode {
	if r.suspension != nil {
		return nil
	}
	return r.links[onThread].prev
}

// pushed returns t's innermost pushed range, or nil.
func (t *thread) pushed() *rangeNode {
	top := t.open.last
	if top == nil || top.Kind == model.Pushed {
		return top
	}
	return top.under
}
