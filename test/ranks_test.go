package test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func rankRecordings(name string) []string {
	paths, _ := filepath.Glob("testdata/ranks/" + name + "-?.gpuspan")
	return paths
}

func TestRecordedRanksNameTheCulpritAndShareTheirTraces(t *testing.T) {
	// In the last job, rank 2 was paused until its training began.
	for _, j := range append(slices.Clone(testkit.RankJobs), testkit.RankJob{Name: "late", Ranks: 3, Steps: 45}) {
		t.Run(j.Name, func(t *testing.T) {
			j.CheckReport(t, gpuspan, 1, rankRecordings(j.Name)...)
			j.CheckTraces(t, replay(t, rankRecordings(j.Name)...).Spans)
		})
	}
}

func TestEveryOutputHasTheCollectives(t *testing.T) {
	paths := rankRecordings("slow-host")
	on := func(args ...string) testkit.Result { return cli(t, append(args, paths...)...).Succeeded(t) }
	on("report").Prints(t, `not hidden  rank\n.* rank 1 on vm\n`, `\n +1 .* 3 MiB .* all-reduce\n`)
	on("report", "--csv").Prints(t, `\nstep_rank,rank 1,.*,own,`, `\nstep_collective,all-reduce,.*,transfer,1,,,3151872\n`)
	on("report", "--html", "-o", "-").Prints(t, `Ranks, per steady step`, `<a href="#[^"]+"[^>]*>rank 1 on vm`, `Collectives in steady steps`)
	const collective = `"collective":"all-reduce","communicator":"0xc500cf7627cae035","bytes":1050624,"calls":1,"sequence":44,"ranks":3`
	on("export", "--format=perfetto").Prints(t, `(?s)(`+collective+`.*){3}`, `"exposed_ns":\d+,"own_ns":\d+`)

	// Rank 0 waits about 30 ms in this collective in every step, so only the other collectives show how long a transfer takes.
	cli(t, "report", paths[0]).Succeeded(t).Prints(t, `\n +1 +39\.\d ms +~3\d\.\d ms +~\d\.\d+ ms +1 MiB`)
	for _, s := range replay(t, paths[0]).Spans.OfKind("collective") {
		if s.Int("gpuspan.collective.sequence") != 44 {
			continue
		}
		s.Want(t, map[string]any{"gpuspan.collective.bytes": 1050624, "gpuspan.collective.ranks": 3, "gpuspan.estimated": true})
		wait, transfer := s.Int("gpuspan.collective.wait_ns"), s.Int("gpuspan.collective.transfer_ns")
		if wait < 30e6 || int64(wait+transfer) != s.End-s.Start {
			t.Errorf("it waits for %d ns and transfers for %d ns", wait, transfer)
		}
		return
	}
	t.Error("rank 0 lacks collective 44")
}

// Both ranks are under one agent, and have a range for each step.
func TestRanksOwnRangesAreUnderTheirRows(t *testing.T) {
	steps := replay(t, "testdata/ranks/ranged.gpuspan").Spans.Named("step")
	traces := map[string]int{}
	for _, s := range steps.Where(func(s *testkit.Span) bool { return s.Parent != nil && s.Parent.Kind() == "rank" }) {
		traces[s.Trace]++
	}
	if len(steps) != 40 || len(traces) != 20 {
		t.Errorf("%d steps are in the traces %v, want 40 in 20", len(steps), traces)
	}
}
