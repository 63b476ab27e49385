package spans_test

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

const tensorUse, dramUse = "gpuspan.gpu.tensor_active", "gpuspan.gpu.dram_throughput"

func measuredRun(config correlate.Config, change func(*event.Reading)) *run {
	s := newRun(config)
	s.Measure(eventtest.MadeUpGPU{Uses: eventtest.KernelUses, Samples: true, Change: change})
	return s
}

func TestOnlyWhatHoldsWholeSamplesHasCounters(t *testing.T) {
	s := measuredRun(correlate.Config{}, nil)
	s.In("long", func() { s.Launch("matmul", 5500*time.Microsecond) })
	s.In("short", func() { s.Launch("chase", 700*time.Microsecond) })
	s.In("many", func() {
		for range 5 {
			s.Launch("stream", 900*time.Microsecond)
		}
	})
	s.Sync()
	s.Flush()
	spans := s.spans(t)
	for _, name := range []string{"long", "matmul"} {
		spans.One(t, name).Want(t, map[string]any{"gpuspan.gpu.sm_active": 1.0, tensorUse: 0.9, dramUse: 0.2, "gpuspan.gpu.shared": nil})
	}
	spans.One(t, "many").Want(t, map[string]any{tensorUse: 0.0, dramUse: 0.85})
	for _, span := range append(spans.One(t, "many").Children, spans.One(t, "short"), spans.One(t, "chase")) {
		span.Want(t, map[string]any{tensorUse: nil})
	}
}

func TestARangeDoesNotGetTheCountersOfWorkInItsGaps(t *testing.T) {
	s := measuredRun(correlate.Config{}, nil)
	s.In("sparse", func() {
		s.Launch("stream", time.Millisecond)
		s.Thread = 2
		s.In("other", func() { s.Launch("matmul", 20*time.Millisecond) })
		s.Thread = 1
		s.Launch("stream", time.Millisecond)
	})
	s.Sync()
	s.Flush()
	s.spans(t).One(t, "sparse").Want(t, map[string]any{tensorUse: nil})
}

func TestAFoldHasItsMembersCounters(t *testing.T) {
	s := measuredRun(correlate.Config{MaxTraceSpans: 5}, nil)
	s.In("all", func() {
		for range 3 {
			s.Launch("matmul", 4300*time.Microsecond)
			s.Launch("chase", 300*time.Microsecond)
		}
	})
	s.Sync()
	s.Flush()
	spans := s.spans(t)
	spans.One(t, "matmul").Want(t, map[string]any{"gpuspan.fold.count": 3, tensorUse: 0.9})
	spans.One(t, "chase").Want(t, map[string]any{tensorUse: nil})
}

func TestAStepHasCountersAndSaysThatTheGPUIsShared(t *testing.T) {
	s := measuredRun(correlate.Config{}, func(r *event.Reading) { r.Others = 1 })
	for range 40 {
		s.Launch("matmul", 20*time.Millisecond)
		s.Launch("stream", 20*time.Millisecond)
		s.Sync()
		s.Flush()
	}
	steps := s.spans(t).OfKind("step")
	step := steps[len(steps)/2]
	tensor, _ := step.Attrs[tensorUse].(float64)
	if tensor < 0.43 || tensor > 0.47 || step.Attrs["gpuspan.gpu.shared"] != true {
		t.Errorf("got %v", step.Attrs)
	}
}

func TestARangeAroundALoopHasCounters(t *testing.T) {
	for _, n := range []int{40, 400} {
		s := measuredRun(correlate.Config{}, nil)
		for _, name := range []string{"matmul", "stream"} {
			s.In(name+"s", func() {
				for i := range n {
					s.Launch(name, 1400*time.Microsecond)
					if i%100 == 99 {
						s.Sync()
						s.Flush()
					}
				}
				s.Sync()
			})
			s.Flush()
		}
		spans := s.spans(t)
		spans.One(t, "matmuls").Want(t, map[string]any{tensorUse: 0.9})
		spans.One(t, "streams").Want(t, map[string]any{tensorUse: 0.0, dramUse: 0.85})
	}
}
