package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// An Answer says how long a step takes and why. The summary and the report both begin with it.
type Answer struct {
	Steps     []Loop    `json:"steps"`     // in the order of [stats.Loops.Sorted]
	Processes []Process `json:"processes"` // those with GPU work, from the busiest
	Steady    *Steady   `json:"steady"`    // nil without a loop
}

// A Split divides some time into the GPU's busy time and its idle time by cause.
type Split struct {
	Busy int64            `json:"busy_ns"`
	Idle map[string]int64 `json:"idle_ns"` // by the name of each [model.Cause]
}

// splitOf divides usage by n, such that the parts add up to the whole divided by n.
func splitOf(u *model.Usage, n uint64) Split {
	s, sum := Split{Busy: u.Busy / int64(n), Idle: map[string]int64{}}, u.Busy
	for cause, ns := range u.Idle {
		s.Idle[model.Cause(cause).String()] = (sum+ns)/int64(n) - sum/int64(n)
		sum += ns
	}
	return s
}

// A Loop sums up the steps of a loop. Its percentiles, its mean and its Split are of one steady step.
type Loop struct {
	Count       uint64 `json:"count"` // the warm-up's steps too
	SteadyCount uint64 `json:"steady_count"`
	P50         int64  `json:"p50_ns"`
	Mean        int64  `json:"mean_ns"`
	P99         int64  `json:"p99_ns"`
	Max         int64  `json:"max_ns"`
	Split
	WarmUp      int64  `json:"warmup_ns"`
	WarmUpCount uint64 `json:"warmup_count"`

	Interruptions       uint64 `json:"interruptions"`
	Interrupted         int64  `json:"interrupted_ns"`
	LongestInterruption int64  `json:"longest_interruption_ns"`

	Main     bool   `json:"main"` // it is the run's main loop, as one process ran it
	Process  string `json:"process,omitempty"`
	Rank     *int   `json:"rank,omitempty"`
	Range    string `json:"range,omitempty"`
	Launches int    `json:"launches"`
	Start    int64  `json:"start_ns"`
	End      int64  `json:"end_ns"`

	// After is how the process's time after the loop's last step divides.
	After Split `json:"after"`
}

// A Process is how one process's time divides, from its first GPU work to its last.
type Process struct {
	Name string `json:"name"`
	Rank *int   `json:"rank,omitempty"`
	Span int64  `json:"span_ns"`
	Split
}

// Steady holds the tables of the main loop's steady steps. With several ranks, they are of all ranks together,
// and each figure per step is that of one step of one rank.
type Steady struct {
	Loop    Loop            `json:"loop"`  // of the average rank
	Count   uint64          `json:"count"` // of the steps that the rows cover; 0 if they could not be kept
	Kernels []StepRow       `json:"kernels"`
	Kinds   []stats.KindRow `json:"kinds"`
	Ranges  []StepRow       `json:"ranges"`
	Stalls  []StepRow       `json:"stalls"`
	Gaps    []Gap           `json:"gaps"`
	Outside OutsideRows     `json:"outside"`
	Code
}

// A StepRow is a row of the steady steps, with its share of one step.
type StepRow struct {
	stats.Row
	CountPerStep float64 `json:"count_per_step"`
	PerStep      int64   `json:"per_step_ns"`
	BusyPerStep  int64   `json:"gpu_busy_per_step_ns,omitempty"`
}

// OutsideRows are the tables of what happened outside the steady steps.
type OutsideRows struct {
	Kernels []OutsideRow `json:"kernels"`
	Ranges  []OutsideRow `json:"ranges"`
	Stalls  []OutsideRow `json:"stalls"`
}

// An OutsideRow is like a [stats.Row] without percentiles.
type OutsideRow struct {
	Name       string `json:"name"`
	Kernel     string `json:"kernel,omitempty"`
	Count      uint64 `json:"count"`
	Total      int64  `json:"total_ns"`
	WarmUpOnly bool   `json:"warmup_only"`
	Arguments  string `json:"-"`
}

