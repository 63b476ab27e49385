package recording

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
)

// stoppedNotice ends a recording of format 1 that reached its size limit.
const stoppedNotice = "the recording stopped at its size limit, and lacks the rest of the run"

var errJoined = errors.New("this holds more than one recording, or one whose parts are out of order; name the files themselves, in place of joining them")

// A decoder turns the parts of one run into its stream.
type decoder struct {
	parts    []*part // the unfinished parts from the oldest; the first is being read
	done     int64   // bytes in the parts that have been read
	path     string
	finished string // the path of the last part that has been read
	coder    coder
	pending  []event.Event // events that the decoder adds to the stream, such as warnings

	first, expected uint64 // the numbers of the oldest part, and of the part that should come next
	begun           bool   // a block of the current part has been used
	ended           bool   // the job's End has been read
	stopped         bool   // the recording stopped at its size limit
	clock           event.Clock
	now             int64

	unknown                      unknownEvent
	unknownEvents, unknownFields uint64
}

func newDecoder(parts []*part) *decoder {
	d := &decoder{parts: parts, path: parts[len(parts)-1].path, coder: coder{reading: true}, first: parts[0].head.part}
	d.expected = d.first
	if d.first > 0 {
		d.warn("the beginning of the run is not in this recording, which was rotated")
	}
	return d
}

// progress returns how many bytes have been read.
func (d *decoder) progress() int64 {
	if len(d.parts) > 0 {
		return d.done + d.parts[0].offset
	}
	return d.done
}

func (d *decoder) close() { closeAll(d.parts) }

// ready reports whether next can return without reading its input.
func (d *decoder) ready() bool { return len(d.pending) > 0 || len(d.coder.data.rest()) > 0 }

// next returns the next event, which it decodes into one of b's. At the end the error is io.EOF.
func (d *decoder) next(b *batch) (event.Event, error) {
	for {
		switch {
		case len(d.pending) > 0:
			e := d.pending[0]
			d.pending = d.pending[1:]
			return e, nil
		case len(d.coder.data.rest()) > 0:
			e := d.decode(b)
			if e == &d.unknown {
				continue
			}
			if e != nil {
				return e, nil
			}
			d.coder.reset(nil, nil)
			d.reportDamage("a block before byte %d is malformed", d.parts[0].offset)
		case len(d.parts) == 0:
			return nil, io.EOF
		default:
			if err := d.advance(); err != nil {
				return nil, err
			}
		}
	}
}

// decode returns the block's next event, or nil if that is malformed.
func (d *decoder) decode(b *batch) event.Event {
	var ev event.Event
	switch tag := d.coder.code(0); {
	case tag == fieldTag:
		return nil
	case tag < uint64(len(types)):
		ev = b.newEvent(tag)
	default:
		ev = &d.unknown
		d.unknownEvents++
	}
	d.coder.event(ev)
	if d.coder.atField() {
		d.unknownFields += d.coder.readFields(ev)
	}
	if d.coder.failed() {
		return nil
	}
	d.now = d.coder.header.Time
	// Only some events matter here.
	switch e := ev.(type) {
	case *job.End:
		d.ended = true
	case *event.Clock:
		d.clock = *e
	case *event.Notice:
		d.stopped = e.Text == stoppedNotice
		if e.Text == holeNotice {
			d.pending = append(d.pending, &job.Break{})
		}
	}
	return ev
}

// advance moves to the next block, and reports any damage on the way. The first block of each part was
// already read when the part was opened, to learn which run it belongs to.
func (d *decoder) advance() error {
	p := d.parts[0]
	p.reload()
	previous := p.head
	if d.begun {
		p.nextBlock()
	} else if p.head.part != d.expected {
		d.reportDamage("%s is missing", nextPartPath(d.finished))
	}
	// Open separates recordings that were joined in one file, but it cannot do that for a pipe.
	switch {
	case p.data == nil || !d.begun:
	case p.head.run != previous.run && previous.run != 0 || p.afterHeader && p.head.part <= previous.part:
		return fmt.Errorf("%s: %w", p.path, errJoined)
	case p.head.part > d.expected:
		d.reportDamage("a part is missing")
	}
	d.begun, d.expected = true, p.head.part+1
	switch {
	case p.data == nil && !errors.Is(p.err, io.EOF):
		return fmt.Errorf("%s: %w", p.path, p.err)
	case p.data == nil:
		d.finish(p)
		return nil
	case p.skipped > 0:
		d.reportDamage("%s before byte %d could not be read", display.Bytes(p.skipped), p.offset)
	}
	clock := p.head.clock
	if clock.Unix != d.clock.Unix && clock.Unix != 0 {
		d.clock, d.pending = clock, append(d.pending, &clock)
	}
	if !p.head.restates || p.head.part == d.first {
		d.coder.reset(p.data, p.times)
	}
	return nil
}

func (d *decoder) finish(p *part) {
	switch last := len(d.parts) == 1; {
	case last && d.stopped:
		d.pending = append(d.pending, &job.Break{})
	case last && !d.ended:
		d.reportDamage("it ends before its run does")
	case p.skipped > 0:
		d.reportDamage("its last %s could not be read", display.Bytes(p.skipped))
	}
	if len(d.parts) == 1 && d.unknownEvents+d.unknownFields > 0 {
		d.warn(fmt.Sprintf("a later gpuspan made this recording, and this one skipped %s and %s that it does not know; upgrade gpuspan to see them",
			display.Counted(d.unknownEvents, "event"), display.Counted(d.unknownFields, "field")))
	}
	_ = p.in.Close()
	d.done, d.finished, d.begun = d.done+p.offset, p.path, false
	d.parts[0], d.parts = nil, d.parts[1:]
}

// nextPartPath names the part that should follow the one at path.
func nextPartPath(path string) string {
	ending := filepath.Ext(path)
	if suffix, err := strconv.ParseUint(strings.TrimPrefix(ending, "."), 10, 63); err == nil {
		return partPath(strings.TrimSuffix(path, ending), suffix+1)
	}
	return "a part"
}

// reportDamage adds a warning and a job.Break to the stream.
func (d *decoder) reportDamage(format string, args ...any) {
	d.warn("the recording is cut short or damaged: " + fmt.Sprintf(format, args...) + "; using what is whole")
	d.pending = append(d.pending, &job.Break{})
}

func (d *decoder) warn(text string) {
	d.pending = append(d.pending, &event.Notice{Header: event.Header{Time: d.now}, Text: d.parts[0].path + ": " + text, Warning: true})
}
