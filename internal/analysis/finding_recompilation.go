package analysis

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// minRepeats is how often something must happen for that to be no accident.
const minRepeats = 3

var recompilationAdvice = advice{
	native:  "Compile and load each module once, and keep it. Pass what varies as an argument, and not as part of the source.",
	python:  "Build each kernel once, outside the loop, and pass what varies as an argument, not as part of the source or a compile-time constant.",
	pytorch: "Keep shapes and constants the same from step to step (pad, or compile with dynamic=True). TORCH_LOGS=recompiles says what changed. With varying shapes, turn cudnn.benchmark off.",
	jax:     "Keep shapes and static arguments the same from step to step (pad to a few sizes), and call jax.jit once, outside the loop. JAX_EXPLAIN_CACHE_MISSES=1 says what changed.",
}

const cudnnAttentionAdvice = "cuDNN compiles its attention for each new shape. Keep the length the same (pad, or use a static cache), or call torch.backends.cuda.enable_cudnn_sdp(False)."

// findRecompilation looks for code that is compiled or loaded three times or more after the warm-up, at the cost
// of a tenth of the time. The evidence may be a loop's idle time, requests that load code, or one kernel or
// function that is compiled repeatedly.
func findRecompilation(q *inquiry) {
	for _, p := range q.parts {
		repeated, late := p.mostRepeated()
		inLoops := findCompilingSteps(q, p, repeatEvidence(repeated, late))
		// If each new shape makes a loop of its own, one loop's idle time shows only a part of the cost.
		if repeated != nil && late.Time > 2*inLoops {
			where := place{process: p.watched, at: repeated.latest[len(repeated.latest)-1].start}
			stake := late.Time
			if repeated.isKernel {
				stake = min(stake, p.compileTime)
			}
			foundRecompilation(q, p, repeated.accused(q.sites, p.began), stake, repeatEvidence(repeated, late), where)
		}
		findCompilingRequests(q, p)
	}
}

// accused returns a finding with the sites of the repeats that are kept and began at the given time or later.
func (r *repeats) accused(sites *siteFinder, since int64) Finding {
	var times siteTimes
	var total int64
	for _, l := range r.latest {
		if l.start >= since {
			times.add(sites, &model.Place{Stack: l.stack, Time: l.time}, model.IdleCompile)
			total += l.time
		}
	}
	return compiledAt(&times, total)
}

// compiledAt returns a finding that has only its culprits. The total is as for [Finding.accuse].
func compiledAt(times *siteTimes, total int64) (f Finding) {
	f.accuse(times.of(model.IdleCompile), total)
	return f
}

// foundRecompilation completes f, which has its culprits.
func foundRecompilation(q *inquiry, p *part, f Finding, stake int64, evidence string, where place) {
	if !reaches(stake, 0.1, p.whole) {
		return
	}
	var steps uint64
	if p.main != nil {
		steps = max(p.loops[p.main.Number].compiles.steps, 1)
	}
	f.Kind, f.Title = "recompilation", "Recompilation: code is compiled or loaded again and again"
	f.Stake, f.Evidence, f.Advice = stake, evidence, recompilationAdvice[p.framework()]
	repeated, late := p.mostRepeated()
	if p.framework() == pytorch && repeated != nil && repeated.isCUDNNAttention() && reaches(late.Time, 0.5, stake) {
		f.Advice = cudnnAttentionAdvice
	}
	if p.main == nil {
		f.Advice += " An autotuner does this too, but only at first."
	}
	q.found(f, where, steps)
	lazy.Set(&q.blamed, blame{p.watched, model.IdleCompile}, true)
}

func (r *repeats) isCUDNNAttention() bool {
	return strings.HasPrefix(r.name, "cudnn_generated_") && strings.Contains(r.name, "_sdpa_")
}

// mostRepeated returns what cost the most to compile again after the set-up, or nil if nothing was compiled often.
func (p *part) mostRepeated() (most *repeats, late model.Amount) {
	for _, r := range p.compiled {
		if r == nil {
			continue
		}
		next := r.since(p.began)
		if next.Count >= minRepeats && (most == nil || cmp.Or(cmp.Compare(next.Time, late.Time), cmp.Compare(most.name, r.name)) > 0) {
			most, late = r, next
		}
	}
	return most, late
}

func repeatEvidence(r *repeats, late model.Amount) string {
	switch {
	case r == nil:
		return ""
	case r.isKernel:
		return fmt.Sprintf("The kernel %s was loaded %s, and a repeat took %s on average.", quoted(r.name), display.Counted(r.all.Count+1, "time"), meanTime(late))
	}
	return fmt.Sprintf("%s ran %s, and a repeat took %s on average.", quoted(r.name), display.Counted(r.all.Count+1, "time"), meanTime(late))
}

// findCompilingSteps also looks at loops that never became steady, as one does whose every step compiles.
// It returns the highest stake that it saw.
func findCompilingSteps(q *inquiry, p *part, culprit string) (most int64) {
	for _, l := range p.loops {
		if l == nil || l.compiles.Count < minRepeats || l.compiles.example.start < p.began {
			continue
		}
		c := &l.compiles
		evidence := fmt.Sprintf("After the warm-up, code was compiled or loaded %s in %s, or between them. Each time left the GPU idle for %s on average. %s",
			display.Counted(c.Count, "time"), display.Counted(c.steps, "step"), meanTime(c.Amount), culprit)
		foundRecompilation(q, p, compiledAt(&c.sites, c.Time), c.Time, strings.TrimSpace(evidence), placeOf(p.watched, &c.example, true, model.IdleCompile))
		most = max(most, c.Time)
	}
	return most
}

func findCompilingRequests(q *inquiry, p *part) {
	for _, s := range p.series {
		loading, all := &s.loading, sumOf(s.turns.bands)
		if loading.count < minRepeats {
			continue
		}
		stake := loading.Loads.Time
		clean := all.count - loading.count
		if clean >= minRepeats {
			stake = max(stake, loading.time-(all.time-loading.time)/int64(clean)*int64(loading.count))
		}
		// A larger request needs new kernels too, and is slower for its size. Only idle time is the loads' fault.
		idle := p.compileTime
		if s.requests {
			idle = p.serving.Idle[model.IdleCompile]
		}
		stake = min(stake, idle)
		evidence := fmt.Sprintf("%s of the %s of %s loaded code, not counting the first %d. That cost each %s on average.",
			display.Count(loading.count), display.Counted(s.count, "range"), quoted(s.pattern), warmUpTurns, display.Duration(loading.mean(stake)))
		f := compiledAt(p.timesDuring(q.sites, loading.latest.stay()), loading.mean(stake))
		foundRecompilation(q, p, f, stake, evidence, placeOf(p.watched, &loading.latest, false, model.IdleCompile))
	}
}
