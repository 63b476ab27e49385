package report

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	warmUpSteps = 3
	keptSteps   = 5
)

// A series is one process's ranges of one pattern, taken as the steps of a loop.
type series struct {
	seriesKey
	count   uint64
	usual   distribution // of steps' own times, after the warm-up and without those that loaded code
	onGPU   distribution // the same, on the GPU alone
	slowest []step       // after the warm-up, from the slowest

	// The steps after the warm-up that loaded code.
	loads              uint64
	loadTime, loadBusy int64
}

type seriesKey struct {
	process *process
	pattern string
}

type step struct {
	number    uint64 // from 1
	start     int64
	own, busy int64
	loaded    bool
}

func (a *Analysis) addStep(p *process, row *rangeRow, r *model.Range, u usage) {
	if row.waits || r.Untraced || r.Source != naming.Program && !naming.IsStep(r.Label) {
		return
	}
	if row.process != p {
		key := seriesKey{p, row.pattern}
		if row.process, row.series = p, a.series[key]; row.series == nil && len(a.series) < 2*maxRows {
			row.series = &series{seriesKey: key}
			set(&a.series, key, row.series)
		}
	}
	if s := row.series; s != nil {
		// The host runs ahead of the GPU and then waits for it, in whichever step that may be.
		// So a step's own time leaves waits out, as it does those for other ranks.
		busy := max(r.Busy-u.communicated, 0)
		s.count++
		s.add(step{s.count, p.Date(r.Start), max(r.End-r.Start-u.waited, busy), busy, u.loaded})
	}
}

func (s *series) add(next step) {
	if next.number <= warmUpSteps {
		return
	}
	if next.loaded {
		s.loads, s.loadTime, s.loadBusy = s.loads+1, s.loadTime+next.own, s.loadBusy+next.busy
	} else {
		s.usual.add(next.own)
		s.onGPU.add(next.busy)
	}
	if len(s.slowest) < keptSteps || next.own > s.slowest[keptSteps-1].own {
		i, _ := slices.BinarySearchFunc(s.slowest, next, func(a, b step) int { return cmp.Compare(b.own, a.own) })
		s.slowest = slices.Insert(s.slowest, i, next)
		s.slowest = s.slowest[:min(len(s.slowest), keptSteps)]
	}
}
