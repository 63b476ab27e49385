package diff

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

func passes(t *testing.T, a, b *run) *Result {
	t.Helper()
	d := Compare(a.Side, b.Side, 10)
	if d.Fails || d.Unrelated != "" {
		t.Errorf("it should pass, but got %q and %+v", d.Unrelated, d.failed())
	}
	return d
}

// fails checks that the decisive change is of that kind, and within a twentieth of that many percent.
func fails(t *testing.T, a, b *run, kind string, percent float64) *Result {
	t.Helper()
	d := Compare(a.Side, b.Side, 10)
	c := d.Decisive()
	if !d.Fails || d.Verdict != Slower || c.Kind != kind || math.Abs(c.Percent/percent-1) > 0.05 {
		t.Errorf("want %s %+v%%, got %+v and %q", kind, percent, c, d.Warnings)
	}
	return d
}

func TestASlowerStepIsExplainedLargestFirst(t *testing.T) {
	b := newRun().repeat(50, model.Steady, idle{model.IdleHost: 3 * ms}, work{"forward": 4 * ms, "backward": 7 * ms})
	d := fails(t, newRun().steps(30), b, Step, 40)
	want := []Part{{Idle, "host", 0, 3 * ms, 0, 0, true}, {Kernel, "backward", 6 * ms, 7 * ms, 1, 1, true}, {Kernel, "forward", 4 * ms, 4 * ms, 1, 1, false}}
	if fmt.Sprint(d.PerStep) != fmt.Sprint(want) {
		t.Errorf("got %+v", d.PerStep)
	}
}

func TestASlowerKernelInAStepThatIsNotOnlyExplains(t *testing.T) {
	a := newRun().repeat(30, model.Steady, idle{model.IdleLaunch: 5 * ms}, usualWork)
	b := newRun().repeat(30, model.Steady, idle{model.IdleLaunch: ms}, work{"forward": 8 * ms, "backward": 6 * ms})
	d := passes(t, a, b)
	if d.Verdict != Same || d.Find(Kernel).Verdict != Slower || !d.PerStep[0].Changed {
		t.Errorf("got %+v", d)
	}
}

func TestWarmUpAndAHiccupAreToldApartAndPass(t *testing.T) {
	b := newRun().repeat(20, model.NoStep, idle{model.IdleCompile: 900 * ms}, work{"trial": 100 * ms}).
		repeat(3, model.WarmUp, idle{model.IdleCompile: 990 * ms}, usualWork).
		steps(15).stretch(model.Steady, idle{model.IdleHost: 300 * ms}, usualWork).steps(14)
	d := passes(t, newRun().steps(30), b)
	got := d.Steps.B
	if d.Verdict != Same || *got.WarmUp/ms != 23_000 || got.Hiccups != 300*ms || got.Mean != 20*ms || got.Recompilations != 0 {
		t.Errorf("got %s and %+v", d.Verdict, got)
	}
	// Nor does a hiccup in A hide anything.
	fails(t, b, newRun().repeat(30, model.Steady, idle{model.IdleSync: 2 * ms}, usualWork), Step, 20)
}

func TestRecompilationsCountWhereverTheyFall(t *testing.T) {
	second, quick := idle{model.IdleCompile: 1000 * ms}, work{"forward": ms, "backward": ms}
	for name, compile := range map[string]func(*run){
		"in steady steps":   func(r *run) { r.stretch(model.Steady, second, quick) },
		"in interruptions":  func(r *run) { r.stretch(model.NoStep, second).stretch(model.Steady, idle{}, quick) },
		"in a long warm-up": func(r *run) { r.stretch(model.WarmUp, second, quick) },
		"only in XLA's ranges": func(r *run) {
			r.xla("XlaCompile:f", naming.Compiler, 1000*ms).stretch(model.Partial, idle{model.IdleHost: 1000 * ms}, quick)
		},
		"in steady steps and in XLA's ranges": func(r *run) { r.xla("XlaCompile:f", naming.Compiler, 1000*ms).stretch(model.Steady, second, quick) },
	} {
		t.Run(name, func(t *testing.T) {
			ragged := func(steps int) *run {
				r := newRun().xla("XlaCompile:f", naming.Compiler, ms).repeat(3, model.WarmUp, idle{}, quick)
				for range 4 {
					compile(r)
					r.stretch(model.Partial, idle{}, quick)
				}
				return r.repeat(steps-11, model.Steady, idle{}, quick)
			}
			// Each step is 8 ms faster, and has a share of 4 s.
			d := Compare(newRun().steps(100).Side, ragged(100).Side, 10)
			c := d.Decisive()
			if !d.Fails || c.Kind != Throughput || c.Percent < 320 || c.Percent > 400 || d.Steps.B.Recompilations != 4 {
				t.Errorf("got %+v and %+v", c, d.Steps.B)
			}
			if passes(t, ragged(100), newRun().steps(100)).Verdict != Faster {
				t.Error("padding the shapes is not faster")
			}
			passes(t, ragged(300), ragged(50))
			passes(t, ragged(50), ragged(300))
		})
	}
}

