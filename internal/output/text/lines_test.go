package text

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/analysis/narrow"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const trainingSource = `batch = decode(file)
    log(metrics)
	hidden = layer(batch)
total += loss.item()  # secret
`

// training returns the report of a made-up run of trainingSource, and the path of that source.
func training(t *testing.T, scope analysis.Scope) (*Report, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "train.py")
	if err := os.WriteFile(path, []byte(trainingSource), 0o600); err != nil {
		t.Fatal(err)
	}
	at := func(line int, function string) *event.Stack {
		return eventtest.NewStack("/lib/torch.py:1 call", fmt.Sprintf("%s:%d %s", path, line, function))
	}
	a := analysis.New()
	var subscriber pipeline.Subscriber = a
	if scope != (analysis.Scope{}) {
		subscriber = narrow.New(scope, a)
	}
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{subscriber}})
	s := eventtest.New()
	s.Sink = p.Handle
	s.Emit(&event.Clock{Unix: time.Now().UnixNano()})
	s.StartJob(1)
	s.StartProcess()
	for range 30 {
		s.In("load", func() { s.At(at(1, "main"), func() { s.Away(20*time.Millisecond, event.Running) }) })
		s.At(at(3, "forward"), func() { s.Launch("embed", time.Millisecond) })
		s.ByChanceAt(at(3, "forward"), func() { s.Launch("gemm", time.Millisecond) })
		for range 3 {
			s.Launch("gemm", time.Millisecond)
		}
		s.Launch("unknown", 500*time.Microsecond)
		s.At(at(4, "main"), s.Sync)
		s.In("log", func() { s.At(at(2, "main"), func() { s.Away(10*time.Millisecond, event.Sleeping) }) })
		s.Flush()
	}
	s.Emit(&event.Failure{Function: "cuMemAlloc", Error: "CUDA_ERROR_INVALID_VALUE", Stack: at(3, "forward")})
	s.End(job.Exit{Known: true})
	p.Close()
	return NewReport(a, &stats.Recordings{Runs: []*stats.Run{&p.Run}, Ledger: p.Correlator.Ledger()}), path
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestOnlyTheTextOfAReportShowsSource(t *testing.T) {
	r, path := training(t, analysis.Scope{})
	var text, json, csv strings.Builder
	if r.WriteText(&text, 15) != nil || WriteJSON(&json, r) != nil || r.WriteCSV(&csv) != nil {
		t.Fatal("the report could not be written")
	}
	wantIn(t, text.String(),
		"train.py:1, batch = decode(file), about 20.0 ms a step, running train.py:2, log(metrics), about 10.0 ms a step, sleeping",
		"Lines of code, per steady step (~ marks an estimate) GPU time GPU idle cause waits line - ~20.0 ms host - train.py:1, batch",
		"- - - 5.50 ms train.py:4, total += loss.item() # secret ~5.00 ms - - - train.py:3, hidden = layer(batch) 500 µs",
		"~5.00 ms - - - forward, in train.py", "host running at train.py:1, load, before embed", "last at train.py:3")
	wantIn(t, json.String(), `"site": "`+path+`:1", "function": "main", "state": "running"`, `"gpu_time_ns": 150000000, "gpu_estimated_ns": 90000000`,
		`"host": 20000650 }, "idle_estimated_ns": 20000650`)
	wantIn(t, csv.String(), "line,"+path+":3,,90000000,,,,,,,,gpu estimated", "step_line,"+path+":3,,,,,,,,,,gpu,,2000000,", "step_function,"+path+" in forward,")
	others := fmt.Sprint(&json, &csv, r.Tables(15), r.Culprits(r.Findings[0]))
	if strings.Contains(others, "secret") || strings.Contains(others, "decode") {
		t.Errorf("source has left the terminal:\n%s", others)
	}
	var sum int64
	for _, row := range r.Lines {
		sum += row.GPUTime
	}
	if sum != r.GPUTime {
		t.Errorf("the lines have %d of %d ns", sum, r.GPUTime)
	}
}

func TestANarrowedReportHasOnlyTheLinesInItsScope(t *testing.T) {
	const ms = int64(time.Millisecond)
	for scope, want := range map[analysis.Scope]map[uint32]int64{
		{Range: "log"}:                 {2: 290 * ms},
		{Range: "load"}:                {1: 580 * ms},
		{From: 26 * ms, To: 34 * ms}:   {2: 8 * ms},
		{From: 355 * ms, To: 710 * ms}: {1: 200 * ms, 2: 100 * ms},
	} {
		r, _ := training(t, scope)
		for _, row := range r.Lines {
			got := row.IdleByCause["host"]
			if row.Of.Known() && max(got-want[row.Of.Line], want[row.Of.Line]-got) > want[row.Of.Line]/20 {
				t.Errorf("in %+v, line %d has %d ns", scope, row.Of.Line, got)
			}
			delete(want, row.Of.Line)
		}
		if len(want) > 0 {
			t.Errorf("in %+v, %v are missing", scope, want)
		}
	}
}

func TestSourceIsShownOnlyIfItIsSafeAndAsTheRunHadIt(t *testing.T) {
	folder, start := t.TempDir(), time.Now()
	t.Chdir(folder)
	for name, content := range map[string]string{
		"a.py": "one\r\n\tx =\t1\x1b[2J\xff\r\n", "script": "#!/bin/python\nrun()", "notes.txt": "one\ntwo\n", "edited.py": "one\ntwo\n", "short.py": "one\n",
		"long.cu": "one\n" + strings.Repeat("é", 1<<20), "huge.py": strings.Repeat("x", maxSourceBytes) + "\ntwo\n", "returns.py": "one\rtwo\nthree\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if os.Chtimes("edited.py", start, start.Add(time.Minute)) != nil || syscall.Mkfifo("pipe.py", 0o600) != nil || os.Mkdir("folder.py", 0o700) != nil {
		t.Fatal("the files could not be made")
	}
	source := newSources(time.Now().UnixNano())
	second := func(path string) string { return source.line(model.Site{Frame: event.Frame{File: path, Line: 2}}) }
	for name, want := range map[string]string{
		"a.py": `x = 1\x1b[2J?`, "script": "run()", "long.cu": strings.Repeat("é", maxSourceWidth-3) + "...",
		"notes.txt": "", "edited.py": "", "short.py": "", "huge.py": "", "pipe.py": "", "folder.py": "", "missing.py": "", "returns.py": "",
	} {
		got := second(filepath.Join(folder, name))
		if got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if second("a.py") != "" {
		t.Error("a relative path was read from the reader's folder")
	}

	longAgo := start.Add(-time.Hour)
	if err := os.Chtimes("a.py", longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	source = newSources(start.Add(-time.Minute).UnixNano())
	if second(filepath.Join(folder, "a.py")) != "" {
		t.Error("a file that was copied in after the run, with an earlier time, was read")
	}
}

func TestAKilledRunNamesItsLines(t *testing.T) {
	a := analysis.New()
	p := pipeline.New(pipeline.Config{Warn: func(string) {}, Subscribers: []pipeline.Subscriber{a}})
	s := eventtest.New()
	s.Sink = p.Handle
	s.StartJob(1)
	s.StartProcess()
	s.At(eventtest.NewStack("/job/a.py:3 f"), func() { s.Launch("spin", time.Hour) })
	s.At(eventtest.NewStack("/lib/threading.py:1 wait", "/job/a.py:4 f"), func() { s.Away(time.Second, event.Sleeping) })
	s.End(job.Exit{Known: true, Code: 137, Signal: 9})
	p.Close()
	r := NewReport(a, &stats.Recordings{Runs: []*stats.Run{&p.Run}, Ledger: p.Correlator.Ledger()})
	wantIn(t, fmt.Sprint(r.Failed(), r.Warnings), " at /job/a.py:3, ", "999 ms later it was sleeping at /job/a.py:4.", "launched outside any range at /job/a.py:3")
}
