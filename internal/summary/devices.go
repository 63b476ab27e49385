package summary

import (
	"cmp"
	"math"
	"strconv"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// devices is the part of [Totals] that measures how long each GPU was busy.
type devices struct {
	byUUID  map[string]*Device
	resumed map[*model.Process]int64 // when capture came on again, with no work since

	// The device of the latest work, which is nearly always that of the next.
	latest struct {
		process *model.Process
		index   uint32
		device  *Device
	}
}

// A Device is a GPU that did some work, for any of the run's processes.
type Device struct {
	event.Device
	first, last int64
	busy        interval.Union

	// The gaps in its work in which capture was off, so that it is not known to have been idle.
	earlierPauses int64
	pause         interval.Interval
	resumed       int64 // when capture came on again in that one
}

// span returns the time from d's first work to its last, without pauses, as the report does.
func (d *Device) span() int64 {
	return d.last - d.first - d.earlierPauses - (d.pause.End - d.pause.Start)
}

// Watch returns a Watcher for the correlator whose traces are added. It measures the GPUs' busy
// time as work comes, and not when the work's trace is finished, which may be any time later.
func (t *Totals) Watch() model.Observer { return &t.devices }

// Busy returns the time for which each GPU has been busy so far.
func (all *devices) Busy() map[event.Device]int64 {
	busy := map[event.Device]int64{}
	for _, d := range all.byUUID {
		busy[d.Device] = d.busy.Covered()
	}
	return busy
}

// Ran implements [model.Observer].
func (all *devices) Ran(p *model.Process, l *model.Launch, w *model.Work) {
	d := all.device(p, w.Stream.Device)
	d.busy.Add(interval.Interval{Start: w.Start, End: w.End})
	if len(all.resumed) > 0 {
		all.notePause(p, d, l.Time, w.Start)
	}
	// Work on several streams does not come quite in order.
	switch pause := &d.pause; {
	case w.Start >= pause.End:
	case l.Time >= d.resumed:
		pause.End = max(w.Start, pause.Start)
	default:
		pause.Start = min(max(w.End, pause.Start), pause.End)
	}
	d.first, d.last = min(cmp.Or(d.first, w.Start), w.Start), max(d.last, w.End)
}

// notePause takes the gap before a process's first work after a pause to be part of that pause.
func (all *devices) notePause(p *model.Process, d *Device, launched, start int64) {
	resumed, waiting := all.resumed[p]
	if !waiting || launched < resumed {
		return
	}
	delete(all.resumed, p)
	if d.first != 0 && start > d.last {
		d.earlierPauses += d.pause.End - d.pause.Start
		d.pause, d.resumed = interval.Interval{Start: d.last, End: start}, resumed
	}
}

// Switched implements [model.Observer].
func (all *devices) Switched(p *model.Process, at int64, on bool) {
	if all.resumed == nil {
		all.resumed = map[*model.Process]int64{}
	}
	if on {
		all.resumed[p] = at
	}
}

// Reached implements [model.Observer].
func (all *devices) Reached(p *model.Process, gpu int64) {
	if gpu == math.MaxInt64 {
		delete(all.resumed, p)
	}
}

// Stalled implements [model.Observer].
func (*devices) Stalled(*model.Process, *model.Stall, *model.Range) {}

// device goes by UUID, since each process numbers the devices that it can see from 0.
func (all *devices) device(p *model.Process, index uint32) *Device {
	if all.latest.process == p && all.latest.index == index {
		return all.latest.device
	}
	described, _ := p.Device(index)
	described.Index = index
	key := cmp.Or(described.UUID, strconv.Itoa(int(index)))
	d := all.byUUID[key]
	if d == nil {
		if all.byUUID == nil {
			all.byUUID = map[string]*Device{}
		}
		d = &Device{Device: described}
		all.byUUID[key] = d
	}
	all.latest.process, all.latest.index, all.latest.device = p, index, d
	return d
}
