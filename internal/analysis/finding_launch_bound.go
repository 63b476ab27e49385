package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

var launchAdvice = advice{
	native:  "Launch fewer, larger kernels: capture the repeated launches in a CUDA graph, fuse kernels, or give each more data.",
	python:  "Launch fewer, larger kernels: fuse operations into one kernel, work on larger arrays, or capture the repeated launches in a CUDA graph.",
	pytorch: `Launch fewer, larger kernels: use torch.compile (mode="reduce-overhead" adds CUDA graphs), or raise the batch size.`,
	jax:     "Launch fewer, larger kernels: put the whole step under one jax.jit, turn Python loops into lax.scan or vmap, or raise the batch size.",
}

const replayAdvice = "The kernels already come from CUDA graphs, so give each launch more to do: fuse kernels, raise the batch size, or put several steps in one graph."

const besideGraphsAdvice = "Some kernels already come from CUDA graphs, so look at the launches between the replays: capture those too, fuse them, or raise the batch size."

// findLaunchBound looks for a GPU that spends a fifth of its time waiting for the next launch. The gaps between
// kernels that were already queued are normal, and count only if they are longer than the kernels.
func findLaunchBound(q *inquiry, s *subject) {
	idle := s.Idle[model.IdleLaunch]
	tiny, operations := reaches(idle, 0.5, s.whole), max(operationsOf(&s.Usage), 1)
	if !s.repeats(max(s.Launches, s.Kernels.Count), 100) || !tiny && !s.costs(s.Late, 0.2, model.IdleLaunch) || s.waitsConstantly() && q.blamed[blame{s.process, model.IdleSync}] {
		return
	}
	f := Finding{
		Kind:  "launch-bound",
		Title: "Launch-bound: the GPU spends its time waiting for the next kernel",
		Stake: idle,
		Evidence: fmt.Sprintf("The GPU ran %s, of %s on average, with gaps of %s between them. The gaps are %s.", s.often(operations, "operation", "operations"),
			display.Duration(s.Busy/int64(operations)), display.Duration(idle/int64(operations)), s.portion(idle)),
		Advice: launchAdvice[s.process.framework()],
	}
	switch {
	case s.replaysGraphs():
		f.Advice = replayAdvice
	case s.Graphs > 0 && 1000*s.Graphs >= s.Launches: // by launches, since a graph that is timed whole is one operation
		f.Advice = besideGraphsAdvice
	}
	// The launches that have stacks are no fair sample, so a line is named only if it makes nearly all of them.
	times := s.times(model.IdleLaunch)
	suspects, all := suspectsOf(times)
	if len(suspects) > 0 && (reaches(all.time, minKnownShare, idle) || reaches(suspects[0].time, 0.8, all.time)) {
		f.accuse(times, idle)
	}
	if f.AtLeast {
		f.share, f.AtLeast = 0, false // it would be far too low
	}
	q.foundIn(s, f, model.IdleLaunch, s.example(idleFor(model.IdleLaunch)))
}
