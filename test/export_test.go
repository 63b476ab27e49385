package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestPprofTotalsEqualTheReports(t *testing.T) {
	paths := []string{"testdata/pytorch-train.gpuspan", "testdata/graphs.gpuspan", "testdata/nccl.gpuspan"}
	profile := filepath.Join(t.TempDir(), "gpu.pprof")
	cli(t, append([]string{"export", "-o", profile}, paths...)...).Succeeded(t)
	pprof := func(args ...string) string {
		return testkit.Run(t, testkit.Command(t, "go", slices.Concat([]string{"tool", "pprof", "-unit=ns", "-nodefraction=0"}, args, []string{profile})...)).Succeeded(t).Stdout
	}
	top, r := pprof("-top"), reportOn(t, paths...)
	flat := map[string]int64{}
	for _, m := range regexp.MustCompile(`(?m)^ *(\d+)ns +\S+ +\S+ +\S+ +\S+ +(.*)$`).FindAllStringSubmatch(top, -1) {
		flat[m[2]], _ = strconv.ParseInt(m[1], 10, 64)
	}
	if !strings.Contains(top, fmt.Sprintf("of %dns total", r.GPUTime)) || len(flat) != len(r.Kernels) {
		t.Errorf("the report has %d ns in %d rows, and pprof\n%s", r.GPUTime, len(r.Kernels), top)
	}
	for _, k := range r.Kernels {
		if flat[k.Name] != k.Total {
			t.Errorf("%s took %d ns, and by pprof %d", k.Name, k.Total, flat[k.Name])
		}
	}
	stacks := strings.Join(strings.Fields(pprof("-traces")), " ")
	for _, want := range []string{"attend attention first graph launch replay graphs", "backward step train.py", "memcpy HtoD setup train.py", "ncclAllReduce step rank 1 collective.py"} {
		if !strings.Contains(stacks, want) {
			t.Errorf("no stack is %q", want)
		}
	}
}

type traceEvent struct {
	Ph, Name, Cat, ID string
	Pid, Tid          int
	Ts, Dur           float64
	Args              map[string]any
}

// Perfetto drops a slice that overlaps another of its lane without nesting, and an arrow that
// lacks a slice at either end.
func TestPerfettoTraceHasNestedLanesAndWholeArrows(t *testing.T) {
	paths := []string{"testdata/every-kind.gpuspan", "testdata/pytorch-train.gpuspan", "testdata/compiled.gpuspan", "testdata/nccl.gpuspan", record(t, nil, program(t, "nvtx.c"), "attributes")}
	var trace struct{ TraceEvents []traceEvent }
	if err := json.Unmarshal([]byte(cli(t, append([]string{"export", "--format=perfetto"}, paths...)...).Succeeded(t).Stdout), &trace); err != nil {
		t.Fatal(err)
	}
	type lane struct{ pid, tid int }
	lanes, names, arrows, counts := map[lane][]traceEvent{}, map[lane]any{}, map[string][]traceEvent{}, map[string]int{}
	for _, e := range trace.TraceEvents {
		counts[e.Ph+" "+e.Cat]++
		switch e.Ph {
		case "X":
			lanes[lane{e.Pid, e.Tid}] = append(lanes[lane{e.Pid, e.Tid}], e)
		case "M":
			names[lane{e.Pid, e.Tid}] = e.Args["name"]
		case "s", "f":
			arrows[e.ID] = append(arrows[e.ID], e)
		}
	}
	const rounding = 1e-4
	for l, events := range lanes {
		slices.SortFunc(events, func(a, b traceEvent) int { return cmp.Or(cmp.Compare(a.Ts, b.Ts), cmp.Compare(b.Dur, a.Dur)) })
		var ends []float64
		for _, e := range events {
			ends = slices.DeleteFunc(ends, func(end float64) bool { return end <= e.Ts+rounding })
			if len(ends) > 0 && (e.Cat == "gpu" || e.Ts+e.Dur > slices.Min(ends)+rounding) {
				t.Fatalf("%+v overlaps another on %v", e, names[l])
			}
			ends = append(ends, e.Ts+e.Dur)
		}
		name, _ := names[l].(string)
		if name == "" || strings.HasPrefix(name, "GPU 0 stream ") != (events[0].Cat == "gpu") {
			t.Errorf("the lane of %+v is named %q", events[0], name)
		}
	}
	for _, ends := range arrows {
		for _, end := range ends {
			if len(ends) != 2 || !slices.ContainsFunc(lanes[lane{end.Pid, end.Tid}], func(e traceEvent) bool { return e.Ts == end.Ts && (e.Cat == "gpu") == (end.Ph == "f") }) {
				t.Fatalf("an arrow is %+v", ends)
			}
		}
	}
	e := reportOn(t, paths...).Events
	if counts["X gpu"] != int(e.GPUOps) || counts["X range"]+counts["b range"] != int(e.Ranges) ||
		counts["b range"] != counts["e range"] || counts["b range"] == 0 || len(arrows) < int(e.GPUOps)*9/10 {
		t.Errorf("of %+v there are %v", e, counts)
	}
}

