package test

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// eachEvent calls handle with each event of a recording.
func eachEvent(t *testing.T, path string, handle func(event.Event)) {
	t.Helper()
	readers, err := recording.Open([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	for {
		ev, err := readers[0].Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		handle(ev)
	}
}

// samplesByMark returns the samples of a recording, by the latest mark before each.
func samplesByMark(t *testing.T, path string) map[string][]event.Sample {
	t.Helper()
	samples, mark := map[string][]event.Sample{}, ""
	eachEvent(t, path, func(ev event.Event) {
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Mark:
			mark = e.Message
		case *event.Sample:
			samples[mark] = append(samples[mark], *e)
		}
	})
	return samples
}

func mostlyIn(samples []event.Sample, state event.ThreadState) bool {
	n := 0
	for _, s := range samples {
		if s.State == state {
			n++
		}
	}
	return 2*n > len(samples)
}

func TestLaunchingThreadIsSampledWhileItIsAway(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "run")
	r := runScript(t, "", "files cuda mark=before sleep=150 launch mark=asleep sleep=400 launch mark=busy spin=200 mark=end files", "-o", path).Succeeded(t)
	samples := samplesByMark(t, path)
	if len(samples["before"]) > 0 {
		t.Errorf("a thread that had launched nothing was sampled: %v", samples["before"])
	}
	if !mostlyIn(samples["asleep"], event.Sleeping) || !mostlyIn(samples["busy"], event.Running) {
		t.Errorf("the states are wrong: %v", samples)
	}
	if len(samples["asleep"]) > 100 {
		t.Errorf("the sampler did not slow down: %d samples in 400 ms", len(samples["asleep"]))
	}
	files := strings.Fields(r.Stdout)
	if files[0] != files[1] {
		t.Errorf("the program had %s descriptors open, and then %s", files[0], files[1])
	}
}

func TestNothingIsSampledWithoutStacksOrDuringAPause(t *testing.T) {
	t.Parallel()
	for flag, orders := range map[string]string{
		"--stacks=off":        "cuda mark=away launch sleep=300",
		"--cuda-profiler-api": "cuda profile=1 launch mark=away profile=0 sleep=300",
	} {
		path := filepath.Join(t.TempDir(), "run")
		runScript(t, "", orders, "-o", path, flag).Succeeded(t)
		samples := samplesByMark(t, path)["away"]
		if len(samples) > 2 { // some may come while the pause begins
			t.Errorf("%s: there are %d samples", flag, len(samples))
		}
	}
}

func TestThreadsThatHaveExitedMakeRoomForOthers(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "run")
	runScript(t, "", "cuda"+strings.Repeat(" workers=100 sleep=30 join sleep=30", 4)+" sleep=500 launch mark=last sleep=400", "-o", path).Succeeded(t)
	if len(samplesByMark(t, path)["last"]) == 0 {
		t.Error("a thread that came after 400 others was not sampled")
	}
}
