package diff

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const ms = int64(time.Millisecond)

func newSide(program string) *Side {
	s := NewSide()
	s.Runs = []*stats.Run{{Command: &model.Process{Job: &job.Start{Program: program}}}}
	return s
}

func (d *Result) failed() []Change {
	return slices.DeleteFunc(slices.Clone(d.Changes), func(c Change) bool { return !c.Fails })
}

// A run gives a Side the stretches of one process, exactly as the test divides them, with their work.
type run struct {
	*Side
	process *model.Process
	now     int64
	loop    *model.Loop
	index   uint64
	serving bool
}

// work holds the time of each kernel, by name.
type work map[string]int64

// idle holds idle time by cause.
type idle = [model.Causes]int64

var usualWork = work{"forward": 4 * ms, "backward": 6 * ms}

func newRun() *run { return join(newSide("app"), job.Place{}) }

func join(s *Side, place job.Place) *run {
	return &run{Side: s, process: &model.Process{Job: new(job.Start), Epoch: new(int64), Place: place}, now: 1, loop: &model.Loop{Launches: 10}}
}

// stretch runs all the work, one after another, and then leaves the GPU idle.
func (r *run) stretch(phase model.Phase, gaps idle, works ...work) *run {
	s := model.Stretch{Phase: phase, Start: r.now, From: r.now, Serving: r.serving}
	root := &model.Range{Kind: model.Window, Start: r.now}
	for _, w := range works {
		for _, name := range slices.Sorted(maps.Keys(w)) {
			kernel := &model.Kernel{KernelNames: &model.KernelNames{Short: name, Full: name}}
			l := &model.Launch{Call: model.Call{Time: r.now}, Work: []model.Work{{Op: event.OpKernel, Kernel: kernel, Start: r.now, End: r.now + w[name]}}}
			r.Ran(r.process, l, &l.Work[0])
			root.Launches, r.now, s.Busy = append(root.Launches, l), r.now+w[name], s.Busy+w[name]
		}
	}
	s.Idle, s.Kernels.Time = gaps, s.Busy
	r.now += s.IdleTime() + gaps[model.Untraced]
	s.End, s.To, root.End = r.now, r.now, r.now
	if phase != model.NoStep {
		s.Loop, s.Index = r.loop, r.index
		r.index++
	}
	r.Stepped(r.process, &s)
	r.Add(&model.Trace{Process: r.process, Root: root})
	return r
}

func (r *run) repeat(n int, phase model.Phase, gaps idle, works ...work) *run {
	for range n {
		r.stretch(phase, gaps, works...)
	}
	return r
}

// steps adds n steady steps of 10 ms.
func (r *run) steps(n int) *run { return r.repeat(n, model.Steady, idle{}, usualWork) }

func (r *run) nextLoop() *run {
	r.loop, r.index = &model.Loop{Number: r.loop.Number + 1, Launches: 10}, 0
	return r
}

// xla adds one of XLA's ranges, which begins now.
func (r *run) xla(name string, source naming.Source, ns int64) *run {
	r.Add(&model.Trace{Process: r.process, Root: &model.Range{Label: naming.Label{Name: name, Source: source}, Start: r.now, End: r.now + ns, Ops: 1, Busy: ns}})
	return r
}
