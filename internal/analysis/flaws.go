package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file adds up the time of the kernels whose launch alone shows that they are slow. The rules for
// low-occupancy and slow-math say what counts as a flaw, and how much of one matters.

// A flaw is a reason why a kernel is slower than it need be. The zero value is none.
type flaw uint8

const (
	fewBlocks flaw = iota + 1
	tinyBlocks
	muchSharedMemory
	muchLocalMemory

	noTensorCores
	unaligned
	builtForOlderGPU
	flaws // how many there are
)

// minFlawedTime is the least time of a launch that is judged. A shorter one is bound by latency, whatever its shape.
const minFlawedTime = int64(50 * time.Microsecond)

// maxFlawed bounds the kernels in a flawedKernels.
const maxFlawed = 256

// A flawedKernel adds up the launches of one kernel that have the same flaw.
type flawedKernel struct {
	flawKey
	model.Amount

	// These are of the longest launch.
	kernel  *model.Kernel
	longest int64
	start   int64
	step    uint64
	in      string // a range

	stack     *event.Stack // nil if no launch had one
	manySites bool

	// With --counters, these are of the launches that hold whole samples: their time, and their use times their time.
	sampledTime int64
	sampled     model.Use
}

type flawKey struct {
	name string
	flaw flaw
}

// flawedKernels holds the flawed kernels of one subject.
type flawedKernels struct {
	kernels []*flawedKernel
	byKey   map[flawKey]*flawedKernel

	// For a loop, these are the count and the time of the steps whose traces have come.
	steps uint64
	time  int64
}

// noteFlaws counts the flawed kernels in a trace, for the subject that the trace belongs to.
func (w *Watch) noteFlaws(p *watched, t *model.Trace) {
	// The first requests may come before the stretch that shows the process to be a server.
	isRequest := func() bool { return (t.Root.IsRange() || t.Root.Proxy) && w.names.of(t.Root).requests }
	switch {
	case t.Step != nil && t.Step.Phase == model.Steady:
		all := &p.loop(t.Step.Loop).flawed
		all.steps, all.time = all.steps+1, all.time+t.Step.Duration()
		all.addTree(t.Process, t.Root, t.Step.Index)
	case t.Step == nil && (p.serving.count > 0 && t.Root.End >= p.serving.start || isRequest()):
		p.serving.flawed.addTree(t.Process, t.Root, 0)
	default:
		p.outside.flawed.addTree(t.Process, t.Root, 0)
	}
}

func (all *flawedKernels) addTree(p *model.Process, r *model.Range, step uint64) {
	if r.Source == naming.Compiler { // an autotuner tries slow kernels on purpose
		return
	}
	for _, l := range r.Launches {
		for i := range l.Work {
			w := &l.Work[i]
			if w.End-w.Start >= minFlawedTime {
				all.addWork(p, r, l, w, step)
			}
		}
	}
	for _, child := range r.Ranges {
		all.addTree(p, child, step)
	}
}

func (all *flawedKernels) addWork(p *model.Process, r *model.Range, l *model.Launch, w *model.Work, step uint64) {
	k, ns := all.find(w.Kernel), w.End-w.Start
	if k == nil {
		return
	}
	k.Add(model.Amount{Count: 1, Time: ns})
	k.noteStack(l.StackOf(w))
	k.noteUse(p, w)
	if ns > k.longest {
		k.kernel, k.longest, k.start, k.step = w.Kernel, ns, w.Start, step
		keep(&k.in, nameIfRange(r))
	}
}

func nameIfRange(r *model.Range) string {
	if r.IsRange() {
		return r.Name
	}
	return ""
}

// find returns the sums for a launch of k, or nil if k is nil or has no flaw, or if there is no room.
func (all *flawedKernels) find(k *model.Kernel) *flawedKernel {
	if k == nil {
		return nil
	}
	key := flawKey{k.Short, cmp.Or(mathFlaw(k), occupancyFlaw(k))}
	if key.flaw == 0 {
		return nil
	}
	found := all.byKey[key]
	if found == nil && len(all.kernels) < maxFlawed {
		found = &flawedKernel{flawKey: key}
		all.kernels = append(all.kernels, found)
		lazy.Set(&all.byKey, key, found)
	}
	return found
}

func (k *flawedKernel) noteStack(stack *event.Stack) {
	if stack == nil || stack == k.stack || k.manySites {
		return
	}
	k.manySites = k.stack != nil && model.SiteOf(stack) != model.SiteOf(k.stack)
	k.stack = stack
}

