package recording

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// Excerpts writes stretches of one long stream, such as a notebook's cells, as recordings of their own.
// Each reads like a whole run that began with its stretch. Call Begin, Stop and End for each.
type Excerpts struct {
	// Restate is as in [Writer].
	Restate func(process uint32) []event.Event

	checkpoint checkpoint
	clock      event.Clock // the latest
	writer     *Writer     // nil between excerpts
	stopped    bool
	latest     int64 // when the latest of the excerpt's events ended
}

// NewExcerpts returns an Excerpts that must be given the stream from its start.
func NewExcerpts() *Excerpts {
	return &Excerpts{checkpoint: checkpoint{processes: map[uint32]*openProcess{}, maxBytes: maxOpenBytes}}
}

// Write takes the stream's next event.
func (x *Excerpts) Write(ev event.Event) {
	x.checkpoint.note(ev)
	if clock, ok := ev.(*event.Clock); ok {
		x.clock = *clock
	}
	if x.writer == nil {
		return
	}
	at := ev.Head().Time
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Work:
		at = e.End
	case *event.Switch, *event.Watermark, *event.Sample, *event.Reading:
		if x.stopped { // they would make the excerpt last as long as the wait for its work
			return
		}
	}
	x.latest = max(x.latest, at)
	x.writer.Write(ev)
}

// Begin starts an excerpt in w, at the given time. Earlier ranges and launches are left out, but graphs, memory
// and warnings carry over.
func (x *Excerpts) Begin(w *Writer, program string, at int64) {
	x.writer, x.stopped, x.latest = w, false, at
	c := &x.checkpoint
	start := c.start
	start.Time, start.Program, start.Seed = at, program, [2]uint64{rand.Uint64(), rand.Uint64()}
	w.Write(&start)
	w.Write(&event.Clock{Header: event.Header{Time: at}, Unix: x.clock.Unix + at - x.clock.Time})
	for _, number := range slices.Sorted(maps.Keys(c.processes)) {
		p := c.processes[number]
		state := p.appendState([]event.Event{new(p.start)})
		slices.SortStableFunc(state[1:], func(a, b event.Event) int { return cmp.Compare(a.Head().Time, b.Head().Time) })
		for _, e := range append(state, x.Restate(number)...) {
			if carriesOver(e) {
				e.Head().Time = at
				w.Write(e)
			}
		}
	}
	for _, warning := range c.warnings {
		if warning.Process == 0 || c.processes[warning.Process] != nil {
			warning.Time = at
			w.Write(&warning)
		}
	}
}

func carriesOver(ev event.Event) bool {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Call, *event.Return, *job.Pace:
		return false
	case *event.Switch:
		return !e.On
	}
	return true
}

// Stop notes that capture is being paused. The excerpt still takes the work that was launched before.
func (x *Excerpts) Stop(at int64) { x.stopped, x.latest = true, max(x.latest, at) }

// End closes the excerpt's recording. reported holds each process's latest watermark.
func (x *Excerpts) End(reported map[uint32]event.Watermark) {
	w := x.writer
	for _, number := range slices.Sorted(maps.Keys(x.checkpoint.processes)) {
		h := event.Header{Process: number, Time: x.latest}
		w.Write(&event.Watermark{Header: h, GPU: min(reported[number].GPU, x.latest)})
		w.Write(&event.Detach{Header: h})
		w.Write(&event.ProcessEnd{Header: h})
	}
	w.Write(&job.End{Header: event.Header{Time: x.latest}, Exit: job.Exit{Stopped: true}})
	w.Close()
	x.writer = nil
}
