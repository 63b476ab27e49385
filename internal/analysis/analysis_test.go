package analysis

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// resultOf analyses a run whose events build writes. No GPU is involved, so this tests the rules alone.
func resultOf(t *testing.T, build func(*eventtest.Stream)) Result {
	t.Helper()
	a := New()
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{a}})
	s := eventtest.New()
	s.Sink = p.Handle
	s.StartJob(1)
	s.StartProcess("RANK=0")
	build(s)
	s.Flush()
	s.End(job.Exit{Known: true})
	p.Close()
	return a.Result(&stats.Recordings{Runs: []*stats.Run{&p.Run}, Ledger: p.Correlator.Ledger()})
}

func TestADevicesTimeIsDividedAndItsGapIsExplained(t *testing.T) {
	r := resultOf(t, func(s *eventtest.Stream) {
		s.In("step", func() {
			s.Launch("gemm", 4*time.Millisecond)
			s.Launch("ncclAllReduce", 2*time.Millisecond)
			s.Sync()
			s.In("load", func() { s.Sleep(50 * time.Millisecond) })
			s.LaunchWork(event.Work{Op: event.OpMemcpy}, time.Millisecond)
			s.Sync()
		})
	})
	d := r.Devices[0]
	if d.Compute != 4e6 || d.Communication != 2e6 || d.Copy != 1e6 || d.Idle != d.Span-7e6 || r.GPUTime != 7e6 {
		t.Errorf("got %+v", d)
	}
	if len(r.Gaps) != 1 || r.Gaps[0].Duration != d.Idle || r.Gaps[0].During != "step > load" {
		t.Errorf("got %+v", r.Gaps)
	}
}
