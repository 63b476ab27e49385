package text

import (
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func TestSummaryOfACrashGivesTheReportsFiguresAndTheLastActivity(t *testing.T) {
	var totals stats.Totals
	a := analysis.New()
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{&totals, a}})
	s := eventtest.Started()
	s.Push("step")
	s.Launch("gemm", 3*time.Millisecond)
	s.Sync()
	s.Sleep(time.Millisecond)
	s.Launch("gemm", time.Millisecond)
	s.Sync()
	s.Flush()
	s.End(job.Exit{Known: true, Code: 139, Signal: 11})
	for _, e := range s.Events {
		p.Handle(e)
	}
	p.Close()
	summary := &Summary{Run: &p.Run, Totals: &totals, Ledger: p.Correlator.Ledger()}
	summary.Ledger.Unsent = summary.Ledger.Events()
	var report strings.Builder
	if err := NewReport(a, &stats.Recordings{Runs: []*stats.Run{&p.Run}}).WriteText(&report, 5); err != nil {
		t.Fatal(err)
	}
	const last = `Its last activity was the call "stream sync", in "step"`
	for output, wanted := range map[string][]string{
		summary.String(): {last, "was busy for 4.00 ms", "80.0% from its first work", "4.00 ms 2 2.00 ms gemm", "Nothing was lost."},
		report.String():  {last, "5.00 ms 80.0% 0.0% 0.0% 20.0% GPU 0", "4.00 ms 100.0% 2 "},
	} {
		for _, want := range wanted {
			if !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
				t.Errorf("want %q in\n%s", want, output)
			}
		}
	}
}
