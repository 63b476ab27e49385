package report

import (
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	// A gap of up to launchGap is the cost of getting the next launch to the GPU.
	launchGap = int64(250 * time.Microsecond)
	// A gap of more than pause, or one in which code is loaded, is not part of the time for which a GPU was at work.
	pause = int64(10 * time.Millisecond)
	// After a wait the GPU's queue is empty, and so the gaps before the next few launches are its fault.
	launchesAfterWait = 8
	maxStalls         = 1 << 16
)

type stall struct {
	end, duration   int64
	where           string
	waits, explicit bool // the second is of a load that the program asked for
}

// causes follows what a process did between its launches.
type causes struct {
	stalls []stall // that no swept work has come after

	computed bool  // since the last wait
	wait     stall // the last that came after a kernel
	credit   int64 // idle time that the host could have hidden, had it not waited
	launches int   // since then

	loading int64 // the time that a load has cost, until the next kernel
	kernels map[string]bool
}

// costs is a device's idle and wasted time, by cause.
type costs struct {
	working int64 // busy, or in a gap that is no pause

	launchGaps, kernels tally
	waits               tally
	waitsIn             map[string]int64
	reloads             map[string]tally

	// Copies of pageable memory: the first burst, the latest, and those between kernels.
	firstCopies, latestCopies, loopCopies tally
	bursts                                int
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
	if next.migrates { // no launch was late for it
		d.working += max(next.end-max(next.start, d.until[copies]), 0)
		if idle <= pause {
			d.working += idle
		}
		return
	}
	c, isKernel := &next.process.causes, next.variant.class != copies
	loaded := false
	for ; len(c.stalls) > 0 && c.stalls[0].end-c.stalls[0].duration <= next.launched; c.stalls = c.stalls[1:] {
		s := c.stalls[0]
		switch loaded = loaded || !s.waits; {
		case s.explicit:
			c.loading += s.duration
		case s.waits && c.computed:
			c.computed, c.wait, c.credit, c.launches = false, s, s.duration, 0
			d.waits.count++
		}
	}
	c.launches++
	if d.working += max(next.end-max(next.start, d.until[copies]), 0); idle <= pause && !loaded {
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
	if isKernel {
		d.ranKernel(next, c)
	} else if next.variant.hostMemory == naming.Pageable && next.bytes >= minPageable {
		d.latestCopies.add(tally{1, next.end - next.start, next.bytes})
	}
}

// minPageable is the size from which pinning memory pays.
const minPageable = 64 << 10

func (d *device) blameWait(c *causes, idle int64) {
	c.credit -= idle
	if d.waits.time += idle; len(d.waitsIn) < maxRows {
		set(&d.waitsIn, c.wait.where, d.waitsIn[c.wait.where]+idle)
	}
}

func (d *device) ranKernel(next *piece, c *causes) {
	if d.latestCopies.count > 0 {
		if d.kernels.count == 0 {
			d.firstCopies = d.latestCopies
		} else {
			d.loopCopies.add(d.latestCopies)
			d.bursts++
		}
		d.latestCopies = tally{}
	}
	d.kernels.add(tally{count: 1, time: next.end - next.start})
	c.computed = true

	// Code that is loaded for a kernel that was loaded for before has been compiled anew.
	if v := next.variant; c.loading > 0 {
		if c.kernels[v.full] {
			reloads := d.reloads[v.name]
			reloads.add(tally{count: 1, time: c.loading})
			set(&d.reloads, v.name, reloads)
		} else if len(c.kernels) < maxRows {
			set(&c.kernels, v.full, true)
		}
		c.loading = 0
	}
}
