package stats

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// Devices measures how long each GPU was busy. It is a [model.Observer], since work must be counted
// as it is reported, and not when its trace is finished, which may be any time later.
// The zero value is ready to use.
type Devices struct {
	byKey     map[deviceKey]*Device
	processes map[*model.Process]*process
	epochs    map[*job.Start]int64
	latest    *process // of the latest work, and so nearly always of the next
}

// A deviceKey is a UUID, since each process numbers the devices that it can see from 0.
// The host and the number are set only if the UUID is unknown.
type deviceKey struct {
	uuid, host string
	index      uint32
}

// A process is what Devices knows of one that is running.
type process struct {
	*model.Process
	device  *Device // of its latest work
	index   uint32  // its own number for that device
	epoch   int64   // puts its times on the calendar, which the runs of several recordings share
	resumed int64   // when capture came on again, if it has had no work since; or 0
}

// A Device is a GPU that did some work, for any process.
type Device struct {
	event.Device
	Host string

	first, last int64
	busy        interval.Union

	// These are the gaps in its work in which capture was off, so that it is not known to have been idle.
	earlierPauses int64
	pause         interval.Interval
	resumed       int64 // when capture came on again in the latest pause
}

// Busy returns the time for which any work ran on d.
func (d *Device) Busy() int64 { return d.busy.Covered() }

// Retire frees the memory that d needs to count work which comes out of order.
func (d *Device) Retire() { d.busy.Forget() }

// Span returns the time from d's first work to its last, without the gaps in which capture was off.
func (d *Device) Span() int64 {
	return max(d.last-d.first-d.earlierPauses-(d.pause.End-d.pause.Start), d.Busy())
}

// Sorted returns the devices by host and number.
func (all *Devices) Sorted() []*Device {
	return slices.SortedFunc(maps.Values(all.byKey), func(a, b *Device) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID))
	})
}

// AddWork counts a piece of work, and returns the device that it ran on.
func (all *Devices) AddWork(from *model.Process, l *model.Launch, w *model.Work) *Device {
	p := all.process(from)
	if p.device == nil || p.index != w.Stream.Device {
		all.selectDevice(p, w.Stream.Device)
	}
	d, launched, start, end := p.device, l.Time+p.epoch, w.Start+p.epoch, w.End+p.epoch
	d.busy.Add(interval.Interval{Start: start, End: end})
	if p.resumed != 0 && l.Time >= p.resumed {
		d.beginPause(start, p.resumed+p.epoch)
		p.resumed = 0
	}
	// Work on several streams is not reported quite in order, so it may shorten the pause from either end.
	switch {
	case start >= d.pause.End:
	case launched >= d.resumed:
		d.pause.End = max(start, d.pause.Start)
	default:
		d.pause.Start = min(max(end, d.pause.Start), d.pause.End)
	}
	d.first, d.last = min(cmp.Or(d.first, start), start), max(d.last, end)
	return d
}

// beginPause takes the gap before a process's first work after a pause to be part of that pause.
func (d *Device) beginPause(start, resumed int64) {
	if d.first != 0 && start > d.last {
		d.earlierPauses += d.pause.End - d.pause.Start
		d.pause, d.resumed = interval.Interval{Start: d.last, End: start}, resumed
	}
}

// Ran implements [model.Observer].
func (all *Devices) Ran(p *model.Process, l *model.Launch, w *model.Work) { all.AddWork(p, l, w) }

// Stalled implements [model.Observer].
func (*Devices) Stalled(*model.Process, *model.Stall, *model.Range) {}

// Switched implements [model.Observer].
func (all *Devices) Switched(p *model.Process, at int64, on bool) {
	if on {
		all.process(p).resumed = at
	}
}

// Reached implements [model.Observer].
func (all *Devices) Reached(p *model.Process, gpu int64) {
	if gpu == math.MaxInt64 {
		delete(all.processes, p)
		all.latest = nil
	}
}

// Interrupted says that command's recording has a hole after the given time since 1970.
// Like a pause, a hole does not count as idle time.
func (all *Devices) Interrupted(command *model.Process, at int64) {
	for _, p := range all.processes {
		if p.Job == command.Job {
			p.resumed = at - command.Date(0) + 1
		}
	}
}

func (all *Devices) process(from *model.Process) *process {
	if all.latest != nil && all.latest.Process == from {
		return all.latest
	}
	if all.processes == nil {
		all.processes, all.byKey, all.epochs = map[*model.Process]*process{}, map[deviceKey]*Device{}, map[*job.Start]int64{}
	}
	if all.processes[from] == nil {
		all.processes[from] = &process{Process: from}
	}
	all.latest = all.processes[from]
	return all.latest
}

func (all *Devices) selectDevice(p *process, index uint32) {
	if p.device == nil {
		// A run keeps its first epoch, so that a step of the calendar changes no duration.
		if _, known := all.epochs[p.Job]; !known {
			all.epochs[p.Job] = p.Date(0)
		}
		p.epoch = all.epochs[p.Job]
	}
	described, _ := p.Device(index)
	described.Index = index
	key := deviceKey{uuid: described.UUID}
	if key.uuid == "" {
		key.host, key.index = p.Job.Host(), index
	}
	p.device, p.index = all.byKey[key], index
	if p.device == nil {
		p.device = &Device{Device: described, Host: p.Job.Host()}
		all.byKey[key] = p.device
	}
}
