package test

import (
	"encoding/csv"
	"encoding/json"
	"html"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/stats"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func reportOn(t *testing.T, args ...string) (r text.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(cli(t, append([]string{"report", "--json"}, args...)...).Succeeded(t).Stdout), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func record(t testing.TB, env []string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.gpuspan")
	cmd := testkit.Command(t, gpuspan, append([]string{"run", "--endpoint=none", "-o", path}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	testkit.Run(t, cmd).Succeeded(t)
	return path
}

func TestRecordedFaultIsTheFirstFinding(t *testing.T) {
	for fault := range testkit.Faults {
		for _, kind := range []string{"cuda", "pytorch"} {
			t.Run(kind+"-"+fault, func(t *testing.T) {
				testkit.CheckFirstFinding(t, gpuspan, fault, "testdata/planted/"+kind+"-"+fault+".gpuspan")
			})
		}
	}
	for _, name := range []string{"pytorch-train", "nccl"} {
		t.Run(name, func(t *testing.T) { testkit.CheckFirstFinding(t, gpuspan, "healthy", "testdata/"+name+".gpuspan") })
	}
	// Its large GEMMs are in fp32.
	t.Run("no-ranges", func(t *testing.T) { testkit.CheckFirstFinding(t, gpuspan, "slow-math", "testdata/no-ranges.gpuspan") })
	// Its steps are so small that they leave the GPU idle for 97% of the time.
	t.Run("jax", func(t *testing.T) { testkit.CheckFirstFinding(t, gpuspan, "launch-bound", "testdata/jax.gpuspan") })
}

// The spans are made by other code, from the same recording.
func TestReportAgreesWithTheSpans(t *testing.T) {
	for _, name := range []string{"every-kind", "pytorch-train", "nccl", "two-processes"} {
		path := "testdata/" + name + ".gpuspan"
		r, spans := reportOn(t, path), replay(t, "--max-trace-spans=0", path).Spans
		for _, row := range slices.Concat(r.Kernels, r.Stalls) {
			var times []int
			for _, s := range spans.Named(row.Name) {
				times = append(times, s.Time())
			}
			slices.Sort(times)
			median := int64(times[(len(times)-1)/2])
			if len(times) != int(row.Count) || int64(slices.Max(times)) != row.Max || row.P50 < median*99/100 || row.P50 > median*101/100 {
				t.Errorf("%s: got %+v of %v", name, row, times)
			}
		}
		covered := func(match func(*testkit.Span) bool) (merged []interval.Interval, time int64) {
			for _, s := range spans.Where(match) {
				if s.Attrs["cuda.stream.id"] != nil {
					merged = append(merged, interval.Interval{Start: s.Start, End: s.End})
				}
			}
			return interval.Merge(merged)
		}
		work, busy := covered(func(*testkit.Span) bool { return true })
		_, kernels := covered(func(s *testkit.Span) bool { return s.Kind() == "kernel" })
		_, compute := covered(func(s *testkit.Span) bool { return s.Kind() == "kernel" && !strings.HasPrefix(s.Name, "nccl") })
		span, longest := work[len(work)-1].End-work[0].Start, int64(0)
		for i := 1; i < len(work); i++ {
			longest = max(longest, work[i].Start-work[i-1].End)
		}
		d := r.Devices[0]
		got, want := [...]int64{d.Span, d.Compute, d.Communication, d.Copy, d.Idle, r.Gaps[0].Duration}, [...]int64{span, compute, kernels - compute, busy - kernels, span - busy, longest}
		if got != want {
			t.Errorf("%s: the device's times and longest gap are %v, want %v", name, got, want)
		}
	}
}

func TestReportSaysWhatItFilteredOut(t *testing.T) {
	r := reportOn(t, "--exclude-name=generate", "testdata/generate.gpuspan")
	if !slices.Contains(r.Warnings, "Filtered out: 1 event, by domain or name") {
		t.Errorf("the warnings are %q", r.Warnings)
	}
}

func TestReportNeverOverwritesItsOnlyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "perfetto.json")
	cli(t, "export", "-o", path, "testdata/cupy.gpuspan").Succeeded(t)
	before := testkit.ReadFile(t, path)
	cli(t, "report", "--json", path).Says(t, "not a gpuspan recording")
	if testkit.ReadFile(t, path) != before {
		t.Error("the file has changed")
	}
}

func TestSummaryMergesNumberedRanges(t *testing.T) {
	for _, n := range []int{20, 10_000} {
		args := []string{"run", "--endpoint=none", script(t)}
		for i := range n {
			args = append(args, "push=step-"+strconv.Itoa(i), "pop")
		}
		cli(t, args...).Succeeded(t).Says(t, display.Count(uint64(n))+"          -  step-N")
	}
}

