package test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/gpuspan/gpuspan/internal/analysis"
)

// The recordings are of the programs in gpu/programs/loops, on an H100 or an H200. The figures are those that each program printed.
func TestStepsAgreeWithWhatTheRecordedProgramsPrinted(t *testing.T) {
	for _, c := range []struct {
		name        string
		count, mean float64
		finding     string
	}{
		{"accumulation", 30, 78574002, ""},
		{"cupy-filter", 60, 13647357, "pageable-copies"},
		{"empty-cache", 60, 15141995, "alloc-in-loop"},
		{"epochs", 66, 21782890, ""},
		{"flax-ragged", 200, 16046577, "recompilation"},
		{"flax", 200, 5320554, ""},
		{"jacobi", 3000, 273585, ""},
		{"lengths", 100, 24416015, ""},
		{"log-norms", 50, 37486356, "sync-in-loop"},
		{"no-loop", 0, 0, ""},
		{"phases", 50, 52351729, ""},
		{"pinned-staging", 150, 4232549, "alloc-in-loop"},
		{"reduce-overhead", 100, 9889144, ""},
		{"three-streams", 400, 2296408, ""},
		{"wave-graph", 800, 1202043, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var r struct {
				Steps []struct {
					Count float64
					Mean  float64 `json:"mean_ns"`
				}
				Findings []analysis.Finding
			}
			must(t, json.Unmarshal([]byte(cli(t, "report", "--json", "testdata/timed/"+c.name+".gpuspan").Succeeded(t).Stdout), &r))
			if (len(r.Steps) == 0) != (c.count == 0) || c.count > 0 && (math.Abs(r.Steps[0].Count-c.count) > 2 || math.Abs(r.Steps[0].Mean/c.mean-1) > 0.02) {
				t.Errorf("the steps are %+v", r.Steps)
			}
			if append(r.Findings, analysis.Finding{})[0].Kind != c.finding {
				t.Errorf("the findings are %+v", r.Findings)
			}
		})
	}
}

func TestDiffFailsRealRecompilationAndPassesItsCure(t *testing.T) {
	const once, again = "testdata/timed/flax.gpuspan", "testdata/timed/flax-ragged.gpuspan"
	r := cli(t, "diff", "--fail-above", "10", once, again)
	if r.State.ExitCode() != 1 {
		t.Errorf("the status is %d:\n%s", r.State.ExitCode(), r.Stdout)
	}
	cli(t, "diff", "--fail-above", "10", again, once).Succeeded(t)
}
