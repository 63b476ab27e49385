package recording

import (
	"reflect"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	batches = 3
	// Smaller batches cost more in wake-ups, and larger ones do not fit the processor's cache. If there are
	// several readers, maxBatch is divided among those that are read at one time.
	maxBatch = 8192
)

// A Reader reads the recording of one run. It reports missing or damaged data in the stream itself, as a
// [job.Break] and a warning in an [event.Notice].
//
// Decoding is a third of a report's work, so a goroutine does it a little ahead.
type Reader struct {
	path        string
	rotated     bool
	origin      Origin
	size        int64
	unstarted   *decoder // nil once its goroutine runs
	batchSize   int
	full, spare chan *batch
	current     *batch
	unread      []event.Event // the events of the current batch that Next has not returned
}

// A batch is a run of consecutive events, which the decoding goroutine hands over together.
type batch struct {
	events []event.Event
	err    error // the error that follows the events, if any
	done   int64 // the bytes that had been read at the batch's end

	// pools holds, for each tag, the events that are reused each time the batch is filled.
	pools [len(types)]struct {
		events []event.Event
		used   int
	}
}

func newReader(parts []*part, readers int) *Reader {
	d := newDecoder(parts)
	r := &Reader{
		path: d.path, rotated: d.first > 0, origin: parts[0].origin, unstarted: d, batchSize: maxBatch / min(readers, MaxSideBySide),
		full: make(chan *batch, batches), spare: make(chan *batch, batches), current: new(batch),
	}
	for _, p := range parts {
		r.size += p.size
	}
	for range batches - 1 {
		r.spare <- new(batch)
	}
	return r
}

// start begins to decode, unless that has been done. A reader that waits for its turn takes next to no memory.
func (r *Reader) start() {
	d, size, full, spare := r.unstarted, r.batchSize, r.full, r.spare
	if d == nil {
		return
	}
	r.unstarted = nil
	go func() {
		defer d.close()
		for b := range spare {
			err := b.fill(d, size)
			full <- b
			if err != nil {
				return
			}
		}
	}()
}

// fill decodes up to size events. It stops early at the end of a block, since reading the next may block for long.
func (b *batch) fill(d *decoder, size int) error {
	b.events = b.events[:0]
	for tag := range b.pools {
		b.pools[tag].used = 0
	}
	for len(b.events) == 0 || len(b.events) < size && d.ready() {
		ev, err := d.next(b)
		b.err = err
		if err != nil {
			break
		}
		b.events = append(b.events, ev)
	}
	b.done = d.progress()
	return b.err
}

// newEvent returns an event of that tag's type to decode into.
func (b *batch) newEvent(tag uint64) event.Event {
	r := &b.pools[tag]
	if r.used == len(r.events) {
		r.events = append(r.events, reflect.New(reflect.TypeOf(types[tag]).Elem()).Interface().(event.Event))
	}
	r.used++
	return r.events[r.used-1]
}

// Path returns the name of the recording.
func (r *Reader) Path() string { return r.path }

// LacksBeginning reports whether the oldest parts of the recording are gone.
func (r *Reader) LacksBeginning() bool { return r.rotated }

// Progress returns how many bytes have been read, and how many there are if that is known.
func (r *Reader) Progress() (done, size int64) { return r.current.done, r.size }

// Close releases the files. It must be the last call.
func (r *Reader) Close() {
	if r.unstarted != nil {
		r.unstarted.close()
	}
	close(r.spare)
}

// Origin returns where and when the run began.
func (r *Reader) Origin() Origin { return r.origin }

// Ready reports whether Next can return without waiting for its input.
func (r *Reader) Ready() bool { return len(r.unread) > 0 }

// Next returns an event that is valid until the next call, or an error, which at the end is io.EOF.
func (r *Reader) Next() (event.Event, error) {
	for len(r.unread) == 0 {
		if err := r.current.err; err != nil {
			r.current, r.unread, r.spare = &batch{err: err, done: r.current.done}, nil, make(chan *batch) // this frees the events
			return nil, err
		}
		r.start()
		r.spare <- r.current
		r.current = <-r.full
		r.unread = r.current.events
	}
	ev := r.unread[0]
	r.unread = r.unread[1:]
	return ev, nil
}
