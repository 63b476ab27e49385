package test

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestWithoutACollectorARecordingIsKeptForReport(t *testing.T) {
	l, err := net.Listen("tcp", "localhost:4317")
	if err != nil {
		testkit.Missing(t, "a free port 4317", "stop the collector there")
	}
	l.Close()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	cli(t, "run", "--endpoint=none", program(t, "steps.c"), "1", "0").Succeeded(t).Lacks(t, "Kept a recording")
	cli(t, "report").Says(t, "name a recording")

	r := cli(t, "run", program(t, "steps.c"), "3", "0").Succeeded(t)
	files, _ := filepath.Glob(os.Getenv("XDG_STATE_HOME") + "/gpuspan/*")
	if len(files) != 1 || reportOn(t).Events.Ranges != 4 {
		t.Fatalf("the folder has %v", files)
	}
	r.Says(t, "No traces were sent", "gpuspan report "+files[0])
	cli(t, "run", "true").Succeeded(t).Lacks(t, "Kept a recording", "--output")
	cli(t, "report").Succeeded(t).Prints(t, "^true ran for")

	t.Setenv("XDG_STATE_HOME", files[0])
	cli(t, "run", program(t, "steps.c"), "3", "0").Succeeded(t).Says(t, "no recording can be kept either", "4 ranges")
}

func TestSizeLimitKeepsTheEndAndSaysSo(t *testing.T) {
	for _, flag := range []string{"--rotate=false", "--rotate"} {
		path := filepath.Join(t.TempDir(), "run")
		cli(t, "run", "--endpoint=none", "-o", path, "--max-output-size=0.1 MB", flag, program(t, "steps.c"), "1000", "50").Succeeded(t).
			Says(t, "51,001 ranges", "within 97.7 KiB", "NOT WHOLE", "beginning was deleted")
		r := replay(t, "--max-trace-spans=0", path)
		r.Says(t, "was rotated")
		diff := cli(t, "diff", "--fail-above=10", path, path)
		diff.Succeeded(t).Says(t, "was rotated")
		main, ops := r.Spans.One(t, "main"), r.Spans.Named("aten::mm")
		first, last := ops[0].Int("pytorch.op_id"), ops[len(ops)-1].Int("pytorch.op_id")
		if last-first+1 != len(ops) || first == 1 || last != 50_000 || len(ops) < 1000 {
			t.Errorf("%s kept %d ranges, from %d to %d", flag, len(ops), first, last)
		}
		for _, op := range ops {
			if op.Parent.Name != "step" || op.Parent.Parent != main {
				t.Fatalf("%s put a range under %s", flag, op.Parent.Name)
			}
		}
	}
}

func TestAKernelThatHungInADeletedPartIsStillSuspected(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run")
	testkit.Trace(t, gpuspan, []string{"FAULT=stuck"}, "-o", path, "--max-output-size=16KiB", script(t), "cuda", "launch=0", "ranges=50000", "raise=9").
		Says(t, "beginning was deleted")
	run := reportOn(t, path).Runs[0]
	if len(run.Suspects) != 1 {
		t.Errorf("got %+v", run)
	}
}

func TestEveryCommandGivesWhatIsWholeOfADamagedRecording(t *testing.T) {
	const whole = "testdata/operators.gpuspan"
	data, err := os.ReadFile(whole)
	if err != nil {
		t.Fatal(err)
	}
	holed, path, all := bytes.Clone(data), filepath.Join(t.TempDir(), "damaged"), reportOn(t, whole).Events.GPUOps
	holed[len(data)/2] ^= 1
	for name, damaged := range map[string][]byte{"part of a header": data[:5], "a header": data[:16], "a cut": data[:len(data)-1], "a hole": holed} {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, args := range []string{"report", "report --csv", "report --html -o-", "export --format=perfetto", "export --format=pprof", "export --format=otlp-json", "diff " + whole} {
			cli(t, append(strings.Fields(args), path)...).Succeeded(t).Says(t, "cut short or damaged")
		}
		r, spans := reportOn(t, path), replay(t, path).Spans
		some := len(damaged) > 16
		if (len(spans) > 0) != some || (r.Events.GPUOps > 0) != some || r.Events.GPUOps > all || len(r.Warnings) == 0 {
			t.Errorf("%s gave %d spans and %+v", name, len(spans), r.Events)
		}
		if name == "a hole" && (r.Runs[0].ExitCode == nil || r.Events.Ranges == reportOn(t, whole).Events.Ranges) {
			t.Errorf("the hole cost nothing, or all that follows it: %+v", r.Runs)
		}
	}
	for _, command := range []string{"report", "export"} {
		r := cli(t, command, "testdata/nvtx.c")
		r.Says(t, "not a gpuspan recording")
		if r.State.ExitCode() != 2 {
			t.Errorf("it ended with %v", r.State)
		}
	}
}

// A released format must open for good, so these files are never made anew.
func TestEveryFormatVersionOpens(t *testing.T) {
	r := reportOn(t, "testdata/formats/1.gpuspan")
	if r.Events.GPUOps != 14 || r.Events.Ranges != 13 || len(r.Failures) != 2 || len(r.Warnings) > 0 {
		t.Errorf("version 1 gives %+v", r)
	}
	r = reportOn(t, "testdata/formats/2.gpuspan")
	if r.Events.GPUOps != 16 || r.Events.Ranges != 16 || len(r.Failures) != 2 || len(r.Warnings) > 0 {
		t.Errorf("version 2 gives %+v", r)
	}
}

func TestSlowInputShowsProgressOnATerminal(t *testing.T) {
	terminal, screen := openTerminal(t)
	data, _ := os.ReadFile("testdata/operators.gpuspan")
	cmd := testkit.Command(t, gpuspan, "report", "-")
	cmd.Env = append(cmd.Env, "TERM=xterm")
	stdin, _ := cmd.StdinPipe()
	cmd.Stderr = screen
	if cmd.Start() != nil {
		t.Fatal("it did not start")
	}
	screen.Close()
	_, _ = stdin.Write(data[:len(data)-1]) // more than a pipe holds, so it has begun to read
	time.Sleep(time.Second)
	_, _ = stdin.Write(data[len(data)-1:])
	stdin.Close()
	shown, _ := io.ReadAll(terminal)
	if err := cmd.Wait(); err != nil || !bytes.Contains(shown, []byte("\rgpuspan: read ")) || !bytes.HasSuffix(shown, []byte("\r\x1b[K")) {
		t.Errorf("it showed %q, and ended with %v", shown, err)
	}
}