func TestIdleGapsSayWhatTheHostWasDoing(t *testing.T) {
	for path, want := range map[string]string{"planted/cuda-recompilation": "step > jit", "planted/pytorch-slow-rank": "", "pytorch-train": "setup", "jax": "XlaCompile:jit_train_step"} {
		gaps := reportOn(t, "testdata/"+path+".gpuspan").Gaps
		if len(gaps) != 10 || !slices.ContainsFunc(gaps[:3], func(g analysis.Gap) bool { return g.During == want }) {
			t.Errorf("%s: got %+v", path, gaps)
		}
	}
}

func TestRanksInFilesOfTheirOwnAreOneJob(t *testing.T) {
	fast := record(t, []string{"RANK=0"}, program(t, "steps.c"), "30", "0")
	slow := record(t, []string{"RANK=1"}, program(t, "steps.c"), "30", "10000")
	testkit.CheckFirstFinding(t, gpuspan, "slow-rank", fast, slow)
	r := reportOn(t, fast, slow, fast)
	i := slices.IndexFunc(r.Ranges, func(row stats.Row) bool { return row.Name == "step" })
	if len(r.Runs) != 2 || r.Ranges[i].Count != 60 {
		t.Errorf("got %+v", r)
	}
}

var hostileNames = []string{"</script><b>", "=1+1", "\x1b[31mred\u009b2J\x07", `a,"b"` + "\n<!--"}

func recordHostileNames(t *testing.T) string {
	t.Helper()
	args := []string{program(t, "nvtx.c"), "words"}
	for _, name := range hostileNames {
		args = append(args, "+"+name, "-")
	}
	return record(t, nil, args...)
}

func TestUsersTextStaysText(t *testing.T) {
	path, other := recordHostileNames(t), "testdata/triton.gpuspan"
	for _, args := range [][]string{
		{"report", path}, {"report", "--json", path}, {"report", "--csv", path}, {"report", "--html", "-o-", path},
		{"diff", other, path}, {"diff", "--json", other, path}, {"export", "--format=perfetto", path}, {"export", "--format=otlp-json", path},
	} {
		r := cli(t, args...).Succeeded(t)
		out := r.Stdout + r.Stderr
		if strings.ContainsFunc(out, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) || !strings.Contains(out, "31mred") {
			t.Errorf("%v wrote %.2000q", args, out)
		}
	}
	for _, row := range reportOn(t, path).Ranges {
		if !slices.Contains(hostileNames, row.Name) {
			t.Errorf("JSON has %q", row.Name)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(cli(t, "report", "--format=CSV", path).Stdout)).ReadAll()
	if err != nil || len(rows) != 1+len(hostileNames) || !slices.ContainsFunc(rows, func(row []string) bool { return row[1] == "'=1+1" && row[2] == "1" }) {
		t.Errorf("CSV has %q, %v", rows, err)
	}
}

func TestTextAndCSVHaveEveryTable(t *testing.T) {
	const path = "testdata/slow.gpuspan"
	text := cli(t, "report", "--top=2", path).Succeeded(t).Stdout
	for _, want := range []string{"slow ran for", "communication", "Kernels and copies", "Ranges", "Host threads held up", "Longest idle gaps", "CUDA_ERROR_OUT_OF_MEMORY", "more; --top", "Findings"} {
		if !strings.Contains(text, want) {
			t.Errorf("the text lacks %q:\n%s", want, text)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(cli(t, "report", "--csv", path).Stdout)).ReadAll()
	totals := map[string]int64{}
	for _, row := range rows {
		n, _ := strconv.ParseInt(row[3], 10, 64)
		totals[row[0]] += n
	}
	r := reportOn(t, path)
	if err != nil || totals["kernel"] != r.GPUTime || totals["device"] != r.Devices[0].Span || len(totals) < 7 {
		t.Errorf("got %v, %v", totals, err)
	}
}

func TestARunThatDiesOfASignalSaysWhatItWasDoing(t *testing.T) {
	const path = "testdata/hang.gpuspan"
	page := html.UnescapeString(cli(t, "report", "--html", "-o-", path).Succeeded(t).Stdout)
	for output, text := range map[string]string{"report": cli(t, "report", path).Stdout, "page": page, "summary": replay(t, path).Stderr} {
		for _, want := range []string{"was killed by SIGKILL", `a call that never returned, "stream sync", in "stuck"`, "The kernel spin is suspected"} {
			if !strings.Contains(text, want) {
				t.Errorf("the %s lacks %q", output, want)
			}
		}
	}
	run := reportOn(t, path).Runs[0]
	if run.Signal != "SIGKILL" || !slices.Equal(run.Suspects, []string{"spin"}) || run.LastActivity == "" {
		t.Errorf("got %+v", run)
	}
	cli(t, "run", "-q", "--endpoint=none", "sh", "-c", `ulimit -c 0; "$0" push=outer push=inner pop abort; exit $?`, script(t)).
		Says(t, "SIGABRT", `the end of the range "inner", in "outer"`, "No kernel is suspected")
}