func TestOneLateCompilationIsAWarmUp(t *testing.T) {
	passes(t, newRun().steps(60), newRun().steps(30).repeat(5, model.NoStep, idle{model.IdleCompile: 1000 * ms}).steps(30))
}

func TestXLAsSmallFunctionsBeforeTheFirstStepAreWarmUp(t *testing.T) {
	b := newRun()
	for range 20 {
		b.xla("XlaCompile:normal", naming.Compiler, 60*ms).stretch(model.NoStep, idle{model.IdleCompile: 60 * ms}).xla("XlaModule:normal", naming.Library, 1000)
	}
	passes(t, newRun().steps(60), b.xla("XlaModule:train", naming.Library, 10*ms).steps(60))
}

func TestRecompilingFailsWithoutAnySteps(t *testing.T) {
	calls := func(compiles int) *run {
		r := newRun()
		for i := range 10 {
			if i < compiles {
				r.xla("XlaCompile:f", naming.Compiler, 100*ms).stretch(model.NoStep, idle{model.IdleCompile: 100 * ms})
			}
			r.xla("XlaModule:f", naming.Library, 10*ms).stretch(model.NoStep, idle{}, usualWork)
		}
		return r
	}
	fails(t, calls(1), calls(4), Recompilation, 300)
	passes(t, calls(4), calls(4))
	if passes(t, calls(4), calls(1)).Verdict != Faster {
		t.Error("compiling less is not faster")
	}
}

func TestInterruptionsFailOnlyIfTheyRecurAndHaveGrown(t *testing.T) {
	saving := func(steps int, each int64) *run {
		r := newRun()
		for ; steps > 20; steps -= 20 {
			r.steps(20).stretch(model.NoStep, idle{model.IdleHost: each * ms})
		}
		return r.steps(steps)
	}
	fails(t, newRun().steps(200), saving(200, 100), Throughput, 45)
	fails(t, saving(200, 100), saving(200, 300), Throughput, 62)
	for _, steps := range [][2]int{{15, 400}, {30, 400}, {400, 61}, {80, 81}} {
		passes(t, saving(steps[0], 1000), saving(steps[1], 1100))
	}
}

func TestLoopsThatDifferByAWholeFactorAreMatched(t *testing.T) {
	update := work{"update": 2 * ms}
	coarse := func(gaps idle) *run {
		return newRun().repeat(25, model.Steady, gaps, usualWork, usualWork, usualWork, usualWork, update)
	}
	fine := newRun()
	for range 25 {
		fine.steps(4).stretch(model.NoStep, idle{}, update)
	}
	for _, d := range []*Result{passes(t, coarse(idle{}), fine), passes(t, fine, coarse(idle{}))} {
		if d.Verdict != Same || !strings.Contains(strings.Join(d.Warnings, ""), "does the work of 4 steps") {
			t.Errorf("got %s and %q", d.Verdict, d.Warnings)
		}
	}
	fails(t, fine, coarse(idle{model.IdleHost: 21 * ms}), Step, 50)
	// Twice the work is no other level of the loop if there are as many steps, or if one kernel still runs once.
	fails(t, newRun().steps(30), newRun().repeat(30, model.Steady, idle{}, usualWork, usualWork), Step, 100)
	fails(t, newRun().repeat(60, model.Steady, idle{}, usualWork, update), newRun().repeat(30, model.Steady, idle{}, usualWork, usualWork, update), Step, 83)
}

func TestALoopOnOneSideTimesBoth(t *testing.T) {
	unfound := func(gaps idle) *run { return newRun().repeat(40, model.NoStep, gaps, usualWork) }
	d := passes(t, newRun().steps(30), unfound(idle{}))
	if d.Steps.TimedBy != "backward" || d.Steps.B.Mean != 10*ms {
		t.Errorf("got %+v", d.Steps)
	}
	fails(t, newRun().steps(30), unfound(idle{model.IdleHost: 5 * ms}), Step, 50)
	fails(t, unfound(idle{}), newRun().repeat(30, model.Steady, idle{model.IdleHost: 5 * ms}, usualWork), Step, 50)
}

