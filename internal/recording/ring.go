package recording

import (
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
)

// RingTime is how much of a run's progress a [Ring] keeps at least, if that fits.
const RingTime = 30 * time.Second

// The least and the default size of a [Ring].
const (
	MinRingSize     = 1 << 20
	DefaultRingSize = 128 << 20
)

const (
	// A section ends after sectionTime, or when its events take this share of the ring.
	sectionTime     = int64(10 * time.Second)
	sectionsPerRing = 8
)

// A Ring keeps the end of a run in memory. It holds a series of sections. Like a part of a rotated recording,
// each begins by restating what is open, so that the sections before it can be dropped.
type Ring struct {
	// Restate is as in [Writer].
	Restate func(process uint32) []event.Event
	// Progress, if set, returns when the run last made progress. The ring keeps the [RingTime] before that, and all since.
	Progress func() int64

	limit, size int64
	blockSize   int
	encoder     *encoder
	checkpoint  checkpoint
	sections    []*ringSection // from the oldest; never empty
	due         bool           // the newest section is complete
	now         int64          // the time of the latest watermark
	holdUntil   int64          // until then, sections are dropped only for want of room
	scratch     []byte
}

type ringSection struct {
	number           uint64
	began            int64
	restated, events []*ringBlock
	size, eventsSize int64
}

// NewRing returns a Ring that holds up to size bytes.
func NewRing(size int64) (*Ring, error) {
	if size < MinRingSize {
		return nil, fmt.Errorf("the flight recorder's size must be %s or more, or 0 for none", display.Bytes(MinRingSize))
	}
	return &Ring{
		limit: size, blockSize: int(min(blockSize, size/16)), encoder: newEncoder(), sections: []*ringSection{{}},
		checkpoint: checkpoint{processes: map[uint32]*openProcess{}, maxBytes: maxOpenBytes},
	}, nil
}

// Write adds an event.
func (r *Ring) Write(ev event.Event) {
	if r.due && mayBeginPart(ev) {
		r.beginSection()
	}
	if !r.encoder.addLaunch(ev) {
		r.addOther(ev)
	}
	if r.full() {
		r.flush()
	}
}

func (r *Ring) addOther(ev event.Event) {
	r.encoder.addAny(ev)
	r.checkpoint.note(ev)
	// Only some events matter here.
	switch e := ev.(type) {
	case *job.Start:
		r.newest().began = e.Time
	case *event.Watermark:
		r.now = max(r.now, e.Time)
		// A long silence stays one section, or it would fill the ring with restatements.
		began := r.newest().began
		r.due = r.due || r.now-began >= sectionTime && r.progress() > began
	}
}

func (r *Ring) newest() *ringSection { return r.sections[len(r.sections)-1] }

func (r *Ring) progress() int64 {
	if r.Progress == nil {
		return r.now
	}
	return r.Progress()
}

func (r *Ring) full() bool {
	return r.encoder.size() >= r.blockSize || r.encoder.coder.stacks.frames >= blockFrames
}

// flush moves the encoder's events to the newest section.
func (r *Ring) flush() {
	e, s := r.encoder, r.newest()
	if e.size() == 0 {
		return
	}
	r.scratch = s2.Encode(r.scratch[:cap(r.scratch)], e.coder.data.bytes) //nolint:staticcheck // its successor would be one more module
	b := newRingBlock(e.head, r.scratch, e.coder.times.bytes)
	e.reset()
	r.size, s.size = r.size+b.size, s.size+b.size
	if b.head.restates {
		s.restated = append(s.restated, b)
	} else {
		s.events, s.eventsSize = append(s.events, b), s.eventsSize+b.size
		r.due = r.due || s.eventsSize >= r.limit/sectionsPerRing
	}
	for r.size > r.limit && len(r.sections) > 1 {
		r.dropOldest()
	}
}

func (r *Ring) dropOldest() {
	oldest := r.sections[0]
	for _, b := range slices.Concat(oldest.restated, oldest.events) {
		b.drop()
	}
	r.size -= oldest.size
	r.sections = slices.Delete(r.sections, 0, 1)
}

func (r *Ring) beginSection() {
	r.flush()
	s := &ringSection{number: r.newest().number + 1, began: r.now}
	r.sections, r.due = append(r.sections, s), false
	r.encoder.head.restates = true
	r.checkpoint.restate(r.now, r.Restate, func(e event.Event) {
		r.encoder.add(e)
		if r.full() {
			r.flush()
		}
	}, func() bool { return s.size >= r.limit/sectionsPerRing })
	r.flush()
	r.encoder.head.restates = false

	from := r.progress() - int64(RingTime)
	for r.now >= r.holdUntil && len(r.sections) > 1 && r.sections[1].began <= from {
		r.dropOldest()
	}
}
