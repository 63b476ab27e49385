package diff

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file says which lines' time has changed. pairing.go finds each line of A in B.

// The kinds of [LineChange], with [Idle].
const (
	GPU  = "gpu"
	Wait = "wait"
)

// The kinds of a line's time, as indexes.
const (
	lineGPU = iota
	lineWait
	lineIdle
	timeKinds
)

var lineKinds = [timeKinds]string{lineGPU: GPU, lineWait: Wait, lineIdle: Idle}

const (
	// An estimate has changed if it has moved by this many standard errors. A run has many lines, so three would often be chance.
	lineErrors = 4
	// Samples come at much the same moments of each step, so however many steps there are, they may give
	// this much of a step to the wrong line.
	sampleBias = 5e6 // ns
	// By default, about one launch in this many is picked to have its stack taken.
	launchesPerSample = 16
)

// A LineChange is a change in one kind of time that one line is behind. It only explains, and never decides.
type LineChange struct {
	Kind      string `json:"kind"`
	SiteA     string `json:"site_a,omitempty"` // FILE:LINE; empty if only B has the line
	SiteB     string `json:"site_b,omitempty"`
	Function  string `json:"function"`
	After     bool   `json:"after_site,omitempty"` // as in [stats.StackRow]
	A         int64  `json:"a_ns"`
	B         int64  `json:"b_ns"`
	PerStep   bool   `json:"per_step"` // the times are of one steady step, and not of the whole run
	Estimated bool   `json:"estimated"`

	// ShortA and ShortB are the sites with as little of their paths as tells them from the run's other files.
	ShortA, ShortB string `json:"-"`
}

// A line holds the times of one line in one run. They are the run's totals, multiplied by [lineJudge.scale].
type line struct {
	model.Site
	after  bool
	short  string
	traits traits

	time      [timeKinds]float64
	estimated [timeKinds]float64 // the part of time that samples have placed
	variance  [timeKinds]float64
	launches  float64 // its kernels and copies
}

// perSample returns the GPU time that one of the line's launches stands for if it is picked at random.
func (l *line) perSample() float64 {
	return launchesPerSample * l.time[lineGPU] / max(l.launches, math.SmallestNonzeroFloat64)
}

func (l *line) weight() float64 { return max(l.time[lineGPU]+l.time[lineIdle], l.time[lineWait]) }

// A lineJudge knows how much two runs' lines may differ by chance.
type lineJudge struct {
	perStep      bool
	scale        [2]float64         // makes each run's totals comparable
	floor, share [timeKinds]float64 // a change does not matter if it is below the floor, or that share of A's time
	unplaced     [2]line            // each run's time that has no line
	estimated    [2][timeKinds]float64
}

// compareLines sets d.Lines if both runs have stacks. t is nil if they have no steps.
func (d *Result) compareLines(a, b *Side, t *timing) {
	judge, tables := lineJudge{perStep: t != nil}, [2]*stats.Tables{&a.tables, &b.tables}
	switch {
	case t == nil:
		judge.scale = [2]float64{workRatio(a, b), 1}
		var whole float64
		for _, v := range a.tables.Variants() {
			whole += judge.scale[0] * float64(v.Sum)
		}
		// The totals include the warm-up and any hiccups. The time between a server's requests is its senders' doing.
		judge.share = [timeKinds]float64{lineGPU: 2 * hostShare, lineWait: 2 * hostShare}
		judge.floor = [timeKinds]float64{lineGPU: minImpact * whole, lineWait: max(hostShare*whole, hostNoise), lineIdle: math.Inf(1)}
	case t.factor == 0:
		return
	default:
		tables = [2]*stats.Tables{&a.steady.Tables, &b.steady.Tables}
		judge.scale = [2]float64{1 / float64(a.steady.Steps), t.factor / float64(b.steady.Steps)}
		step := d.Find(Step)
		onHost := max(float64(step.A)*step.Spread/100, hostNoise)
		judge.share = [timeKinds]float64{lineGPU: gpuShare, lineWait: hostShare, lineIdle: hostShare}
		judge.floor = [timeKinds]float64{lineGPU: minImpact / 2 * float64(step.A), lineWait: onHost, lineIdle: onHost}
	}
	var lines [2][]*line
	for i, side := range [2]*Side{a, b} {
		lines[i], judge.unplaced[i] = side.lines(tables[i], judge.scale[i])
		if len(lines[i]) == 0 {
			return
		}
		for _, l := range lines[i] {
			for kind, ns := range l.estimated {
				judge.estimated[i][kind] += ns
			}
		}
	}
	d.Lines = []LineChange{}
	for _, pair := range pairLines(lines, &judge) {
		for kind := range timeKinds {
			if judge.changed(pair, kind) {
				d.Lines = append(d.Lines, pair.change(kind, judge.perStep))
			}
		}
	}
	slices.SortStableFunc(d.Lines, func(a, b LineChange) int {
		return cmp.Or(cmp.Compare(abs(b.B-b.A), abs(a.B-a.A)), cmp.Compare(a.SiteB, b.SiteB), cmp.Compare(a.SiteA, b.SiteA))
	})
}

