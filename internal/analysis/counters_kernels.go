package analysis

import (
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// maxSampleWait is how long swept work waits for its samples.
	maxSampleWait = int64(2 * time.Second)
	// minFitted is the least mean duration of a kernel that is told from its neighbours. The samples' times and the
	// kernels' are converted from the GPU's clock separately, and a small error would shift a shorter kernel's values to the next.
	minFitted = int64(100 * time.Microsecond)
	// minAlone is the share of the work in its samples from which even a shorter kernel has no neighbours that matter.
	minAlone = 0.9
	// minMeasured is the mean duration from which each call holds a whole sample.
	minMeasured = int64(2 * time.Millisecond)
	// fullShare is the share of a sample that work must cover, in a report that does not see all work.
	fullShare = 0.9
)

// A fitter divides a GPU's samples among the work that ran during them. Its times are since 1970.
type fitter struct {
	stats.Fit
	source   *model.Process // of a run that has the GPU's samples; nil if none has
	gpu      *model.GPU
	narrowed bool
	hasIssue bool

	until           int64   // the samples before this time have been divided
	waiting, active []piece // the work that starts after that time, in order, and the work that was running then
	parts           []stats.Part
}

// add takes the next work of the GPU with the given UUID. All its work that starts before horizon has then been added.
func (f *fitter) add(uuid string, work []piece, horizon int64) {
	for i := 0; i < len(work) && f.source == nil; i++ {
		p := work[i].process.Process
		if p.GPUs.Sampled() && p.GPUs.Of(uuid) != nil && !p.GPUs.Of(uuid).Counters.Empty() {
			f.source, f.gpu = p, p.GPUs.Of(uuid)
		}
	}
	if f.source == nil {
		return
	}
	f.waiting = append(f.waiting, work...)
	epoch, last := f.source.Date(0), f.until
	f.gpu.Counters.Each(f.until-epoch, horizon-max(epoch, 0), func(s *event.CounterSample) {
		f.divide(s, s.Start+epoch, s.End+epoch)
		last = s.End + epoch
	})
	f.advance(max(last, horizon-maxSampleWait))
}

// advance moves f.until on.
func (f *fitter) advance(to int64) {
	f.until = max(f.until, to)
	f.activate(f.until)
	f.active = slices.DeleteFunc(f.active, func(p piece) bool { return p.end <= f.until })
}

func (f *fitter) activate(before int64) {
	for len(f.waiting) > 0 && f.waiting[0].start < before {
		f.active, f.waiting = append(f.active, f.waiting[0]), f.waiting[1:]
	}
}

func (f *fitter) divide(s *event.CounterSample, start, end int64) {
	f.activate(end)
	f.parts, f.hasIssue = f.parts[:0], f.hasIssue || s.SMIssue > 0
	var computing float64
	for i := range f.active {
		p := &f.active[i]
		share := float64(min(p.end, end)-max(p.start, start)) / float64(end-start)
		if share <= 0 {
			continue
		}
		if p.variant.Class != stats.Copy {
			computing += share
		}
		at := slices.IndexFunc(f.parts, func(part stats.Part) bool { return part.Variant == p.variant })
		if at < 0 {
			at, f.parts = len(f.parts), append(f.parts, stats.Part{Variant: p.variant})
		}
		f.parts[at].Share += share
	}
	var busy float64
	for _, part := range f.parts {
		busy += part.Share
	}
	// Kernels that run side by side slow each other, so their values do not add up. And work that is not
	// known, from a pause or of another process, must not be put down to the work that is.
	use := model.UseOf(s)
	if busy > 0 && computing <= 1.05 && use.Explained(busy) && (!f.narrowed || busy >= fullShare) {
		f.Add(use, f.parts)
	}
	f.advance(end)
}

// A KernelUse is how the kernels of one row of [Result.Kernels] use the GPU while they run.
type KernelUse struct {
	Name string `json:"name"`
	Use
	DRAMBytes int64 `json:"dram_bytes,omitempty"` // read and written in a mean call; left out if the memory's peak is unknown
	// Estimated says that the calls are too short to hold whole samples, so that their values come from many repeats.
	Estimated bool `json:"estimated,omitempty"`
}

// kernelUses leaves out the rows that the samples cannot tell apart. Of several GPUs, it takes each row from the one with the most samples of it.
func (a *Analysis) kernelUses(rows []stats.Row) (uses []KernelUse) {
	const mostRows = 200
	var fitters []*fitter
	var solutions []*stats.Solution
	for _, totals := range a.totals.Sorted() {
		d := a.devices[totals]
		if d != nil && d.fitter.source != nil {
			fitters, solutions = append(fitters, &d.fitter), append(solutions, d.fitter.Solve())
		}
	}
	if len(fitters) == 0 {
		return nil
	}
	nameOf := a.tables.RowNames()
	for _, row := range rows[:min(len(rows), mostRows)] {
		var best KernelUse
		var most float64
		for i, f := range fitters {
			fitted, known := solutions[i].Of(func(v *stats.Variant) bool { return nameOf(v) == row.Name })
			if known && fitted.Samples > most && (row.Mean >= minFitted || fitted.Alone >= minAlone) {
				best, most = KernelUse{Name: row.Name, Use: judge(fitted.Use, f.hasIssue, 1, false), Estimated: row.Mean < minMeasured}, fitted.Samples
				best.DRAMBytes = int64(best.DRAMThroughput * float64(f.gpu.DRAMPeak()) * float64(row.Mean) / 1e9)
			}
		}
		// Copies run beside the SMs, and a collective mostly waits for other GPUs.
		if most > 0 && row.Kind != naming.Copy.String() && row.Kind != naming.Communication.String() {
			uses = append(uses, best)
		}
	}
	return uses
}