// AnswerOf returns the answer for a run that has ended. Its times count from origin, which is since 1970.
func AnswerOf(tables *stats.Tables, origin int64) Answer {
	a := Answer{Steps: []Loop{}, Processes: []Process{}}
	steady, main := tables.Steady(), tables.Loops.Main()
	for _, l := range tables.Loops.Sorted() {
		next := loopOf(l, origin)
		next.Main = slices.Contains(main, l)
		a.Steps = append(a.Steps, next)
	}
	for _, t := range tables.Loops.Timelines() {
		a.Processes = append(a.Processes, Process{Name: t.Process.String(), Rank: rankOf(t.Process), Span: stats.Length(&t.Total), Split: splitOf(&t.Total, 1)})
	}
	slices.SortStableFunc(a.Processes, func(a, b Process) int { return cmp.Compare(b.Busy, a.Busy) })
	if len(main) == 0 {
		return a
	}
	s := &Steady{Loop: loopOf(stats.Together(main), origin), Gaps: steadyGaps(main, origin)}
	s.Loop.Main = true
	if len(main) > 1 {
		s.Loop.Process, s.Loop.Rank = "", nil
	}
	if steady != nil {
		outside := tables.Outside(steady)
		s.Count, s.Code = steady.Steps, codeOf(&steady.Tables, steady.Steps)
		kernels := steady.Kernels()
		s.Kinds = stats.Kinds(kernels, steady.Steps)
		s.Kernels, s.Ranges, s.Stalls = stepRows(steady, kernels), stepRows(steady, steady.Ranges()), stepRows(steady, steady.Stalls())
		s.Outside = OutsideRows{outsideRows(outside.Kernels()), outsideRows(outside.Ranges()), outsideRows(outside.Stalls())}
	}
	a.Steady = s
	return a
}

func loopOf(l *stats.Loop, origin int64) Loop {
	return Loop{
		Count: l.Count, SteadyCount: l.Steady.Count,
		P50: l.Steady.Median(), Mean: l.Mean(), P99: l.Steady.Quantile(0.99), Max: l.Steady.Max, Split: splitOf(&l.Usage, l.Steady.Count),
		WarmUp: l.WarmUp, WarmUpCount: l.WarmUpSteps,
		Interruptions: l.Interruptions.Count, Interrupted: l.Interruptions.Sum, LongestInterruption: l.Interruptions.Max,
		Process: l.Process.String(), Rank: rankOf(l.Process), Range: l.Range, Launches: l.Launches,
		Start: l.Process.Date(l.Start) - origin, End: l.Process.Date(l.End) - origin, After: splitOf(&l.After, 1),
	}
}

func rankOf(p *model.Process) *int {
	if !p.Place.Ranked {
		return nil
	}
	return &p.Place.Rank
}

func stepRows(steady *stats.Steady, rows []stats.Row) []StepRow {
	stepped := []StepRow{}
	for _, row := range rows {
		stepped = append(stepped, StepRow{row, float64(row.Count) / float64(steady.Steps), steady.PerStep(row.Total), steady.PerStep(row.Busy)})
	}
	return stepped
}

func outsideRows(rows []stats.Row) []OutsideRow {
	outside := []OutsideRow{}
	for _, row := range rows {
		outside = append(outside, OutsideRow{row.Name, row.Kernel, row.Count, row.Total, row.WarmUpOnly, row.Arguments})
	}
	return outside
}

func steadyGaps(loops []*stats.Loop, origin int64) []Gap {
	gaps := []Gap{}
	for _, l := range loops {
		for _, g := range l.Gaps {
			next := gapOf(l.Process, &g.Gap, origin)
			next.Step = &g.Step
			gaps = append(gaps, next)
		}
	}
	return longestOf(gaps)
}

func gapOf(p *model.Process, g *model.Gap, origin int64) Gap {
	gap := Gap{
		Device: fmt.Sprint("GPU ", g.Device), Start: p.Date(g.Start) - origin, Duration: g.End - g.Start,
		Process: p.String(), During: g.During, Next: g.Next, Cause: g.Cause.String(),
	}
	gap.place(g)
	return gap
}
