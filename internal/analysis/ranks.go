package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file makes a report's tables of ranks and of collectives.

// maxRankKernels bounds the kernels whose times are kept for each rank.
const maxRankKernels = 1 << 10

// A comparison holds what only a report knows of the ranks, since it has them all.
type comparison struct {
	exchanges
	kernels []string // by their index in each rankLoop
	named   map[string]int
	steps   uint64 // the steady ones with collectives, of all ranks together
}

// A rankLoop holds what a comparison needs of the steady steps of one rank's loop.
type rankLoop struct {
	participant
	traced   uint64 // the steps that kernels covers
	kernels  []kernelTime
	readings stats.Means
}

type kernelTime struct {
	time  int64
	stack *event.Stack
}

// addStep takes a steady step. c may be nil.
func (c *comparison) addStep(l *watchedLoop, s *model.Stretch) {
	if c == nil || len(s.Exchanges) == 0 {
		return
	}
	c.steps++
	for i := range s.Exchanges {
		c.add(&l.rank.participant, &s.Exchanges[i])
	}
}

// addTrace takes any trace. c may be nil.
func (c *comparison) addTrace(p *watched, t *model.Trace) {
	if c == nil || !p.Place.Ranked || t.Step == nil || t.Step.Phase != model.Steady {
		return
	}
	l, device := &p.loop(t.Step.Loop).rank, uint32(0)
	l.traced++
	t.Walk(&model.Visitor{Launch: func(_ *model.Range, launch *model.Launch) {
		for i := range launch.Work {
			w := &launch.Work[i]
			device = w.Stream.Device
			if !w.IsCollective() {
				c.addWork(l, w, launch.StackOf(w))
			}
		}
	}})
	gpu := p.GPU(device)
	if gpu != nil && gpu.Latest != nil {
		l.readings.Add(gpu.Latest)
	}
}

func (c *comparison) addWork(l *rankLoop, w *model.Work, stack *event.Stack) {
	index, known := c.named[w.Name()]
	if !known {
		if len(c.kernels) >= maxRankKernels {
			return
		}
		index, c.kernels = len(c.kernels), append(c.kernels, strings.Clone(w.Name()))
		lazy.Set(&c.named, c.kernels[index], index)
	}
	if index >= len(l.kernels) {
		l.kernels = append(l.kernels, make([]kernelTime, index+1-len(l.kernels))...)
	}
	k := &l.kernels[index]
	k.time, k.stack = k.time+w.End-w.Start, cmp.Or(k.stack, stack)
}

// perStep returns the mean time in a step of the kernel with an index.
func (l *rankLoop) perStep(kernel int) int64 {
	if kernel >= len(l.kernels) {
		return 0
	}
	return l.kernels[kernel].time / int64(l.traced)
}

// A Rank is how one rank's mean steady step divides.
type Rank struct {
	Rank    int    `json:"rank"`
	Process string `json:"-"`
	Host    string `json:"host"`
	Step    int64  `json:"step_ns"`

	// Own is the step without its time on other ranks. OnGPU is the part of that in which the GPU worked.
	Own   int64 `json:"own_ns"`
	OnGPU int64 `json:"own_gpu_ns"`

	// Communication is the sum of the collectives' times, and Exposed the time in which nothing else ran.
	Communication int64 `json:"communication_ns"`
	Exposed       int64 `json:"exposed_ns"`
	// Wait and Transfer divide Communication. They are 0 for collectives that are not NCCL's.
	Wait      int64 `json:"wait_ns"`
	Transfer  int64 `json:"transfer_ns"`
	Estimated bool  `json:"estimated,omitempty"` // some of that division is an estimate

	SMClock int64 `json:"sm_clock_mhz,omitempty"`
}

// A Collective sums up the collectives of one operation and size in the ranks' steady steps. Its times are means.
type Collective struct {
	Operation    string  `json:"operation"`
	Bytes        uint64  `json:"bytes"`
	CountPerStep float64 `json:"count_per_step"` // on one rank
	Mean         int64   `json:"mean_ns"`
	Wait         int64   `json:"wait_ns"`
	Transfer     int64   `json:"transfer_ns"`
	Bandwidth    int64   `json:"bytes_per_second"` // during the transfer
	Estimated    bool    `json:"estimated,omitempty"`
}

// ranks returns the ranks that have a loop, from the one with the most work of its own. It is empty if there is only one.
func (w *Watch) ranks() []Rank {
	ranks := []Rank{}
	for _, l := range w.loops.Main() {
		p := w.byProcess[l.Process]
		if p == nil || !p.Place.Ranked {
			continue
		}
		own, u := &p.loops[l.Number].rank, &l.Usage
		transfer, estimated, _ := w.comparison.split(&own.participant)
		ranks = append(ranks, Rank{
			Rank: p.Place.Rank, Process: p.String(), Host: p.Job.Host(), Step: l.Mean(),
			Own: l.PerStep(u.Own()), OnGPU: l.PerStep(u.Busy - u.Exposed), Communication: l.PerStep(u.Collectives.Time), Exposed: l.PerStep(u.Exposed),
			Wait: l.PerStep(own.time - transfer), Transfer: l.PerStep(transfer), Estimated: estimated,
			SMClock: int64(max(own.readings.SMClock.Value(), 0)),
		})
	}
	if len(ranks) < 2 {
		return []Rank{}
	}
	slices.SortStableFunc(ranks, func(a, b Rank) int { return cmp.Compare(b.Own, a.Own) })
	return ranks
}

// collectives returns the rows from the one with the most time.
func (c *comparison) collectives() []Collective {
	rows := []Collective{}
	for _, s := range slices.SortedFunc(slices.Values(c.totals()), byTime) {
		mean := s.time / int64(s.count)
		transfer := min(s.transfer/int64(s.count), mean)
		rows = append(rows, Collective{
			Operation: s.operation, Bytes: s.bytes, CountPerStep: float64(s.count) / float64(c.steps),
			Mean: mean, Wait: mean - transfer, Transfer: transfer, Bandwidth: model.Bandwidth(s.bytes, transfer), Estimated: isEstimate(s.estimates, s.count),
		})
	}
	return rows
}
