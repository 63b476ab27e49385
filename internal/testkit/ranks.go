package testkit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// These checks serve both the GPU suite and the replay of its recordings.

// A RankJob is a job of test/gpu/programs/ranks.py that runs to its end. Any fault is in rank 1.
type RankJob struct {
	Name        string
	Ranks       int
	Steps       int    // the least number that must have all the ranks in their trace
	Cause, Site string // of the slow rank, and the end of its line's place; empty if none is slow
}

// RankJobs lists those whose recordings are in test/testdata/ranks.
var RankJobs = []RankJob{
	{Name: "healthy", Ranks: 3, Steps: 45},
	{Name: "slow-host", Ranks: 3, Steps: 45, Cause: "host", Site: "ranks.py:24"},
	{Name: "slow-kernel", Ranks: 3, Steps: 45, Cause: "kernel", Site: "ranks.py:31"},
	{Name: "two-groups", Ranks: 4, Steps: 45, Cause: "host", Site: "ranks.py:24"},
	{Name: "graphs", Ranks: 3, Steps: 200},
}

// CheckReport checks that the report on the job's recordings names the culprit and its cause, or nobody.
func (j RankJob) CheckReport(t testing.TB, gpuspan string, culprit int, recordings ...string) {
	t.Helper()
	j.CheckJSON(t, culprit, Run(t, Command(t, gpuspan, append([]string{"report", "--json"}, recordings...)...)).Succeeded(t).Stdout)
}

// CheckJSON is like CheckReport, given the report.
func (j RankJob) CheckJSON(t testing.TB, culprit int, text string) {
	t.Helper()
	type finding struct {
		Kind, Cause, Site, Evidence string
		Rank                        int
	}
	var report struct {
		Findings []finding
		Ranks    []struct {
			Rank          int
			Communication int64 `json:"communication_ns"`
			Wait          int64 `json:"wait_ns"`
			Transfer      int64 `json:"transfer_ns"`
		}
	}
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v", report.Findings)
	if len(report.Ranks) != j.Ranks {
		t.Fatalf("the table has %d of %d ranks", len(report.Ranks), j.Ranks)
	}
	for _, r := range report.Ranks {
		off := r.Communication - r.Wait - r.Transfer
		if r.Transfer <= 0 || r.Wait < 0 || 20*max(off, -off) > r.Communication {
			t.Fatalf("the collectives do not add up in %+v", r)
		}
	}
	slow := slices.DeleteFunc(report.Findings, func(f finding) bool { return f.Kind != "slow-rank" })
	switch {
	case j.Cause == "" && len(slow) > 0:
		t.Errorf("a healthy job has %+v", slow)
	case j.Cause == "":
	case len(slow) != 1 || slow[0].Rank != culprit || slow[0].Cause != j.Cause || !strings.HasSuffix(slow[0].Site, j.Site):
		t.Errorf("got %+v, want rank %d, for its %s at %s", slow, culprit, j.Cause, j.Site)
	case report.Ranks[0].Rank != culprit:
		t.Errorf("the table begins with rank %d", report.Ranks[0].Rank)
	}
}

// CheckTraces checks that each step is one trace with a row for each rank, that no parent is missing, and that the
// ranks in a communicator agree on the collectives of each step.
func (j RankJob) CheckTraces(t testing.TB, spans Spans) {
	t.Helper()
	rows, takers := map[string][]string{}, map[string]int{}
	for _, s := range spans {
		if s.ParentID != "" && s.Parent == nil {
			t.Fatalf("%s has no parent", s.Name)
		}
		if s.Kind() != "rank" {
			continue
		}
		if s.Name != fmt.Sprint("rank ", s.Resource["gpuspan.rank"]) || slices.Contains(rows[s.Trace], s.Name) {
			t.Fatalf("rank %v adds the row %q to %q", s.Resource["gpuspan.rank"], s.Name, rows[s.Trace])
		}
		rows[s.Trace] = append(rows[s.Trace], s.Name)
		for _, c := range s.Below().OfKind("collective") {
			attr := func(key string) any { return c.Attrs["gpuspan.collective."+key] }
			takers[fmt.Sprintln(s.Trace, c.Name, attr("communicator"), attr("sequence"), attr("replay"), attr("bytes"))]++
		}
	}
	var whole, shared int
	for _, names := range rows {
		if len(names) == j.Ranks {
			whole++
		}
	}
	for _, n := range takers {
		if n > 1 {
			shared++
		}
	}
	t.Logf("%d of %d traces have every rank; %d of %d collectives are on several ranks of one trace", whole, len(rows), shared, len(takers))
	if whole < j.Steps || len(rows) > whole+3 || shared < 45 || 10*shared < 9*len(takers) {
		t.Error("the ranks do not agree")
	}
}
