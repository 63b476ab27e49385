package analysis

import (
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// A gap of up to launchGap is the cost of getting the next launch to the GPU.
	launchGap = int64(250 * time.Microsecond)
	// A gap of more than longGap, or one in which code is loaded, is not part of a GPU's working time.
	longGap = int64(10 * time.Millisecond)
	// After a wait the GPU's queue is empty, so the wait is to blame for the gaps before the next few launches.
	launchesAfterWait = 8
	maxStalls         = 1 << 16
)

type stall struct {
	end, duration int64
	where         string // the name of the range that it was in
	waits         bool
	explicit      bool // it is a load that the program asked for
}

// causes follows what a process did between its launches.
type causes struct {
	stalls []stall // those that no swept work was launched after

	computed bool  // a kernel has run since the latest wait
	wait     stall // the latest wait that came after a kernel
	credit   int64 // the idle time that the host could have hidden, had it not waited
	launches int   // since that wait

	loading int64           // the time that a load has cost; the next kernel is charged with it
	loaded  map[string]bool // the kernels that code has been loaded for
}

// costs is a device's idle and wasted time, by cause.
type costs struct {
	working int64 // the time in which it was busy, or in a gap that is not long

	launchGaps, kernels tally
	waits               tally
	waitsIn             map[string]int64 // the time in waits, by the name of the range
	reloads             map[string]tally // by the name of the kernel
	pageable            pageableCopies
}

type tally struct {
	count uint64
	time  int64
	bytes uint64
}

func (t *tally) add(other tally) {
	t.count, t.time, t.bytes = t.count+other.count, t.time+other.time, t.bytes+other.bytes
}

func (c *causes) note(s stall) {
	if len(c.stalls) >= maxStalls {
		c.stalls = slices.Delete(c.stalls, 0, maxStalls/2)
	}
	c.stalls = append(c.stalls, s)
}

// explain finds the cause of the idle time before a piece of work.
func (d *device) explain(next *piece, idle int64) {
	d.working += max(next.end-max(next.start, d.busyUntil()), 0)
	if next.migrates { // no launch was late for it
		if idle <= longGap {
			d.working += idle
		}
		return
	}
	c, isKernel := &next.process.causes, next.variant.Class != stats.Copy
	loaded := d.takeStalls(c, next.launched)
	c.launches++
	if idle <= longGap && !loaded {
		d.working += idle
	}
	switch {
	case c.loading > 0:
		c.loading = max(c.loading, idle)
	case idle == 0, loaded, next.inGraph && d.last.inGraph && next.launched == d.last.launched:
	case c.wait.end != 0 && c.launches <= launchesAfterWait && idle <= launchGap:
		d.blameWait(c, idle)
	case c.credit > launchGap && c.launches <= launchesAfterWait:
		d.blameWait(c, min(idle, c.credit))
	case idle <= launchGap && isKernel:
		d.launchGaps.add(tally{count: 1, time: idle})
	}
	if !isKernel {
		d.pageable.noteCopy(next)
		return
	}
	d.pageable.noteKernel(d.kernels.count == 0)
	d.kernels.add(tally{count: 1, time: next.end - next.start})
	c.computed = true
	if c.loading > 0 {
		d.noteLoad(c, next.variant)
	}
}

// takeStalls consumes the stalls that began before a launch, and reports whether any loaded code.
func (d *device) takeStalls(c *causes, launched int64) (loaded bool) {
	for len(c.stalls) > 0 && c.stalls[0].end-c.stalls[0].duration <= launched {
		s := c.stalls[0]
		c.stalls = c.stalls[1:]
		loaded = loaded || !s.waits
		switch {
		case s.explicit:
			c.loading += s.duration
		case s.waits && c.computed:
			c.computed, c.wait, c.credit, c.launches = false, s, s.duration, 0
			d.waits.count++
		}
	}
	return loaded
}

func (d *device) blameWait(c *causes, idle int64) {
	c.credit -= idle
	d.waits.time += idle
	if len(d.waitsIn) < stats.MaxRows {
		set(&d.waitsIn, c.wait.where, d.waitsIn[c.wait.where]+idle)
	}
}

// noteLoad charges a load to the kernel that ran next. If code was loaded for that kernel before,
// it has been compiled anew.
func (d *device) noteLoad(c *causes, kernel *stats.Variant) {
	if c.loaded[kernel.Full] {
		reloads := d.reloads[kernel.Name]
		reloads.add(tally{count: 1, time: c.loading})
		set(&d.reloads, kernel.Name, reloads)
	} else if len(c.loaded) < stats.MaxRows {
		set(&c.loaded, kernel.Full, true)
	}
	c.loading = 0
}
