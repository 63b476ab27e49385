package test

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/internal/testkit/cluster"
)

var clusterRanks = flag.Int("ranks", 48, "the `number` of ranks in the simulated jobs; the manual's figures are for 1024")

// simulated returns a simulated job with the fault of one of the recorded jobs.
func simulated(name string) cluster.Job {
	c := cluster.Job{RankJob: testkit.RankJobs[slices.IndexFunc(testkit.RankJobs, func(j testkit.RankJob) bool { return j.Name == name })]}
	c.Ranks, c.Culprit = *clusterRanks, *clusterRanks*31/100|1
	return c
}

func TestSimulatedRanksGiveThePlantedCulprit(t *testing.T) {
	for _, name := range []string{"slow-kernel", "two-groups"} {
		t.Run(name, func(t *testing.T) {
			c := simulated(name)
			paths := c.Write(t, "testdata/ranks")
			// The kernel's figure for a process's peak begins at its parent's size, so a small parent comes between.
			const script = `ulimit -n 256 && exec python3 -c "$0" "$@"`
			const measure = `import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, file=sys.stderr)`
			r := testkit.Run(t, testkit.Command(t, "sh", append([]string{"-c", script, measure, gpuspan, "report", "--json"}, paths...)...)).Succeeded(t)
			peak, err := strconv.Atoi(strings.TrimSpace(r.Stderr))
			t.Logf("%d ranks took %.1f s of CPU and %d MiB", c.Ranks, (r.State.UserTime() + r.State.SystemTime()).Seconds(), peak)
			c.CheckJSON(t, c.Culprit, r.Stdout)
			if peak >= 512 || err != nil {
				t.Errorf("the report took %d MiB, and says %q", peak, r.Stderr)
			}
			if name == "two-groups" {
				checkClusterTraces(t, c, replay(t, append([]string{"--quiet"}, paths...)...).Spans)
			}
		})
	}
}

func checkClusterTraces(t *testing.T, c cluster.Job, spans testkit.Spans) {
	sizes, rows, detailed := map[string]int{}, map[string]int{}, 0
	if !slices.ContainsFunc(spans.OfKind("idle"), func(s *testkit.Span) bool {
		return s.Resource["gpuspan.rank"] == c.Culprit && s.Int("code.line.number") == 24
	}) {
		t.Error("no step shows the culprit's line in detail")
	}
	for _, s := range spans {
		sizes[s.Trace]++
		if s.Kind() == "rank" {
			rows[s.Trace]++
			detailed += len(s.Children)
		}
	}
	largest := 0
	for trace, n := range rows {
		largest = max(largest, sizes[trace])
		if n != c.Ranks || sizes[trace] > model.DefaultMaxTraceSpans {
			t.Fatalf("a step has %d of %d ranks, and %d spans", n, c.Ranks, sizes[trace])
		}
	}
	t.Logf("%d steps; the largest has %d spans, and %d rows have detail", len(rows), largest, detailed)
	if len(rows) != 50 || detailed < len(rows) {
		t.Error("want 50 steps, each with some detail")
	}
}
