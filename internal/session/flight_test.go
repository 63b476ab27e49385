package session

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// fly gives a live session the events that program makes. It returns the spans that name a file, the files, and the log.
func fly(t *testing.T, stateHome string, program func(s *eventtest.Stream)) (naming testkit.Spans, files []string, log string) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", stateHome)
	c, said := testkit.NewCollector(t), new(strings.Builder)
	config := Config{ExportConfig: ExportConfig{Endpoint: c.GRPC}, Argv: []string{"app"}, CUPTI: "off", PID: os.Getpid(), RingSize: recording.DefaultRingSize}
	s, err := New(t.Context(), config, said)
	if err != nil {
		t.Fatal(err)
	}
	defer s.stopControl()
	defer s.listener.Close()
	stream := eventtest.New()
	stream.Sink = s.handle
	stream.StartJob(1)
	stream.StartProcess()
	program(stream)
	s.stages.close(context.Background())
	s.stages.flight.wait(context.Background())
	files, _ = filepath.Glob(stateHome + "/gpuspan/*")
	for _, file := range files {
		readers, err := recording.Open([]string{file})
		if err != nil {
			t.Fatal(err)
		}
		for _, err = readers[0].Next(); err == nil; {
			_, err = readers[0].Next()
		}
		if readers[0].Close(); err != io.EOF { //nolint:errorlint // it is never wrapped
			t.Error(err)
		}
	}
	return c.Spans().Where(func(s *testkit.Span) bool { return s.Attrs["gpuspan.recording"] != nil }), files, said.String()
}

func train(s *eventtest.Stream, steps int, extra time.Duration) {
	for range steps {
		s.In("step", func() {
			s.Launch("forward", 100*time.Millisecond+extra)
			s.Launch("backward", 100*time.Millisecond)
			s.Sync()
		})
		s.Flush()
	}
}

func TestWhatSavesTheRing(t *testing.T) {
	fail := func(s *eventtest.Stream, err string) {
		s.In("failing", func() { s.Emit(&event.Failure{Function: "cuMemAlloc", Error: "CUDA_ERROR_" + err}) })
	}
	for _, c := range []struct {
		name  string
		then  func(s *eventtest.Stream)
		exit  job.Exit
		spans string
	}{
		{"a healthy run", func(*eventtest.Stream) {}, job.Exit{}, "[]"},
		{"Ctrl-C", func(*eventtest.Stream) {}, job.Exit{Code: 130, Signal: 2}, "[]"},
		{"an exception", func(*eventtest.Stream) {}, job.Exit{Code: 1}, "[app]"},
		{"a fault that the program ignores", func(s *eventtest.Stream) { fail(s, "ILLEGAL_ADDRESS") }, job.Exit{}, "[failing]"},
		{"a fault and its crash", func(s *eventtest.Stream) { fail(s, "ASSERT"); s.Flush() }, job.Exit{Code: 134, Signal: 6}, "[app failing]"},
		{"another error", func(s *eventtest.Stream) { fail(s, "INVALID_VALUE") }, job.Exit{}, "[]"},
		{"a lack of memory that passes", func(s *eventtest.Stream) { fail(s, "OUT_OF_MEMORY"); train(s, 3, 0) }, job.Exit{}, "[]"},
		{"a fatal lack of memory", func(s *eventtest.Stream) { fail(s, "OUT_OF_MEMORY") }, job.Exit{Code: 1}, "[app failing]"},
		{"a step that is a little slow", func(s *eventtest.Stream) { train(s, 1, 500*time.Millisecond); train(s, 20, 0) }, job.Exit{}, "[]"},
		{"many slow steps", func(s *eventtest.Stream) {
			for range 3 {
				train(s, 1, 3*time.Second)
				train(s, 60, 0)
			}
		}, job.Exit{}, "[step]"},
		{"a step that is slow on the host", func(s *eventtest.Stream) {
			s.In("step", func() {
				s.Launch("forward", time.Millisecond)
				s.Sleep(20 * time.Second)
				s.Launch("backward", time.Millisecond)
				s.Sync()
			})
			train(s, 60, 0)
		}, job.Exit{}, "[step]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.exit.Known = true
			spans, files, log := fly(t, t.TempDir(), func(s *eventtest.Stream) {
				train(s, 60, 0)
				c.then(s)
				s.End(c.exit)
			})
			names := []string{}
			for _, s := range spans {
				names = append(names, s.Name)
				if len(files) != 1 || s.Attrs["gpuspan.recording"] != files[0] || !strings.Contains(log, files[0]) {
					t.Errorf("%s names %v, of %v", s.Name, s.Attrs["gpuspan.recording"], files)
				}
			}
			if fmt.Sprint(names) != c.spans || len(files) != min(len(names), 1) {
				t.Errorf("got %v and %v, want %s\n%s", names, files, c.spans, log)
			}
		})
	}
}

func TestARingThatCannotBeSavedSaysWhy(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, log := fly(t, notAFolder, func(s *eventtest.Stream) { s.End(job.Exit{Known: true, Code: 1}) })
	if !strings.Contains(log, "what came before the crash cannot be saved") || !strings.Contains(log, "not a directory") {
		t.Errorf("got %s", log)
	}
}

func TestARankThatIsOftenIdleStillLeavesItsLastSilence(t *testing.T) {
	spans, _, _ := fly(t, t.TempDir(), func(s *eventtest.Stream) {
		s.StartProcess("RANK=1", "WORLD_SIZE=2")
		for range 7 {
			train(s, 10, 0)
			for range 280 {
				s.Sleep(250 * time.Millisecond)
				s.Flush()
			}
		}
		s.End(job.Exit{Known: true, Code: 143, Signal: 15})
	})
	if len(spans.Named("idle")) != 4 || len(spans.OfKind("process")) != 1 {
		t.Errorf("%d spans name a file: %s", len(spans), spans.Forest())
	}
}
