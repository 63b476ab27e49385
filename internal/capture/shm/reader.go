package shm

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// idleWatermark is how often a process with no events shows that time has passed.
const idleWatermark = int64(250 * time.Millisecond)

// A Reader turns the segment of one traced program image into events. It is not safe for concurrent use.
type Reader struct {
	decoder
	segment  *Segment
	clock    func() Instant
	reported int64 // the time of the last Watermark

	lost       [len(lossReasons)]uint64 // the losses that have been reported
	notices    [NoticeKinds]uint32      // how many notices of each kind have been reported
	categories int                      // how many category names have been reported
}

// NewReader returns a Reader for all of a new process's records. Its events carry the given
// number. clocks reads the time, with a stamp from the TSC if asked to.
func NewReader(number uint32, s *Segment, clocks func(tsc bool) Instant) *Reader {
	r := &Reader{segment: s}
	r.decoder = decoder{process: number, texts: newTexts(s), streams: map[uint64]uint64{}, handle: func(event.Event) {}}
	tsc := s.header.UsesTSC != 0
	r.clock = func() Instant { return clocks(tsc) }
	start, now := Instant{s.header.Stamp, int64(s.header.Monotonic)}, r.clock()
	if start.Stamp > now.Stamp || start.Time > now.Time {
		start = now
	}
	r.timeline.to, r.started = start, start.Time
	return r
}

// SkipPast makes r ignore the records, notices and losses so far. Use it on memory that an earlier Reader has read.
func (r *Reader) SkipPast() {
	now := r.clock()
	r.timeline.to, r.started, r.joinedLate = now, now.Time, true
	r.readNotices(event.Header{})
	r.readLosses(event.Header{})
}

// Number returns the process's number in events.
func (r *Reader) Number() uint32 { return r.process }

// Begin delivers the process's first events to handle, which gets all later ones too.
func (r *Reader) Begin(pid int, executable string, variables []string, paused bool, handle func(event.Event)) {
	r.handle, r.native.pid = handle, pid
	h := event.Header{Process: r.process, Time: r.started}
	handle(&event.ProcessStart{Header: h, PID: pid, Executable: validText(executable), Variables: variables})
	if paused {
		r.reportPause(h, true)
	}
}

// Paused reports whether the process was paused, as of the last event.
func (r *Reader) Paused() bool { return r.paused }

// SetPaused stops or resumes all capture in the process.
func (r *Reader) SetPaused(paused bool) {
	if r.paused != paused {
		r.reportPause(r.latest(), paused)
	}
	r.segment.set(word32(&r.segment.header.Paused), paused)
}

// SetGPU turns the capture of the process's calls and GPU work off or on.
func (r *Reader) SetGPU(on bool) { r.segment.set(word32(&r.segment.header.GPUOff), !on) }

// latest returns a header with the time of the last read.
func (r *Reader) latest() event.Header {
	return event.Header{Process: r.process, Time: r.timeline.to.Time}
}

// Read delivers what the process has written so far, and returns the number of records.
func (r *Reader) Read() int {
	cut := r.clock()
	r.segment.scan()
	// A stamp may be a little ahead of the clock, because CPUs' counters differ. The slack is about a
	// second, whether stamps are TSC ticks or nanoseconds.
	const slack = 1 << 31
	latest := r.clock().Stamp + slack
	r.timeline.extend(cut)

	before := event.Header{Process: r.process, Time: r.timeline.from.Time}
	r.readCategories(before)
	r.readNotices(before)
	n := r.segment.read(cut.Stamp, latest, r.decode)
	now := event.Header{Process: r.process, Time: cut.Time}
	r.readLosses(now)
	if n > 0 || cut.Time-r.reported >= idleWatermark {
		r.reported = cut.Time
		r.handle(&event.Watermark{Header: now, GPU: r.gpu})
	}
	return n
}

func (r *Reader) readCategories(h event.Header) {
	for table := &r.segment.header.Categories; r.categories < len(table); r.categories++ {
		c := &table[r.categories]
		name := word32(&c.Name).Load()
		if name == 0 {
			return
		}
		r.handle(&event.Name{Header: h, Of: event.NamedCategory, ID: uint64(c.Number), Domain: r.texts.fromTable(c.Domain).text, Text: r.texts.fromTable(name).text})
	}
}

func (r *Reader) readNotices(h event.Header) {
	for kind := range r.notices {
		posted := &r.segment.header.Notices[kind]
		count := word32(&posted.Count).Load()
		if count != r.notices[kind] {
			r.notices[kind] = count
			detail := r.texts.fromTable(word32(&posted.Text).Load()).text
			r.handle(notice(h, uint32(kind), uint64(word32(&posted.Code).Load()), detail))
		}
	}
}

func (r *Reader) readLosses(h event.Header) {
	for i, reason := range lossReasons {
		total := word64(&r.segment.header.Lost[i]).Load()
		if total > r.lost[i] {
			r.handle(&event.Loss{Header: h, Reason: reason, Count: total - r.lost[i]})
			r.lost[i] = total
		}
	}
	if r.segment.damaged > 0 {
		r.handle(&event.Loss{Header: h, Reason: event.LostCorrupted, Count: r.segment.damaged})
		r.segment.damaged = 0
	}
}

// Detach reports that the process is still running, although it will no longer be read.
func (r *Reader) Detach() { r.handle(&event.Detach{Header: r.latest()}) }

// End delivers the process's last event. Call it after the last Read.
func (r *Reader) End() { r.handle(&event.ProcessEnd{Header: r.latest()}) }
