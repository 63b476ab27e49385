// Package pprof sums GPU time by range stack and kernel, in pprof's format.
package pprof

import (
	"io"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// Beyond maxStacks, or maxNameBytes of different names, new stacks end in otherStacks.
// Beyond maxDepth, ranges are left out of them.
const (
	maxStacks    = 1 << 18
	maxNameBytes = 32 << 20
	maxDepth     = 256
	otherStacks  = "(other stacks)"
)

// A Profile takes traces. The zero value is ready to use.
type Profile struct {
	root      stack
	stacks    []*stack
	patterns  naming.Patterns
	names     map[string]string // that stacks share
	nameBytes int
}

type stack struct {
	caller      *stack
	name        string
	depth       int
	callees     map[string]*stack
	count, time int64
}

func (p *Profile) push(caller *stack, name string) *stack {
	if s, ok := caller.callees[name]; ok {
		return s
	}
	shared, known := p.names[name]
	if (len(p.stacks) >= maxStacks || !known && p.nameBytes >= maxNameBytes) && name != otherStacks {
		if caller.name == otherStacks {
			return caller
		}
		return p.push(caller, otherStacks)
	}
	if !known {
		if p.names == nil {
			p.names = map[string]string{}
		}
		shared = strings.Clone(name) // it may be part of a long message
		p.names[shared], p.nameBytes = shared, p.nameBytes+len(shared)
	}
	s := &stack{caller: caller, name: shared, depth: caller.depth + 1}
	if caller.callees == nil {
		caller.callees = map[string]*stack{}
	}
	caller.callees[s.name], p.stacks = s, append(p.stacks, s)
	return s
}

func (p *Profile) pushRange(caller *stack, label naming.Label) *stack {
	if caller.depth >= maxDepth {
		return caller
	}
	return p.push(caller, p.patterns.Of(label))
}

// Add counts a trace.
func (p *Profile) Add(t *model.Trace) {
	if t.Root.Ops == 0 {
		return
	}
	s := p.push(&p.root, t.Process.Job.ProgramOf(t.Process.Executable))
	if t.Process.Place.Ranked {
		s = p.push(s, t.Process.String())
	}
	for _, container := range slices.Backward(t.Containers) {
		s = p.pushRange(s, container.Label)
	}
	callers := []*stack{s} // one more for each range that the walk is in
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			s := callers[len(callers)-1]
			if r.IsRange() && r.Ops > 0 {
				s = p.pushRange(s, r.Label)
			}
			callers = append(callers, s)
		},
		Launch: func(_ *model.Range, l *model.Launch) {
			for i := range l.Work {
				p.addWork(callers[len(callers)-1], &l.Work[i])
			}
		},
		Leave: func(*model.Range) { callers = callers[:len(callers)-1] },
	})
}

func (p *Profile) addWork(caller *stack, w *model.Work) {
	if w.Graph != 0 && w.Op != event.OpGraph {
		caller = p.push(caller, naming.GraphLaunch)
		if w.Node != nil {
			caller = p.pushCaptured(caller, w.Node.Range)
		}
	}
	leaf := p.push(caller, w.Name())
	leaf.count, leaf.time = leaf.count+1, leaf.time+w.End-w.Start
}

func (p *Profile) pushCaptured(s *stack, r *model.CapturedRange) *stack {
	if r == nil {
		return s
	}
	return p.pushRange(p.pushCaptured(s, r.Parent), naming.Label{Name: r.Name})
}

// Write writes the profile of the recordings that were replayed into p. The warnings become its comments.
func (p *Profile) Write(w io.Writer, runs []*stats.Run, warnings []string) error {
	out := &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "operations", Unit: "count"}, {Type: "gpu", Unit: "nanoseconds"}},
		DefaultSampleType: "gpu",
		PeriodType:        &profile.ValueType{Type: "gpu", Unit: "nanoseconds"},
		Mapping:           []*profile.Mapping{{ID: 1, HasFunctions: true}},
	}
	for _, run := range runs {
		out.TimeNanos, out.DurationNanos = run.Start, max(out.DurationNanos, run.End-run.Start)
	}
	for _, warning := range warnings {
		out.Comments = append(out.Comments, display.Printable(warning))
	}
	locations := map[string]*profile.Location{}
	locate := func(name string) *profile.Location {
		if locations[name] == nil {
			// Given a SystemName as well, pprof would take what is in brackets for C++, and remove it.
			f := &profile.Function{ID: uint64(len(locations) + 1), Name: display.Printable(name)}
			locations[name] = &profile.Location{ID: f.ID, Mapping: out.Mapping[0], Line: []profile.Line{{Function: f}}}
			out.Function, out.Location = append(out.Function, f), append(out.Location, locations[name])
		}
		return locations[name]
	}
	for _, leaf := range p.stacks {
		if leaf.count > 0 {
			sample := &profile.Sample{Value: []int64{leaf.count, leaf.time}}
			for s := leaf; s.caller != nil; s = s.caller {
				sample.Location = append(sample.Location, locate(s.name))
			}
			out.Sample = append(out.Sample, sample)
		}
	}
	return out.Write(w)
}
