//go:build gpu

package gpu

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A loop is a program in programs/loops, with what gpuspan must say of it.
type loop struct {
	name, command string
	finding       string // the kind of the first finding; empty for a healthy program, which must get none
	uneven        bool   // its steps differ so much that a few more or fewer of them move the median
}

var loops = []loop{
	{name: "epochs", command: "epochs.py"},
	{name: "accumulation", command: "accumulation.py"},
	{name: "lengths", command: "lengths.py"},
	{name: "phases", command: "phases.py"},
	{name: "reduce-overhead", command: "reduce_overhead.py"},
	{name: "inference", command: "inference.py"},
	{name: "inference-again", command: "inference.py"},
	{name: "flax", command: "flax_classifier.py"},
	{name: "jacobi", command: "jacobi.cu"},
	{name: "three-streams", command: "three_streams.cu"},
	{name: "wave-graph", command: "wave_graph.cu"},
	{name: "no-loop", command: "no_loop.py"},

	{name: "slow-loader", command: "slow_loader.py", finding: "starved", uneven: true},
	{name: "decoding-loader", command: "decoding_loader.py", finding: "starved"},
	{name: "scratch-buffers", command: "scratch_buffers.cu", finding: "alloc-in-loop"},
	{name: "log-norms", command: "phases.py --log-norms", finding: "sync-in-loop"},
	{name: "empty-cache", command: "empty_cache.py", finding: "alloc-in-loop"},
	{name: "pinned-staging", command: "pinned_staging.cu", finding: "alloc-in-loop"},
	{name: "cupy-filter", command: "cupy_filter.py", finding: "pageable-copies"},
	{name: "decode", command: "decode.py", finding: "launch-bound"},
	{name: "numba-bodies", command: "numba_bodies.py", finding: "outlier-step"},
	{name: "flax-ragged", command: "flax_classifier.py --ragged", finding: "recompilation"},
}

// loopDiffs has the exit status of `diff --fail-above=10` for pairs of loops.
var loopDiffs = []struct {
	before, after string
	status        int
}{
	{"inference", "inference-again", 0},
	{"inference-again", "inference", 0},
	{"flax", "flax-ragged", 1},
	{"flax-ragged", "flax", 0},
	{"phases", "log-norms", 1},
	{"log-norms", "phases", 0},
	{"inference", "jacobi", 2},
}

func TestStepsAgreeWithTheProgramsOwnFigures(t *testing.T) {
	needGPU(t)
	var runs []*loopRun
	recordings := map[string]string{}
	for _, l := range loops {
		r := startLoop(t, l.name, l.command)
		runs, recordings[l.name] = append(runs, r), r.recording
	}
	takeTurns(t, runs)
	for i, l := range loops {
		t.Run(l.name, func(t *testing.T) { l.check(t, runs[i]) })
	}
	for _, d := range loopDiffs {
		t.Run("diff-"+d.before+"-"+d.after, func(t *testing.T) {
			r := runGpuspan(t, "diff", "--fail-above=10", recordings[d.before], recordings[d.after])
			if r.State.ExitCode() != d.status {
				t.Errorf("got %v, want %d\n%s%s", r.State, d.status, r.Stdout, r.Stderr)
			}
		})
	}
}

func runGpuspan(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	return testkit.Run(t, testkit.Command(t, filepath.Join(binaries, "gpuspan"), args...))
}

// ownFigures are what a program says of itself. Median is 0 if the program cannot tell it.
type ownFigures struct {
	Steps  float64
	Median float64 `json:"median_ns"`
	Mean   float64 `json:"mean_ns"`
}

type loopReport struct {
	Steps []struct {
		Count  float64
		Median float64 `json:"p50_ns"`
		Mean   float64 `json:"mean_ns"`
		Busy   float64 `json:"busy_ns"`
	}
	Findings []struct{ Kind, Site string }
}

func (l loop) check(t *testing.T, r *loopRun) {
	var own ownFigures
	if err := cmp.Or(r.err, json.Unmarshal([]byte(r.figures), &own)); err != nil {
		t.Fatalf("%v\n%s", err, &r.stderr)
	}
	var report loopReport
	if err := json.Unmarshal([]byte(runGpuspan(t, "report", "--json", r.recording).Succeeded(t).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	live := stepsLine.FindStringSubmatch(r.stderr.String())
	t.Logf("\nprogram:  %.0f\nreport:   %.0f\nfindings: %v", own, report.Steps, report.Findings)
	if live != nil {
		t.Logf("live: %s", live[0])
	}
	if own.Steps == 0 {
		if len(report.Steps) > 0 || live != nil {
			t.Error("steps were found in a program without a loop")
		}
		return
	}

	var first string
	if len(report.Findings) > 0 {
		first = report.Findings[0].Kind
		l.checkSite(t, report.Findings[0].Site)
	}
	if first != l.finding {
		t.Errorf("the first finding is %q, want %q", first, l.finding)
	}
	if len(report.Steps) == 0 || live == nil {
		t.Fatalf("the report or the summary has no steps:\n%s", &r.stderr)
	}
	found := report.Steps[0]
	wantNear(t, "the report's count", found.Count, own.Steps)
	wantNear(t, "the report's mean", found.Mean, own.Mean)
	if own.Median != 0 && !l.uneven {
		wantNear(t, "the report's median", found.Median, own.Median)
	}

	count, _ := strconv.ParseFloat(strings.ReplaceAll(live[1], ",", ""), 64)
	wantNear(t, "the summary's count", count, own.Steps)
	step, _ := time.ParseDuration(live[2] + live[3])
	wantNear(t, "the summary's mean", float64(step), own.Mean)
}

// checkSite checks that a finding names a line that has the comment "guilty", if the program has any.
func (l loop) checkSite(t *testing.T, site string) {
	t.Helper()
	path := filepath.Join(work, "programs/loops", strings.Fields(l.command)[0])
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var guilty []string
	for i, line := range strings.Split(string(source), "\n") {
		if strings.Contains(line, "# guilty") || strings.Contains(line, "// guilty") {
			guilty = append(guilty, path+":"+strconv.Itoa(i+1))
		}
	}
	if guilty != nil && !slices.Contains(guilty, site) {
		t.Errorf("the first finding names %q, want one of %v", site, guilty)
	}
}

// stepsLine matches the summary's line about a loop. Its groups are the count, and the mean and its unit.
var stepsLine = regexp.MustCompile(`(\d[\d,]*) steps of ([\d.]+) (ns|µs|ms|s)\b.*`)

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 0.05*want {
		t.Errorf("%s is %.0f, and the program's is %.0f", what, got, want)
	}
}
