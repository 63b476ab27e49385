package memory

import (
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	maxLoops, maxPoints = 16, 128

	// A rise must last for this many steps, add up to this many bytes, and take at least minRises separate steps.
	minSteps, minGrowth, minRises = 12, 16 << 20, 6
	// Its slowest quarter must have this share of the pace of its fastest. A pool that fills up slows down.
	minEvenness = 0.5
	// A server's rise must last for this many stretches, each of which has up to a second of its requests.
	minStretches = 60
)

// A series is an account's state at evenly spaced stretches: the steady steps of one loop, or those in which a server had requests.
type series struct {
	serving           bool
	points            []point
	stride, stretches uint64
	sums
	growth *model.Growth
}

// sums covers all the stretches of a series so far.
type sums struct {
	units uint64 // the steps, or a server's launches, which stand for its requests
	work  int64  // the kernels' time
}

// A point describes one stretch.
type point struct {
	index     uint64 // of the step; for a server, the time in seconds
	at        int64
	low, peak int64
	sums
	strays uint64 // as of when the stretch was found
}

// Stepped gives a stretch its peaks, and follows the accounts from step to step.
func (b *Book) Stepped(s *model.Stretch) {
	s.PeakMemory, s.PeakTensors = 0, 0
	for _, a := range b.accounts {
		low, peak := a.recent.Between(s.From, s.To)
		a.recent.Forget(s.To)
		switch {
		case a.Incomplete: // a lower bound would pass for the peak
		case a.Store == model.OnDevice:
			s.PeakMemory = max(s.PeakMemory, peak)
		case a.Store == model.InTensors:
			s.PeakTensors = max(s.PeakTensors, peak)
		}
		if s.Phase == model.Steady {
			a.StepPeak = max(a.StepPeak, peak)
		}
		// The last stretch lasts until the process has freed everything.
		if s.Phase == model.Steady || s.Loop == nil && s.Serving && s.To != math.MaxInt64 {
			b.follow(a, s, low, peak)
		}
	}
}

func (b *Book) follow(a *account, s *model.Stretch, low, peak int64) {
	all := a.series[s.Loop]
	if all == nil && len(a.series) == maxLoops {
		return
	}
	if all == nil {
		all = &series{serving: s.Loop == nil, stride: 1}
		lazy.Set(&a.series, s.Loop, all)
	}
	index, units := s.Index, uint64(1)
	if all.serving {
		index, units = uint64(s.From/int64(time.Second)), s.Launches
	}
	isDue := all.stretches%all.stride == 0
	all.stretches, all.units, all.work = all.stretches+1, all.units+units, all.work+s.Kernels.Time
	if !isDue {
		return
	}
	all.points = append(all.points, point{index: index, at: s.From, low: low, peak: peak, sums: all.sums, strays: b.strays})
	was := all.growth
	all.growth = b.growthIn(a, all)
	if all.growth != nil || a.Growth == was {
		a.Growth = all.growth
	}
	if len(all.points) > maxPoints {
		for i := 0; i < len(all.points); i += 2 {
			all.points[i/2] = all.points[i]
		}
		all.points, all.stride = all.points[:maxPoints/2+1], 2*all.stride
	}
}

// growthIn looks at the last three quarters of the steps, which leaves out a pool's warm-up. A leak may begin late,
// so it then looks at the last half and the last quarter.
func (b *Book) growthIn(a *account, all *series) *model.Growth {
	points := all.points
	last := points[len(points)-1]
	if last.low-points[0].low < minGrowth {
		return nil
	}
	for quarters := 3; quarters > 0; quarters-- {
		n := len(points) * quarters / 4
		window := points[len(points)-1-n/4*4:]
		if len(window) <= minSteps || all.serving && uint64(len(window)-1)*all.stride < minStretches {
			return nil
		}
		// What a step leaves to the next varies with its input, so the last step need not be above the latest few.
		isHighest := !slices.ContainsFunc(points[:len(points)-len(window)/4], func(p point) bool { return p.low > last.low })
		if isHighest && a.rises(window, all.serving) {
			return b.describe(a, window, all.serving)
		}
	}
	return nil
}

// rises reports whether memory rises evenly over a window, while its steps or requests stay alike.
// The window has one more point than a multiple of four.
func (a *account) rises(window []point, serving bool) bool {
	first, last, quarter := window[0], window[len(window)-1], len(window)/4
	if last.low-first.low < minGrowth || last.strays != first.strays {
		return false
	}
	rises := 0
	for i := 1; i < len(window); i++ {
		if window[i].low > window[i-1].low {
			rises++
		}
	}
	var gains, work, sizes, load [4]float64
	for i := range 4 {
		from, to := window[i*quarter], window[(i+1)*quarter]
		units := float64(to.units - from.units)
		gains[i], work[i] = float64(to.low-from.low)/units, float64(to.work-from.work)/units
		load[i] = units / float64(max(to.at-from.at, 1))
		sizes[i] = a.meanSize(from.at, to.at)
	}
	if rises < minRises || slices.Min(gains[:]) < minEvenness*slices.Max(gains[:]) {
		return false
	}
	// A server that gets busier holds more requests at a time.
	return !swells(work, 0.03) && !swells(sizes, 0.01) && (!serving || !swells(load, 0.03))
}

// swells reports whether a figure rises in every quarter, and by at least the given share in all,
// or else is a quarter higher in the second half than in the first.
func swells(f [4]float64, share float64) bool {
	steadily := f[0] < f[1] && f[1] < f[2] && f[2] < f[3] && f[3] > (1+share)*f[0]
	return steadily || f[2]+f[3] > 1.25*(f[0]+f[1])
}

func (b *Book) describe(a *account, window []point, serving bool) *model.Growth {
	first, last, quarter := window[0], window[len(window)-1], len(window)/4
	steps := int64(max(last.index-first.index, 1))
	g := &model.Growth{
		Serving: serving, FirstStep: first.index, LastStep: last.index, At: first.at, From: first.low, To: last.low,
		PerStep: max((last.low-first.low)/steps, 1), StepTime: (last.at - first.at) / steps, StepsLeft: -1,
	}
	// A holder's track is coarse, and its last levels may show the program's end. So the last quarter is left out.
	early, middle, late := window[quarter], window[2*quarter], window[3*quarter]
	apart := int64(max(middle.index-first.index, 1))
	g.Holders = model.ByLine(a.holdings(func(h *holder) (bytes, count int64) {
		before, _ := h.track.Between(first.at, early.at)
		after, _ := h.track.Between(middle.at, late.at)
		return (after - before) / apart, 0
	}))
	device := b.find(model.OnDevice, a.Device)
	if a.Store <= model.InTensors && device != nil && device.latest != nil && !a.Incomplete {
		g.StepsLeft = max(device.latest.Free+device.latest.Held-last.peak, 0) / g.PerStep
	}
	return g
}

// meanSize returns the mean size of the allocations between two times, or 0 if there were none.
func (a *account) meanSize(from, to int64) float64 {
	sum := func(t *model.Track) float64 { return float64(t.Before(to) - t.Before(from)) }
	return sum(&a.allocated) / max(sum(&a.allocations), 1)
}
