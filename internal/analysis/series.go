package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	warmUpSteps = 3
	keptSteps   = 5
)

// A series is one process's ranges of one pattern, taken as the steps of a loop.
type series struct {
	seriesKey
	count   uint64
	usual   stats.Distribution // the steps' own times, after the warm-up and without the steps that loaded code
	onGPU   stats.Distribution // the busy times of the same steps
	slowest []step             // after the warm-up, from the slowest

	// These sum up the steps after the warm-up that loaded code.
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

func (a *Analysis) addStep(p *process, row *stats.RangeRow, r *model.Range, u *usage) {
	if r.Untraced || r.Source != naming.Program && !naming.IsStep(r.Label) {
		return
	}
	s := a.seriesOf(p, row)
	if s == nil {
		return
	}
	// The host runs ahead of the GPU and then waits for it, in whichever step that may be.
	// So a step's own time leaves out waits for the GPU, and also those for other ranks.
	busy := max(r.Busy-u.communicated, 0)
	s.count++
	s.add(step{number: s.count, start: p.Date(r.Start), own: max(r.End-r.Start-u.waited, busy), busy: busy, loaded: u.loaded})
}

// seriesOf returns nil if there are too many series already.
func (a *Analysis) seriesOf(p *process, row *stats.RangeRow) *series {
	state := &a.rows[row.Index]
	if state.process == p {
		return state.series
	}
	key := seriesKey{p, row.Pattern}
	state.process, state.series = p, a.series[key]
	if state.series == nil && len(a.series) < 2*stats.MaxRows {
		state.series = &series{seriesKey: key}
		set(&a.series, key, state.series)
	}
	return state.series
}

func (s *series) add(next step) {
	if next.number <= warmUpSteps {
		return
	}
	if next.loaded {
		s.loads, s.loadTime, s.loadBusy = s.loads+1, s.loadTime+next.own, s.loadBusy+next.busy
	} else {
		s.usual.Add(next.own)
		s.onGPU.Add(next.busy)
	}
	if len(s.slowest) < keptSteps || next.own > s.slowest[keptSteps-1].own {
		i, _ := slices.BinarySearchFunc(s.slowest, next, func(a, b step) int { return cmp.Compare(b.own, a.own) })
		s.slowest = slices.Insert(s.slowest, i, next)
		s.slowest = s.slowest[:min(len(s.slowest), keptSteps)]
	}
}