// workRatio returns how many times as much work b does as a: the ratio of calls of the kernels that have half of the time.
func workRatio(a, b *Side) float64 {
	type kernel struct{ calls, ratio, time float64 }
	byName := map[string]*kernel{}
	for key, v := range a.tables.Variants() {
		k := cmp.Or(byName[key.Name], new(kernel))
		byName[key.Name], k.calls, k.time = k, k.calls+float64(v.Count), k.time+float64(v.Sum)
	}
	for key, v := range b.tables.Variants() {
		k := byName[key.Name]
		if k != nil {
			k.ratio += float64(v.Count)
		}
	}
	var shared []*kernel
	var rest float64
	for _, k := range byName {
		if k.calls > 0 && k.ratio > 0 {
			k.ratio, shared, rest = k.ratio/k.calls, append(shared, k), rest+k.time/2
		}
	}
	slices.SortFunc(shared, func(a, b *kernel) int { return cmp.Compare(a.ratio, b.ratio) })
	for _, k := range shared {
		rest -= k.time
		if rest <= 0 {
			return k.ratio
		}
	}
	return 1
}

// changed reports whether one kind of a line's time differs between the runs by more than chance explains.
func (j *lineJudge) changed(pair linePair, kind int) bool {
	var none line
	a, b := cmp.Or(pair[0], &none), cmp.Or(pair[1], &none)
	change := b.time[kind] - a.time[kind]
	toward := func(inA, inB float64) float64 { return math.Copysign(1, change) * (inB - inA) }
	// A line that runs once, such as one that loads the weights, does not grow with the amount of work.
	if !j.perStep && math.Abs(b.time[kind]-a.time[kind]/j.scale[0]) <= j.share[kind]*b.time[kind] {
		return false
	}
	// What one run has at this line, the other may have at none.
	allowance := max(-toward(j.unplaced[0].time[kind], j.unplaced[1].time[kind]), 0)
	variance := a.variance[kind] + b.variance[kind]
	switch kind {
	case lineGPU:
		variance = max(variance, j.varianceIfEqual(linePair{a, b}))
	case lineIdle:
		// Sampled time may only have slipped between lines, unless the sum over all lines has changed too.
		slipped := toward(a.estimated[kind], b.estimated[kind]) - max(toward(j.estimated[0][kind], j.estimated[1][kind]), 0)
		allowance += min(max(slipped, 0), sampleBias)
	}
	return math.Abs(change) > allowance+max(j.floor[kind], j.share[kind]*a.time[kind], lineErrors*math.Sqrt(variance))
}

// varianceIfEqual returns the variance of the difference between a line's two GPU times, if the line were the same in both
// runs. Each run's own variance does not tell that, because a short run may have no sample of the line, and so no variance.
func (j *lineJudge) varianceIfEqual(pair linePair) (variance float64) {
	var dispersion, total, weights float64 // dispersion is the variance of an estimated total, divided by that total
	for side, l := range pair {
		estimated, other := l.estimated[lineGPU], pair[1-side]
		switch {
		case estimated > 0:
			dispersion = max(dispersion, l.variance[lineGPU]/estimated/j.scale[side])
			variance += math.Pow(l.perSample()*j.scale[side], 2) // a few samples may agree by chance
		case j.estimated[side][lineGPU] == 0: // this run has all its stacks, so the other may have had to estimate any line
			estimated = l.time[lineGPU]
			if other.estimated[lineGPU] == 0 && other.launches < l.launches/2 {
				dispersion = l.perSample()
			}
		}
		total, weights = total+estimated/j.scale[side], weights+1/j.scale[side]
	}
	for side, scale := range j.scale {
		if j.estimated[side][lineGPU] > 0 {
			variance += dispersion * scale * total / weights
		}
	}
	return variance
}

func (pair linePair) change(kind int, perStep bool) LineChange {
	c := LineChange{Kind: lineKinds[kind], PerStep: perStep}
	note := func(l *line, site, short *string, ns *int64) {
		if l != nil {
			*site, *short, *ns = l.String(), l.short, int64(l.time[kind])
			c.Function, c.After, c.Estimated = l.Function, l.after, c.Estimated || l.estimated[kind] > 0
		}
	}
	note(pair[0], &c.SiteA, &c.ShortA, &c.A)
	note(pair[1], &c.SiteB, &c.ShortB, &c.B)
	return c
}

// lineOf returns a row's times, multiplied by scale.
func lineOf(row *stats.LineRow, scale float64) line {
	scaled := func(gpu, wait, idle int64) [timeKinds]float64 {
		return [...]float64{lineGPU: scale * float64(gpu), lineWait: scale * float64(wait), lineIdle: scale * float64(idle)}
	}
	return line{
		Site: row.Site, after: row.After, launches: scale * float64(row.Work.Count),
		time: scaled(row.Work.Time, row.Waits.Time, row.IdleTime()), estimated: scaled(row.Estimated, 0, row.Idle[model.IdleHost]),
		variance: [timeKinds]float64{lineGPU: scale * scale * row.Variance},
	}
}
