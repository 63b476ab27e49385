package testkit

import (
	"strings"
	"testing"
)

// These check runs of test/gpu/programs/safety.cu, live or recorded.

// CheckHang checks the scenario "hang", which was killed.
func CheckHang(t testing.TB, r Result) {
	t.Helper()
	r.Spans.Check(t)
	r.Says(t, `SUSPECT, if the GPU hung or faulted: spin, launched in "stuck"`, "launched but never reported")
	suspects := r.Spans.Where(func(s *Span) bool { return s.Attrs["gpuspan.suspect"] == true })
	if len(suspects) != 1 || suspects[0].Name != "spin (suspect)" || suspects[0].Parent.Name != "stuck" ||
		len(r.Spans.Named("empty (outcome unknown)")) != 2 || len(r.Spans.Named("empty")) != 5 {
		t.Errorf("got %s", r.Spans.Forest())
	}
}

// CheckIllegalAccess checks the scenario "illegal-access", under CUDA_LAUNCH_BLOCKING.
func CheckIllegalAccess(t testing.TB, r Result) {
	t.Helper()
	r.Says(t, `SUSPECT, if the GPU hung or faulted: stray, launched in "faulty"`, "CUDA_ERROR_ILLEGAL_ADDRESS")
	got := strings.ReplaceAll(r.Spans.WithoutStalls().Forest(), " (untimed)", "")
	if got != "before(empty empty empty) innocent(empty empty) faulty![cuLaunchKernel failed cuStreamSynchronize failed](stray (suspect))" {
		t.Errorf("got %s", got)
	}
}

// CheckProfilerAPI checks the scenario "profiler-api".
func CheckProfilerAPI(t testing.TB, r Result) {
	t.Helper()
	r.Says(t, "Nothing was lost", "Tracing was paused")
	round := "inside(" + strings.Repeat("empty ", 49) + "empty) replay(graph launch(empty empty empty memset memcpy DtoD)) "
	r.Spans.WithoutStalls().WantForest(t, strings.TrimSpace(strings.Repeat(round, 20)))
	flagged := r.Spans.Where(func(s *Span) bool { return s.Attrs["gpuspan.gpu.untraced"] != nil })
	if len(flagged) > 0 {
		t.Errorf("%d ranges are flagged", len(flagged))
	}
}

// CheckCapturePeriods checks a run of that many steps of 200 kernels, under a budget that allows only some of them to be captured.
func CheckCapturePeriods(t testing.TB, r Result, count int) {
	t.Helper()
	r.Says(t, "Nothing was lost", "ESTIMATED for the whole run")
	r.Lacks(t, "paused")
	steps, periods, flagged := r.Spans.Named("step"), 0, true
	for _, s := range steps {
		was := flagged
		flagged = s.Attrs["gpuspan.gpu.untraced"] == true
		if !flagged && was {
			periods++
		}
		if !flagged && s.Int("gpuspan.gpu.ops") != 200 || flagged && s.Attrs["gpuspan.gpu.busy_ns"] != nil {
			t.Fatalf("a step has %v", s.Attrs)
		}
	}
	estimate, launched := r.Spans.OfKind("process")[0].Int("gpuspan.gpu.estimated_ops"), 200*count
	if len(steps) != count || periods < 2 || estimate < launched*5/6 || estimate > launched*7/6 {
		t.Errorf("%d steps in %d capture periods, and an estimate of %d for %d", len(steps), periods, estimate, launched)
	}
	t.Log(periods, r.Stderr)
}
