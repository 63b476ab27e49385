package memory

import (
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	maxLoops, maxPoints = 16, 128

	// A rise must last for this many steps, add up to this many bytes, and take at least minRises separate steps.
	minSteps, minGrowth, minRises = 12, 16 << 20, 6
	// Its slowest quarter must have this share of the pace of its fastest. A pool that fills up slows down.
	minEvenness = 0.5
)

// A series is an account's state at evenly spaced steady steps of one loop.
type series struct {
	points        []point
	stride, steps uint64
	work          int64 // the kernels' time in all those steps
	growth        *model.Growth
}

// A point describes one step. The sums cover everything up to that step.
type point struct {
	index, steps uint64
	at           int64
	low, peak    int64
	work         int64
	strays       uint64 // as of when the step was found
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
		all = &series{stride: 1}
		set(&a.series, s.Loop, all)
	}
	isDue := all.steps%all.stride == 0
	all.steps, all.work = all.steps+1, all.work+s.Kernels.Time
	if !isDue {
		return
	}
	all.points = append(all.points, point{index: s.Index, steps: all.steps, at: s.From, low: low, peak: peak, work: all.work, strays: b.strays})
	was := all.growth
	all.growth = b.growthIn(a, all.points)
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
func (b *Book) growthIn(a *account, points []point) *model.Growth {
	last := points[len(points)-1]
	if last.low-points[0].low < minGrowth || slices.ContainsFunc(points, func(p point) bool { return p.low > last.low }) {
		return nil
	}
	for quarters := 3; quarters > 0; quarters-- {
		n := len(points) * quarters / 4
		window := points[len(points)-1-n/4*4:]
		if len(window) > minSteps && a.rises(window) {
			return b.describe(a, window)
		}
	}
	return nil
}

// rises reports whether memory rises evenly over a window, while its steps stay alike.
// The window has one more point than a multiple of four.
func (a *account) rises(window []point) bool {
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
	var gains, work, sizes [4]float64
	for i := range 4 {
		from, to := window[i*quarter], window[(i+1)*quarter]
		gains[i] = float64(to.low - from.low)
		work[i] = float64(to.work-from.work) / float64(to.steps-from.steps)
		sizes[i] = a.meanSize(from.at, to.at)
	}
	if rises < minRises || slices.Min(gains[:]) < minEvenness*slices.Max(gains[:]) {
		return false
	}
	return !swells(work, 0.03) && !swells(sizes, 0.01)
}

// swells reports whether a figure shows that the inputs are getting longer: it rises in every quarter and by
// at least the given share in all, or else by a quarter.
func swells(f [4]float64, share float64) bool {
	steadily := f[0] < f[1] && f[1] < f[2] && f[2] < f[3] && f[3] > (1+share)*f[0]
	return steadily || f[2]+f[3] > 1.25*(f[0]+f[1])
}

func (b *Book) describe(a *account, window []point) *model.Growth {
	first, last, quarter := window[0], window[len(window)-1], len(window)/4
	steps := int64(max(last.index-first.index, 1))
	g := &model.Growth{
		FirstStep: first.index, LastStep: last.index, At: first.at, From: first.low, To: last.low,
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