// noteUse passes over a shared GPU, whose counters include other processes' work.
func (k *flawedKernel) noteUse(p *model.Process, w *model.Work) {
	if !p.GPUs.Sampled() {
		return
	}
	gpu, ns := p.GPU(w.Stream.Device), w.End-w.Start
	if gpu == nil {
		return
	}
	use, known := gpu.Counters.Mean(w.Start, w.End)
	reading := gpu.ReadingAt(w.End)
	if known && (reading == nil || !model.IsShared(reading)) {
		k.sampled, k.sampledTime = k.sampled.Plus(use, float64(ns)), k.sampledTime+ns
	}
}

// measuredBound returns a sentence, with a space before it, on what bounds k. It is empty unless counters cover most of k's time.
func (k *flawedKernel) measuredBound() string {
	if 2*k.sampledTime <= k.Time {
		return ""
	}
	use := judge(model.Use{}.Plus(k.sampled, 1/float64(k.sampledTime)), k.sampled.SMIssue > 0, 1, false)
	switch use.Bound {
	case BoundUnknown:
		return ""
	case BoundByMemory:
		return " The counters show that memory bandwidth bounds it."
	}
	return " The counters show that " + use.Bound + " bounds it."
}

// flawedWork is what the rules judge of a subject's flawed kernels.
type flawedWork struct {
	*subject
	kernels []*flawedKernel // from the costliest
	steps   uint64          // that the kernels' times cover; 0 if the subject is no loop
	covered int64           // the time of those steps, or else the subject's working time
	against int64           // the time against which the kernels' times are weighed
}

// flawed returns the kernels of s that keep accepts. There are none if the GPU is mostly idle, since faster kernels
// then save little.
func (s *subject) flawed(keep func(*flawedKernel) bool) (w flawedWork) {
	w.subject = s
	var kernels []*flawedKernel
	switch {
	case s.loop != nil && 2*s.Busy >= s.time:
		all := &s.steps.flawed
		kernels, w.steps, w.covered = all.kernels, all.steps, all.time
		w.against = int64(float64(all.time) * float64(s.whole) / float64(max(s.time, 1)))
	case s.loop == nil && 2*s.Busy >= workingTime(&s.Usage):
		kernels, w.covered, w.against = s.stretches.flawed.kernels, workingTime(&s.Usage), s.whole
		if !s.serving { // a script that is mostly start-up has so little working time that trifles are a large share of it
			w.against = max(s.whole, s.time/2)
		}
	}
	for _, k := range kernels {
		if keep(k) && (s.loop == nil || k.Count >= minRepeats) {
			w.kernels = append(w.kernels, k)
		}
	}
	slices.SortStableFunc(w.kernels, func(a, b *flawedKernel) int { return cmp.Compare(b.Time, a.Time) })
	return w
}

func timeOfKernels(kernels []*flawedKernel) (ns int64) {
	for _, k := range kernels {
		ns += k.Time
	}
	return ns
}

// portionOf words the time of some kernels, as in "5.30 ms a step (11.6%)".
func (w *flawedWork) portionOf(kernels ...*flawedKernel) string {
	ns := timeOfKernels(kernels)
	if w.steps > 0 {
		return fmt.Sprintf("%s a step (%s)", display.Duration(ns/int64(w.steps)), display.Share(ns, w.covered))
	}
	return fmt.Sprintf("%s (%s of the time that went on %s)", display.Duration(ns), display.Share(min(ns, w.covered), w.covered), w.work())
}

// foundFlaws takes a finding about w's kernels. It points to the costliest, and gives the advice for each of their flaws.
func (q *inquiry) foundFlaws(w *flawedWork, f Finding, adviceFor func(*flawedKernel) string) {
	var advice []string
	for _, k := range w.kernels {
		if !slices.Contains(advice, adviceFor(k)) {
			advice = append(advice, adviceFor(k))
		}
	}
	f.Advice = strings.Join(advice, " ")
	// The tables count all of a kernel's launches, and so may give it more time.
	f.Evidence += fmt.Sprintf(" Only such launches of %d µs or more are counted.", time.Duration(minFlawedTime).Microseconds())
	first := w.kernels[0]
	if !first.manySites {
		f.Culprit = culpritAt(first.stack)
	}
	where := place{process: w.process, at: first.start, in: first.in}
	if w.steps > 0 {
		step := first.step
		where.step = &step
	}
	q.found(f, where, w.steps)
}
