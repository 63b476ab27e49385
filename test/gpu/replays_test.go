//go:build gpu

package gpu

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

var soak = flag.Duration("soak", 15*time.Second, "how long graphs are replayed while capture is paused and resumed")

func replays(t *testing.T) string { return nvcc(t, "programs/replays.cu") }

// reportOfRun traces a command, and returns its report as JSON.
func reportOfRun(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.gpuspan")
	r := runGpuspan(t, append([]string{"run", "--endpoint=none", "--output", path}, args...)...).Succeeded(t)
	t.Log("\n" + r.Stderr)
	r.Says(t, "Nothing was lost")
	return runGpuspan(t, "report", "--json", path).Succeeded(t).Stdout
}

type kernelRow struct {
	Name    string
	Count   int
	Longest time.Duration `json:"max_ns"`
}

func kernelRows(t *testing.T, report string) map[string]kernelRow {
	t.Helper()
	var parsed struct{ Kernels []kernelRow }
	if err := json.Unmarshal([]byte(report), &parsed); err != nil {
		t.Fatal(err)
	}
	rows := map[string]kernelRow{}
	for _, row := range parsed.Kernels {
		rows[row.Name] = row
	}
	t.Log(rows)
	return rows
}

// wantTrueTimes fails if a node of replays.cu has times that a later replay overwrote, which adds that replay's 80 µs.
func wantTrueTimes(t *testing.T, rows map[string]kernelRow) {
	t.Helper()
	longest := rows["brief"].Longest
	if longest < 4*time.Microsecond || longest > 70*time.Microsecond {
		t.Errorf("a kernel of 5 µs took %v", longest)
	}
}

func TestGraphsKeepExactCountsUnderEveryRelease(t *testing.T) {
	for _, c := range releases(t) {
		t.Run(c.name, func(t *testing.T) {
			rows := kernelRows(t, reportOfRun(t, "--cupti", c.library, replays(t), "steps"))
			for name, want := range map[string]int{"brief": 24000, "longer": 4500, "updated": 1500, "memset": 3001, "memcpy DtoD": 3000} {
				if rows[name].Count != want {
					t.Errorf("%s ran %d times, want %d", name, rows[name].Count, want)
				}
			}
			wantTrueTimes(t, rows)
			reportOfRun(t, "--cupti", c.library, "--whole-graphs", replays(t), "steps")
		})
	}
}

func TestGraphsAndNamesFromBeforeALateAttach(t *testing.T) {
	c := testkit.NewCollector(t)
	job := start(t, "--endpoint", c.GRPC, "--max-spans-per-second=0", "--paused", replays(t), "late")
	job.Expect("ready")
	job.Ctl("resume")
	r := job.Finish().Succeeded(t)
	t.Log("\n" + r.Stderr)
	r.Says(t, "Nothing was lost", "built before tracing began")
	kernels := c.Spans().Named("brief")
	named := kernels.Where(func(s *testkit.Span) bool { return s.Attrs["cuda.stream.name"] == "decoder" })
	if kernels.Count() != 4800 || len(named) != len(kernels) {
		t.Errorf("got %d kernels, and %d with their stream's name; want 4,800", kernels.Count(), named.Count())
	}
}

func TestEightThreadsThatReplayGraphsKeepExactCounts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.gpuspan")
	job := start(t, "--endpoint=none", "--output", path, replays(t), "stress")
	fmt.Fprintln(job.Input)
	job.Line()
	time.Sleep(2 * time.Second)
	r := job.Finish().Succeeded(t)
	t.Log("\n" + r.Stderr)
	r.Says(t, "Nothing was lost")
	rows := kernelRows(t, runGpuspan(t, "report", "--json", path).Succeeded(t).Stdout)
	got := fmt.Sprintln(rows["brief"].Count + rows["longer"].Count + rows["updated"].Count)
	if got != r.Stdout {
		t.Errorf("the report has %s kernels, and the program ran %s", got, r.Stdout)
	}
	wantTrueTimes(t, rows)
}

// If CUPTI times the nodes of a graph that was built to be timed whole, each later kernel leaks 40 bytes on the GPU.
func TestKernelsAmongReplaysLeaveTheGPUsMemoryFlat(t *testing.T) {
	for _, flag := range []string{"--", "--whole-graphs"} {
		r := runGpuspan(t, "run", "--endpoint=none", "--output", filepath.Join(t.TempDir(), "run.gpuspan"), flag, replays(t), "among-kernels").Succeeded(t)
		r.Says(t, "Nothing was lost")
		var pid, before, after int
		if _, err := fmt.Sscan(r.Stdout, &pid, &before, &pid, &after); err != nil || after > before+8 {
			t.Errorf("with %s, the GPU's memory went from %d to %d MiB: %v", flag, before, after, err)
		}
	}
}

func TestPausesAmongReplaysLeaveMemoryFlat(t *testing.T) {
	for name, flag := range map[string]string{"nodes": "--", "whole": "--whole-graphs"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			soakGraphs(t, *soak, flag)
		})
	}
}

func soakGraphs(t *testing.T, length time.Duration, flag string) {
	const readings = 20
	job := start(t, "--endpoint=none", "--max-output-size=50MiB", "--output", filepath.Join(t.TempDir(), "run.gpuspan"), flag, replays(t), "stress")
	sizes, pauses := map[string][]int{}, 0
	for range readings {
		var pid, used int
		fmt.Fprintln(job.Input)
		if _, err := fmt.Sscan(job.Line(), &pid, &used); err != nil {
			t.Fatal(err, job.Finish().Stderr)
		}
		for name, size := range map[string]int{"GPU": used, "program": testkit.ResidentMiB(pid), "agent": testkit.ResidentMiB(job.Child("gpuspan-agent"))} {
			sizes[name] = append(sizes[name], size)
		}
		end := time.Now().Add(length / readings)
		for ; time.Now().Before(end); pauses++ {
			job.Ctl("pause")
			time.Sleep(time.Duration(pauses%4) * 20 * time.Millisecond) // with and without time to drain
			job.Ctl("resume")
			time.Sleep(250 * time.Millisecond)
		}
	}
	r := job.Finish().Succeeded(t) // The program checks its own results.
	t.Logf("%d pauses, %s kernels\n%s", pauses, r.Stdout, r.Stderr)
	r.Says(t, "Nothing was lost")
	r.Lacks(t, "SUSPECT", "do not add up")
	for name, series := range sizes {
		t.Logf("%s, MiB: %v", name, series)
		// The agent's bounded tables take a while to fill.
		if (name != "agent" || length >= time.Minute) && slices.Max(series[readings/2:]) > slices.Max(series[:readings/2])+16 {
			t.Errorf("the %s's memory grew", name)
		}
	}
}
