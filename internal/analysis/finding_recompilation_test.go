package analysis

import (
	"fmt"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// compile spends 100 ms in a compiler, and then loads the result.
func compile(s *eventtest.Stream) {
	s.Sleep(100 * ms)
	s.Call(event.OpLoad, func() { s.Sleep(ms) })
}

func TestLoadsAreRecompilationOnlyIfTheyGoOnAfterTheWarmUp(t *testing.T) {
	run := func(compiles func(i int) bool) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 40, func(i int) {
				if compiles(i) {
					compile(s)
				}
				computeAndWait(s, 5*ms)
			})
		})
	}
	wantOnly(t, run(func(int) bool { return true }).Findings(), "recompilation", "After the warm-up, code was compiled or loaded", `The kernel "layer0" was loaded`)
	wantOnly(t, run(func(i int) bool { return i%10 == 0 }).Findings(), "recompilation", `"layer0" was loaded 4 times`)
	wantNone(t, run(func(i int) bool { return i < warmUpTurns }), "bound by the GPU")
}

func TestALoadGoesToTheNextKernelWhateverRangesTheyAreIn(t *testing.T) {
	for name, loadAndLaunch := range map[string]func(*eventtest.Stream){
		"neither is in a range":    func(s *eventtest.Stream) { compile(s); s.Launch("attend", ms) },
		"the load is in a range":   func(s *eventtest.Stream) { s.In("build", func() { compile(s) }); s.Launch("attend", ms) },
		"the kernel is in a range": func(s *eventtest.Stream) { compile(s); s.In("attention", func() { s.Launch("attend", ms) }) },
	} {
		t.Run(name, func(t *testing.T) {
			wantFirst(t, watch(t, func(s *eventtest.Stream) {
				repeat(s, 40, func(int) {
					s.In("step", func() {
						s.In("sample", func() { s.Launch("scan", ms) })
						s.Launch("embed", ms)
						loadAndLaunch(s)
						computeAndWait(s, 5*ms)
					})
				})
			}).Findings(), "recompilation", `The kernel "attend" was loaded 40 times`)
		})
	}
}

func TestCompilingInEveryInterruptionIsRecompilation(t *testing.T) {
	run := func(compiling int) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 100, func(i int) {
				computeAndWait(s, 5*ms)
				if i%20 != 15 {
					return
				}
				s.Launch("prepare", ms)
				if i/20 < compiling {
					compile(s)
				}
				repeat(s, 40, func(k int) { s.Launch(fmt.Sprint("score", i, "of", k), 100*µs) })
				s.Sync()
			})
		})
	}
	wantOnly(t, run(5).Findings(), "recompilation", "compiled or loaded 5 times")
	wantNone(t, run(1), "bound by the GPU")
}

func TestAFunctionThatXLAKeepsCompilingIsNamed(t *testing.T) {
	wantFirst(t, watch(t, func(s *eventtest.Stream) {
		repeat(s, 6, func(i int) {
			s.PushWith(event.Push{Annotation: event.Annotation{Domain: naming.XLADomain, Message: "XlaCompile:#module=jit_step#"}})
			s.Sleep(500 * ms)
			s.PopWith(event.Pop{Domain: naming.XLADomain})
			s.Launch(fmt.Sprint("fusion", i), ms)
		})
	}).Findings(), "recompilation", `"XlaCompile:jit_step" ran 6 times`)
}

func TestAnAutotunerInTheFirstRequestIsNoRecompilationButInLaterOnesItIs(t *testing.T) {
	run := func(compiling int) *watchedRun {
		return watch(t, func(s *eventtest.Stream) {
			repeat(s, 20, func(i int) {
				s.In(fmt.Sprint("request ", i), func() {
					for trial := 0; i < compiling && trial < 5; trial++ {
						compile(s)
						s.Launch("attention", 100*µs)
					}
					computeAndWait(s, 10*ms)
				})
			})
		})
	}
	wantNone(t, run(1), "for requests")
	wantOnly(t, run(8).Findings(), "recompilation", "loaded")
}

func TestCuDNNsAttentionHasItsOwnAdvice(t *testing.T) {
	for kernel, want := range map[string]string{"cudnn_generated_fort_native_sdpa_sm80_flash_fprop": "enable_cudnn_sdp", "triton_poi_fused_0": "TORCH_LOGS"} {
		r := startRun(t, "/usr/bin/python3.12")
		repeat(r.Stream, 40, func(int) {
			r.Launch("_ZN2at6native4fillEv", ms)
			compile(r.Stream)
			r.Launch(kernel, ms)
			computeAndWait(r.Stream, 5*ms)
		})
		wantFirst(t, r.finish(job.Exit{Known: true}), "recompilation", want)
	}
}
