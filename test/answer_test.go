package test

import (
	"encoding/csv"
	"encoding/json"
	"html"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func loopRecording(name string) string { return "testdata/loops/" + name + ".gpuspan" }

func lengthOf(s analysis.Split) int64 {
	for _, ns := range s.Idle {
		s.Busy += ns
	}
	return s.Busy
}

// The expected figures are model-labelled, from the starts of a kernel that runs once a step.
func TestRecordedLoopsHaveTheirKnownSteps(t *testing.T) {
	for _, c := range []struct {
		name         string
		count        float64
		median, mean float64 // in ms; one is 0
	}{
		{"healthy", 100, 39.8, 0}, {"item", 100, 45.5, 0}, {"starved", 60, 0, 123}, {"starved-operators", 12, 0, 122},
		{"eager", 30, 20.1, 0}, {"compiled", 30, 15.6, 0}, {"ranged", 30, 20.05, 0}, {"ranged-stalled", 30, 36.5, 0},
		{"jax", 100, 6.63, 0}, {"numba", 30, 10.6, 0}, {"malloc-loop", 300, 0.56, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The keys are spelt out, since scripts rely on them.
			var r struct {
				Steps []struct {
					Count  float64
					P50    int64            `json:"p50_ns"`
					Mean   int64            `json:"mean_ns"`
					P99    int64            `json:"p99_ns"`
					Busy   int64            `json:"busy_ns"`
					Idle   map[string]int64 `json:"idle_ns"`
					WarmUp int64            `json:"warmup_ns"`
				}
				Steady analysis.Steady
			}
			must(t, json.Unmarshal([]byte(cli(t, "report", "--json", loopRecording(c.name)).Succeeded(t).Stdout), &r))
			if len(r.Steps) == 0 {
				t.Fatal("no loop was found")
			}
			l := r.Steps[0]
			ratio := float64(l.P50) / (c.median * 1e6)
			if c.mean != 0 {
				ratio = float64(l.Mean) / (c.mean * 1e6)
			}
			if math.Abs(l.Count-c.count) > 2 || math.Abs(ratio-1) > 0.05 || l.P99 < l.P50 || l.WarmUp <= 0 || lengthOf(analysis.Split{Busy: l.Busy, Idle: l.Idle}) != l.Mean {
				t.Errorf("got %+v", l)
			}
			// These programs run one thing at a time, so a step's kernels add up to its busy time.
			var kernels int64
			for _, row := range r.Steady.Kernels {
				kernels += row.PerStep
			}
			if math.Abs(float64(kernels)/float64(l.Busy)-1) > 0.03 {
				t.Errorf("a step is busy for %d ns, and its kernels take %d", l.Busy, kernels)
			}
		})
	}
}

func TestWithoutALoopTheReportSaysSoAndGivesTheCauses(t *testing.T) {
	const path = "testdata/slow.gpuspan"
	cli(t, "report", path).Succeeded(t).Prints(t, `^No steady steps were found\. .* idle \S+ ms \(compile `, "GPUs, from their first work")
	cli(t, "report", "--json", path).Prints(t, `"steps": \[\],`, `"steady": null`)
	p := reportOn(t, path).Processes[0]
	if lengthOf(p.Split) != p.Span || p.Idle["compile"] == 0 {
		t.Errorf("got %+v", p)
	}
}

func TestACrashComesBeforeTheAnswerAndFindingsBeforeTables(t *testing.T) {
	order := []string{"(?s)^[^\n]*SIGSEGV.*No steady steps.*Findings.*Kernels and copies"}
	cli(t, "report", loopRecording("crash")).Succeeded(t).Prints(t, order...)
	cli(t, "report", "--html", "-o-", loopRecording("crash")).Prints(t, "(?s)SIGSEGV.*No steady steps.*<h2>Findings.*<h2>Kernels and copies")
}

