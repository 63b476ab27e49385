package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file follows what a process compiles and loads, for the rule in finding_recompilation.go.

const (
	// maxCompiled bounds the kernels and functions whose compilations are followed in one process.
	maxCompiled = 4096
	// keptRepeats is how many of the latest repeats of one compilation are kept.
	keptRepeats = 16
)

// compilations counts how often each kernel was loaded, and each of XLA's functions compiled.
type compilations struct {
	compileTime int64 // for which the GPU has been idle because of any of that

	compiled   map[uint64]*repeats // by the hash of the full name; nil for what was compiled only once
	loading    load                // the next kernel is charged with it
	lastLaunch int64
}

// A load is some time that went on compiling or loading code.
type load struct {
	start, time int64
	stack       *event.Stack
}

// repeats holds the compilations of one thing, other than the first.
type repeats struct {
	name     string
	isKernel bool
	all      model.Amount
	latest   []load // from the oldest
}

// note looks for compilations in a trace.
func (c *compilations) note(root *model.Range) {
	loads, lastLaunch := c.survey(root)
	if loads || c.loading.time > 0 {
		// A load and its kernel may be in different ranges, and other ranges may come before or between them.
		calls := appendCalls(nil, root)
		slices.SortStableFunc(calls, func(a, b timedCall) int { return cmp.Compare(a.time, b.time) })
		for _, call := range calls {
			c.noteCall(call.stall, call.launch)
		}
	}
	c.lastLaunch = cmp.Or(lastLaunch, c.lastLaunch)
}

// survey counts XLA's compilations in r's subtree. It returns whether other code is loaded there, and the time of the last launch, or 0.
func (c *compilations) survey(r *model.Range) (loads bool, lastLaunch int64) {
	// XLA's loads are left out, since its ranges say when it compiles, and it gives many kernels one name.
	if r.Domain == naming.XLADomain {
		if naming.IsCompilation(r.Name) {
			c.add(r.Name, r.Name, false, load{r.Start, r.End - r.Start, r.Stack})
		}
		return false, 0
	}
	loads = slices.ContainsFunc(r.Stalls, isExplicitLoad)
	if len(r.Launches) > 0 {
		lastLaunch = r.Launches[len(r.Launches)-1].Time
	}
	for _, child := range r.Ranges {
		childLoads, childLaunch := c.survey(child)
		loads, lastLaunch = loads || childLoads, max(lastLaunch, childLaunch)
	}
	return loads, lastLaunch
}

// isExplicitLoad is false for a kernel that the driver loads when it is first launched.
func isExplicitLoad(s *model.Stall) bool {
	return s.Kind == model.JIT || s.Kind.Loads() && s.Op == event.OpLoad
}

// A timedCall is a stall, a launch, or both.
type timedCall struct {
	time   int64
	stall  *model.Stall
	launch *model.Launch
}

// appendCalls appends the calls in r's subtree, other than XLA's.
func appendCalls(calls []timedCall, r *model.Range) []timedCall {
	if r.Domain == naming.XLADomain {
		return calls
	}
	for s, l := range r.Calls() {
		if s != nil {
			calls = append(calls, timedCall{s.Time, s, l})
		} else {
			calls = append(calls, timedCall{l.Time, nil, l})
		}
	}
	for _, child := range r.Ranges {
		calls = appendCalls(calls, child)
	}
	return calls
}

func (c *compilations) noteCall(s *model.Stall, l *model.Launch) {
	if s != nil && isExplicitLoad(s) {
		// A compiler in the program works before the load, and so after the latest launch.
		start := cmp.Or(c.loading.start, min(cmp.Or(c.lastLaunch, s.Time), s.Time))
		c.loading = load{start, max(s.Returned-start, s.Duration(), 1), s.Stack}
	}
	if l == nil {
		return
	}
	c.lastLaunch = l.Time
	if c.loading.time > 0 && l.Time >= c.loading.start && len(l.Work) > 0 && l.Work[0].Kernel != nil {
		c.add(l.Work[0].Kernel.Full, l.Work[0].Kernel.Short, true, c.loading)
		c.loading = load{}
	}
}

func (c *compilations) add(full, name string, isKernel bool, next load) {
	key := naming.Hash(full)
	r, known := c.compiled[key]
	if !known {
		if len(c.compiled) < maxCompiled {
			lazy.Set(&c.compiled, key, nil)
		}
		return
	}
	if r == nil {
		r = &repeats{isKernel: isKernel}
		keep(&r.name, name)
		c.compiled[key] = r
	}
	r.all.Add(model.Amount{Count: 1, Time: next.time})
	if len(r.latest) == keptRepeats {
		r.latest = slices.Delete(r.latest, 0, 1)
	}
	r.latest = append(r.latest, next)
}

// since sums up the repeats that began at the given time or later. If all that are kept did, it takes all to have.
func (r *repeats) since(at int64) (late model.Amount) {
	if r.latest[0].start >= at {
		return r.all
	}
	for _, l := range r.latest {
		if l.start >= at {
			late.Add(model.Amount{Count: 1, Time: l.time})
		}
	}
	return late
}

// loopCompiles sums up the idle time for compiling in a loop's steps and interruptions, once it should be warm.
type loopCompiles struct {
	model.Amount        // each step and each interruption counts once
	from         int64  // when the loop should be warm, on the host
	steps        uint64 // since then
	example      turn   // the latest step that compiled, or that came after an interruption which did
	seen         int64  // the process's compileTime after the latest step
	sites        siteTimes
}

// add takes the loop's next step, and the process's compileTime with that step's.
func (c *loopCompiles) add(sites *siteFinder, s *model.Stretch, compileTime int64) {
	inStep := s.Idle[model.IdleCompile]
	before := compileTime - inStep - c.seen
	c.seen = compileTime
	if c.steps == 0 {
		if s.Phase != model.Steady && s.Index < warmUpTurns {
			return
		}
		before, c.from = 0, s.From
	}
	c.steps++
	c.addPlaces(sites, s)
	for _, ns := range [...]int64{before, inStep} {
		if ns > 0 {
			c.Add(model.Amount{Count: 1, Time: ns})
		}
	}
	if inStep > 0 || before > 0 {
		c.example.describe(s)
	}
}

// addPlaces takes each stretch since the loop should be warm.
func (c *loopCompiles) addPlaces(sites *siteFinder, s *model.Stretch) {
	for i := 0; i < len(s.Places) && s.Idle[model.IdleCompile] > 0; i++ {
		if s.Places[i].Cause == model.IdleCompile {
			c.sites.add(sites, &s.Places[i], model.IdleCompile)
		}
	}
}
