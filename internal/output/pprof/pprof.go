// Package pprof sums GPU time by code, range and kernel, in pprof's format. If a run has stacks, it also sums
// waits and idle time.
package pprof

import (
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// Beyond maxNodes, or maxNameBytes of different names, new paths end in otherStacks. Beyond maxDepth,
// ranges are left out of them. Beyond maxSamples, new samples have no code.
const (
	maxNodes     = 1 << 18
	maxNameBytes = 32 << 20
	maxDepth     = 256
	maxSamples   = 1 << 18
	otherStacks  = "(other stacks)"
)

// A Profile takes traces, and is a [model.StepObserver] of the same runs. The zero value is ready to use.
type Profile struct {
	root      node
	nodes     int
	patterns  naming.Patterns
	names     map[string]string // that nodes share
	nameBytes int

	tables  stats.Tables // which estimate the code behind launches that have no stack
	samples samples
	hasCode bool
}

// A node is the end of a path of names: a program, perhaps a rank, ranges, and then some work, a wait or idle time.
type node struct {
	parent    *node
	name      string
	depth     int
	children  map[string]*node
	isProcess bool // a sample's frames go below this node
}

// The values of a sample.
const (
	operations = iota
	gpuTime
	waitTime
	idleTime
	valueKinds
)

type sample struct {
	sampleKey
	values [valueKinds]int64
}

type sampleKey struct {
	leaf      *node
	code      *event.Stack // as from [stats.Tables.SharedStack]; nil if it is unknown
	origin    stats.Origin // of work whose code is yet to be estimated
	estimated bool
}

// samples holds one sample for each key, in the order in which they occurred.
type samples struct {
	list  []*sample
	byKey map[sampleKey]*sample
}

func (all *samples) of(key sampleKey) *sample {
	s := all.byKey[key]
	if s == nil {
		if all.byKey == nil {
			all.byKey = map[sampleKey]*sample{}
		}
		s = &sample{sampleKey: key}
		all.byKey[key], all.list = s, append(all.list, s)
	}
	return s
}

func (p *Profile) sample(key sampleKey) *sample {
	if len(p.samples.list) >= maxSamples && p.samples.byKey[key] == nil {
		key = sampleKey{leaf: key.leaf}
	}
	p.hasCode = p.hasCode || key.code != nil
	return p.samples.of(key)
}

func (p *Profile) push(parent *node, name string) *node {
	if n, ok := parent.children[name]; ok {
		return n
	}
	shared, known := p.names[name]
	if (p.nodes >= maxNodes || !known && p.nameBytes >= maxNameBytes) && name != otherStacks {
		if parent.name == otherStacks {
			return parent
		}
		return p.push(parent, otherStacks)
	}
	if !known {
		if p.names == nil {
			p.names = map[string]string{}
		}
		shared = strings.Clone(name) // it may be part of a long message
		p.names[shared], p.nameBytes = shared, p.nameBytes+len(shared)
	}
	n := &node{parent: parent, name: shared, depth: parent.depth + 1}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	parent.children[n.name], p.nodes = n, p.nodes+1
	return n
}

func (p *Profile) pushRange(parent *node, label naming.Label) *node {
	if parent.depth >= maxDepth {
		return parent
	}
	return p.push(parent, p.patterns.Of(label))
}

func (p *Profile) pushCaptured(parent *node, r *model.CapturedRange) *node {
	if r == nil {
		return parent
	}
	return p.pushRange(p.pushCaptured(parent, r.Parent), naming.Label{Name: r.Name})
}

func (p *Profile) process(from *model.Process) *node {
	n := p.push(&p.root, from.Job.ProgramOf(from.Executable))
	if from.Place.Ranked {
		n = p.push(n, from.String())
	}
	n.isProcess = true
	return n
}

// Add counts a trace.
func (p *Profile) Add(t *model.Trace) {
	p.tables.Detailed = true
	p.tables.Add(t)

	// A range gets a node only once it has something to count. path has the process's node, and then those of the first ranges.
	var path []*node
	ranges := slices.Clone(t.Containers)
	slices.Reverse(ranges)
	innermost := func() *node {
		if path == nil {
			path = append(path, p.process(t.Process))
		}
		for _, r := range ranges[len(path)-1:] {
			path = append(path, p.pushRange(path[len(path)-1], r.Label))
		}
		return path[len(ranges)]
	}
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			if r.IsRange() {
				ranges = append(ranges, r)
			}
		},
		Stall: func(_ *model.Range, s *model.Stall) {
			if s.Kind.Waits() {
				p.sample(sampleKey{leaf: p.push(innermost(), s.Kind.String()), code: p.tables.SharedStack(s.Stack)}).values[waitTime] += s.Duration()
			}
		},
		Launch: func(_ *model.Range, l *model.Launch) {
			for i := range l.Work {
				p.addWork(innermost(), l, &l.Work[i])
			}
		},
		Leave: func(r *model.Range) {
			if r.IsRange() {
				ranges, path = ranges[:len(ranges)-1], path[:min(len(path), len(ranges))]
			}
		},
	})
}

func (p *Profile) addWork(parent *node, l *model.Launch, w *model.Work) {
	if w.Graph != 0 && w.Op != event.OpGraph {
		parent = p.push(parent, naming.GraphLaunch)
		if w.Node != nil {
			parent = p.pushCaptured(parent, w.Node.Range)
		}
	}
	stack := l.StackOf(w)
	key := sampleKey{leaf: p.push(parent, w.Name()), code: p.tables.SharedStack(stack)}
	if stack == nil {
		key.origin = p.tables.OriginOf(l, w)
	}
	s := p.sample(key)
	s.values[operations]++
	s.values[gpuTime] += w.End - w.Start
}

// Stepped implements [model.StepObserver]. It counts idle time.
func (p *Profile) Stepped(from *model.Process, s *model.Stretch) {
	p.tables.Detailed = true
	p.tables.Stepped(from, s)
	process, unplaced := p.process(from), s.Idle
	for _, place := range s.Places {
		name := "idle: " + place.Cause.String()
		if place.State != 0 {
			name += ", " + place.State.String()
		}
		if place.Stale {
			name += ", after this line"
		}
		code := p.tables.SharedStack(place.Stack)
		p.sample(sampleKey{leaf: p.push(process, name), code: code, estimated: code != nil && place.Cause == model.IdleHost}).values[idleTime] += place.Time
		unplaced[place.Cause] -= place.Time
	}
	for cause := range model.Untraced {
		if unplaced[cause] != 0 {
			p.sample(sampleKey{leaf: p.push(process, "idle: "+cause.String())}).values[idleTime] += unplaced[cause]
		}
	}
}