func TestRecompilationsThatBreakTheLoopUpFail(t *testing.T) {
	b := newRun()
	for range 5 {
		b.nextLoop().stretch(model.NoStep, idle{model.IdleCompile: 1000 * ms}).steps(20)
	}
	fails(t, newRun().steps(100), b, Throughput, 400)
	passes(t, b, b)
}

func TestPausesCostNothing(t *testing.T) {
	for _, phase := range []model.Phase{model.Steady, model.NoStep} {
		b := newRun()
		for range 10 {
			b.repeat(6, phase, idle{}, usualWork).stretch(model.NoStep, idle{model.Untraced: 500 * ms})
			b.Switched(b.process, b.now, true)
		}
		d := passes(t, newRun().steps(100), b)
		if d.Steps.B.Mean != 10*ms || d.Verdict != Same {
			t.Errorf("got %+v", d.Steps.B)
		}
	}
}

func TestARotatedRunHasNoWarmUpAndBlamesNoEarlyCompilations(t *testing.T) {
	a := newRun().steps(50)
	a.Runs[0].Rotated = true
	d := passes(t, a, newRun().repeat(10, model.WarmUp, idle{model.IdleCompile: 1000 * ms}, usualWork).steps(100))
	if d.Steps.A.WarmUp != nil || d.Steps.B.WarmUp == nil {
		t.Errorf("got %+v", d.Steps)
	}
}

func TestAJobGoesAtThePaceOfItsSlowestRank(t *testing.T) {
	ranks := func(waits ...int64) (r *run) {
		s := newSide("app")
		for rank, wait := range waits {
			r = join(s, job.Place{Ranked: true, Rank: rank}).repeat(30, model.Steady, idle{model.IdleHost: wait * ms}, usualWork)
		}
		return r
	}
	d := fails(t, ranks(0, 0, 0), ranks(0, 5, 0), Step, 50)
	if !strings.Contains(d.Steps.B.Process, "rank 1") {
		t.Errorf("got %+v", d.Steps.B)
	}
	passes(t, ranks(5, 0, 0), ranks(0, 0, 5))

	s := newSide("app")
	join(s, job.Place{Ranked: true}).repeat(30, model.Steady, idle{model.IdlePeer: 5*ms + 1000}, usualWork)
	d = fails(t, ranks(0, 0), join(s, job.Place{Ranked: true, Rank: 1}).repeat(30, model.Steady, idle{model.IdleHost: 5 * ms}, usualWork), Step, 50)
	if !strings.Contains(d.Steps.B.Process, "rank 1") || d.PerStep[0].Name != "host" || d.PerStep[0].B != 5*ms {
		t.Errorf("the rank that waits is blamed: %+v, %+v", d.Steps.B, d.PerStep)
	}
	d = passes(t, ranks(0, 0), ranks(0, 0, 0))
	if !strings.Contains(strings.Join(d.Warnings, ""), "2 processes in A and in 3 in B") {
		t.Errorf("got %q", d.Warnings)
	}
}

func TestWorkOutsideTheMainLoopIsJudgedIfThereIsMuchOfIt(t *testing.T) {
	phases := func(first int64) *run {
		return newRun().repeat(30, model.Steady, idle{}, work{"first": first * ms}).nextLoop().steps(30)
	}
	fails(t, phases(4), phases(6), Kernel, 50)
	fails(t, phases(8), phases(16), Kernel, 100) // the other loop has become the main one
	evaluating := func(trial, evaluation int64) *run {
		return newRun().repeat(9, model.NoStep, idle{}, work{"trial": trial * ms}).steps(30).repeat(9, model.NoStep, idle{}, work{"score": evaluation * ms})
	}
	passes(t, evaluating(10, 20), evaluating(20, 20))
	fails(t, evaluating(10, 20), evaluating(10, 30), Kernel, 50)
	server := func(loading, request int64) *run {
		r := newRun().repeat(30, model.Steady, idle{model.IdleCopy: loading * ms}, work{"load": ms})
		r.serving = true
		return r.repeat(10, model.NoStep, idle{}, work{"decode": request * ms})
	}
	passes(t, server(1, 10), server(5, 10))
	fails(t, server(1, 10), server(1, 15), Kernel, 50)
}
