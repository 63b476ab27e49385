package page

import (
	"cmp"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file follows what the timeline marks besides items: how runs ended, and when they were not traced.

// A run is one recording's.
type run struct {
	stats.Run
	end int64 // since 1970
}

func (t *Timeline) followRun(trace *model.Trace) {
	r := t.runsByJob[trace.Process.Job]
	if r == nil {
		r = new(run)
		lazy.Set(&t.runsByJob, trace.Process.Job, r)
		t.runs = append(t.runs, r)
	}
	r.Add(trace)
	if trace.Root.Kind == model.ProcessSpan {
		r.end = trace.Process.Date(trace.Root.End)
		t.Switched(trace.Process, trace.Root.End, true)
	}
}

// endPauses ends each pause that lasted until the end of its run.
func (t *Timeline) endPauses() {
	for _, p := range t.processes {
		r := t.runsByJob[p.Job]
		if r != nil {
			t.Switched(p.Process, max(r.end-p.Date(0), p.offSince), true)
		}
	}
}

// ending says how the run failed, or returns "" if it did not.
func (r *run) ending() string {
	if r.Command == nil {
		return ""
	}
	name, exit := r.Command.Job.Program, r.Command.Exit
	if r.Command.Place.Ranked {
		name = r.Command.String()
	}
	switch {
	case !exit.Known && !exit.Stopped:
		return "the recording of " + display.Label(name) + " breaks off"
	case text.Ending(exit) != "":
		return display.Label(name) + " " + text.Ending(exit)
	}
	return ""
}

// Switched implements [model.Observer].
func (t *Timeline) Switched(from *model.Process, at int64, on bool) {
	p := t.process(from)
	if !on {
		p.offSince = cmp.Or(p.offSince, at)
	} else if p.offSince != 0 {
		p.addUntraced(p.offSince, at)
		p.offSince = 0
	}
}

// Ran implements [model.Observer].
func (*Timeline) Ran(*model.Process, *model.Launch, *model.Work) {}

// Stalled implements [model.Observer].
func (*Timeline) Stalled(*model.Process, *model.Stall, *model.Range) {}

// Reached implements [model.Observer].
func (*Timeline) Reached(*model.Process, int64) {}

func (p *process) addUntraced(start, end int64) {
	p.untraced = append(p.untraced, interval.Interval{Start: p.Date(start), End: p.Date(end)})
}

// spansOf returns the union of some intervals, in order and counted from origin.
func spansOf(intervals []interval.Interval, origin int64) [][2]int64 {
	merged, _ := interval.Merge(intervals)
	spans := [][2]int64{}
	for _, i := range merged {
		spans = append(spans, [2]int64{i.Start - origin, i.End - origin})
	}
	return spans
}
