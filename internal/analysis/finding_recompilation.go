package analysis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const recompilation = "recompilation"

// minRepeats is how often something must be compiled again for that to be no accident of starting up.
const minRepeats = 3

// findRecompilation looks for code that is compiled or loaded repeatedly, at the cost of a tenth of the
// working time. The evidence may be a kernel's loads, XLA's ranges, or the steps that loaded code.
func findRecompilation(q *inquiry) {
	for _, gpu := range q.gpus {
		findReloadedKernel(q, gpu)
	}
	findRepeatedCompilations(q)
	for _, s := range q.loops {
		findLoadsInSteps(q, s)
	}
}

func foundRecompilation(q *inquiry, stake int64, evidence string, args ...any) {
	q.found(Finding{
		Kind:     recompilation,
		Title:    "Recompilation: code is compiled or loaded again and again",
		Stake:    stake,
		Evidence: fmt.Sprintf(evidence, args...),
		Advice:   "Keep shapes and constants the same from step to step (pad, or mark them dynamic), and cache what is compiled. An autotuner does this too, but only at first.",
	}, 0.1, q.working)
}

func findReloadedKernel(q *inquiry, gpu *device) {
	name := costliest(gpu.reloads, func(t tally) int64 {
		if t.count < minRepeats {
			return 0
		}
		return t.time
	})
	t := gpu.reloads[name]
	if t.count >= minRepeats {
		foundRecompilation(q, t.time, "The kernel %s was loaded %s, and each time after the first took or left %s idle for %s on average.",
			quoted(name), display.Counted(t.count+1, "time"), gpu, mean(t))
	}
}

func findRepeatedCompilations(q *inquiry) {
	ranges, compilers := q.tables.RangesByName(), max(q.compilers, 1)
	for _, name := range slices.Sorted(maps.Keys(ranges)) {
		if !naming.IsCompilation(name) {
			continue
		}
		// Every rank compiles a function once, and XLA's own small functions once for each type.
		host := &ranges[name].All().Host
		if host.Count > minRepeats*uint64(compilers) {
			foundRecompilation(q, (host.Sum-host.Median())/int64(compilers), "%s ran %s, for %s each.",
				quoted(name), display.Counted(host.Count, "time"), display.Duration(host.Median()))
		}
	}
}

func findLoadsInSteps(q *inquiry, s *series) {
	if s.loads < minRepeats {
		return
	}
	clean, against := s.loadBusy/int64(s.loads), "of work on the GPU"
	if s.usual.Count >= minRepeats {
		clean, against = s.usual.Median(), "for the others"
	}
	foundRecompilation(q, s.loadTime-clean*int64(s.loads), "%s of the %s of %s loaded code, not counting the first %d. They took %s on average, against %s %s.",
		display.Count(s.loads), display.Counted(s.count, "range"), quoted(s.pattern), warmUpSteps, display.Duration(s.loadTime/int64(s.loads)), display.Duration(clean), against)
}