func TestAutotuningIsSetApartAsWarmUp(t *testing.T) {
	path := loopRecording("jax")
	r := reportOn(t, path)
	trial := r.Steady.Outside.Kernels[0]
	whole := r.Kernels[slices.IndexFunc(r.Kernels, func(row stats.Row) bool { return row.Name == trial.Name })]
	if !trial.WarmUpOnly || !whole.WarmUpOnly || whole.Total != trial.Total ||
		slices.ContainsFunc(r.Steady.Kernels, func(row analysis.StepRow) bool {
			return row.Name == trial.Name || row.CountPerStep != math.Round(row.CountPerStep)
		}) {
		t.Errorf("got %+v, %+v and %+v", trial, whole, r.Steady.Kernels)
	}
	idle := display.Share(r.Devices[0].Idle, r.Devices[0].Span)
	for _, out := range []string{cli(t, "report", path).Stdout, replay(t, path).Stderr} {
		if strings.Contains(out, idle) || strings.Contains(out, "from its first work") || !regexp.MustCompile(`warm-up:? +`+trial.Name).MatchString(out) {
			t.Errorf("the whole run is %s idle, and the output is\n%s", idle, out)
		}
	}
}

func TestTemplateInstancesWithDifferentTimesAreSeparateRows(t *testing.T) {
	path := loopRecording("slow-kernels")
	cli(t, "report", path).Succeeded(t).Prints(t, `21 +1\.63 ms .* gather<32>\n`, `21 +2\d\d µs .* gather<1>\n`)
	replay(t, path).Says(t, "gather<32>\n", "gather<1>\n")
}

// An export makes its summary with the same stages as a live run.
func TestTheSummaryAndThePageBeginWithTheReportsAnswer(t *testing.T) {
	for _, path := range []string{loopRecording("ranged-stalled"), loopRecording("malloc-loop"), loopRecording("slow-kernels"), "testdata/nccl.gpuspan"} {
		r, summary := reportOn(t, path), replay(t, path).Stderr
		answer, lines := r.Headline(), strings.Split(summary, "\n")
		page := html.UnescapeString(cli(t, "report", "--html", "-o-", path).Stdout)
		if !strings.HasPrefix(cli(t, "report", path).Stdout, strings.Join(answer, "\n")) {
			t.Errorf("the report on %s does not begin with %q", path, answer)
		}
		for i, line := range answer {
			if lines[1+i] != "  "+line || !strings.Contains(page, line) {
				t.Errorf("want %q in the page, and in\n%s", line, summary)
			}
		}
		checkSummaryRows(t, &r, summary)
	}
}

func TestCSVHasFiguresPerStepInColumnsOfTheirOwn(t *testing.T) {
	path := loopRecording("ranged-stalled")
	rows, err := csv.NewReader(strings.NewReader(cli(t, "report", "--csv", path).Stdout)).ReadAll()
	must(t, err)
	sums := map[string]int64{}
	for _, row := range rows[1:] {
		for column, cell := range row {
			n, _ := strconv.ParseInt(cell, 10, 64)
			sums[row[0]+" "+rows[0][column]] += n
		}
	}
	r := reportOn(t, path)
	if sums["kernel total_ns"] != r.GPUTime || sums["step_kernel total_ns"] != 0 || sums["step_range step_ns"] != r.Steady.Ranges[0].PerStep ||
		sums["step step_gpu_busy_ns"]+sums["step_idle step_ns"] != r.Steps[0].Mean {
		t.Errorf("got %v", sums)
	}
}

func TestPerfettoShowsStepsAndIdleGaps(t *testing.T) {
	path := loopRecording("ranged-stalled")
	var trace struct{ TraceEvents []traceEvent }
	must(t, json.Unmarshal([]byte(cli(t, "export", "--format=perfetto", path).Succeeded(t).Stdout), &trace))
	var steps, stalls uint64
	var steady float64
	for _, e := range trace.TraceEvents {
		if e.Cat == "step" {
			steps++
		}
		if e.Args["phase"] == "steady" {
			steady += e.Dur
		}
		if e.Name == "idle: host" && e.Dur > 14_000 && e.Dur < 17_000 {
			stalls++
		}
	}
	l := reportOn(t, path).Steps[0]
	if steps != l.Count || stalls < l.SteadyCount || math.Abs(1000*steady/float64(l.SteadyCount)-float64(l.Mean)) > 1 {
		t.Errorf("%d steps of which the steady take %v µs, and %d stalls, for %+v", steps, steady, stalls, l)
	}
}