func TestJSONLinesHaveTheSpansThatACollectorGets(t *testing.T) {
	paths, file := []string{"testdata/batching.gpuspan", "testdata/generate.gpuspan"}, filepath.Join(t.TempDir(), "spans.jsonl")
	cli(t, append([]string{"export", "-o", file}, paths...)...).Succeeded(t)
	text, _ := os.ReadFile(file)
	var got, want []string
	for line := range strings.Lines(string(text)) {
		var request struct {
			ResourceSpans []struct {
				ScopeSpans []struct {
					Spans []struct {
						TraceID, SpanID, ParentSpanID, Name, StartTimeUnixNano string
						Kind                                                   int
					}
				}
			}
		}
		if err := json.Unmarshal([]byte(line), &request); err != nil {
			t.Fatal(err)
		}
		for _, resource := range request.ResourceSpans {
			for _, s := range resource.ScopeSpans[0].Spans {
				got = append(got, fmt.Sprintln(s.TraceID, s.SpanID, s.ParentSpanID, strings.TrimPrefix(s.Name, "folded: "), s.StartTimeUnixNano, s.Kind))
			}
		}
	}
	for _, s := range replay(t, paths...).Spans {
		want = append(want, fmt.Sprintln(s.Trace, s.ID, s.ParentID, s.Name, s.Start, 1))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("%.2000s", gocmp.Diff(want, got))
	}
}

func TestMistakenOutputsAreRefused(t *testing.T) {
	path := record(t, nil, program(t, "steps.c"), "1", "0")
	before := testkit.ReadFile(t, path)
	for want, args := range map[string][]string{
		"is a recording, and is never overwritten": {"export", "--format=pprof", "-o", path, path},
		"is never overwritten":                     {"report", "--html=" + path, path},
		"say what":                                 {"export", "-o", "trace", path},
		"there are otlp, otlp-json":                {"export", "--format=xml", path},
		"leave one of them out":                    {"export", "--format=pprof", "--endpoint=localhost:1", path},
		"a folder that you can write to":           {"report", "-o", filepath.Join(t.TempDir(), "no/such.txt"), path},
		"such as 500MB":                            {"run", "--max-output-size=12", "true"},
	} {
		r := cli(t, args...)
		r.Says(t, want)
		if r.State.ExitCode() != 2 {
			t.Errorf("%v ended with %v", args, r.State)
		}
	}
	if testkit.ReadFile(t, path) != before || reportOn(t, path).Events.Ranges != 2 {
		t.Error("the recording has changed")
	}
}

func TestExportGivesUpOnceForAllItsFiles(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	var requests atomic.Int32
	busy := testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	refusing := testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	var recordings, spools []string
	for range 4 {
		path := filepath.Join(t.TempDir(), "run.gpuspan")
		_, folder := spoolOf(t, cli(t, "run", "--protocol=http", "--endpoint", refusing, "-o", path, script(t), "ranges=1"))
		recordings, spools = append(recordings, path), append(spools, folder)
	}
	for _, files := range [][]string{recordings, spools} {
		requests.Store(0)
		r := cliWith(t, []string{"OTEL_EXPORTER_OTLP_TIMEOUT=90", "OTEL_METRICS_EXPORTER=none"}, append([]string{"export", "--protocol=http", "--endpoint", busy}, files...)...)
		r.Says(t, "NOT SENT: 3 more files")
		if r.State.ExitCode() != 1 || int(requests.Load()) >= len(files) {
			t.Errorf("%v after %d requests", r.State, requests.Load())
		}
	}
}

func TestAFileNeedsNoCollectorAndAFullDiskIsNamed(t *testing.T) {
	const path = "testdata/generate.gpuspan"
	cli(t, "export", "--endpoint=none", "--format=otlp-json", path).Succeeded(t).Prints(t, "resourceSpans")
	for _, format := range []string{"otlp-json", "perfetto", "pprof"} {
		r := cli(t, "export", "--format", format, "-o", "/dev/full", path)
		r.Says(t, "no space left", "make room")
		r.Lacks(t, "--endpoint", "collector")
		if r.State.ExitCode() != 2 {
			t.Errorf("%s ended with %v", format, r.State)
		}
	}
}
