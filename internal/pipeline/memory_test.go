package pipeline

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/recording"
)

func TestARotatedRecordingKnowsWhatWasAllocatedBefore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.gpuspan")
	w, err := recording.Create(path, os.Getpid(), recording.Limit{Bytes: 256 << 10, Rotate: true}, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	live := New(Config{Warn: func(string) {}})
	w.Restate = live.Correlator.Restate
	s := eventtest.New()
	s.Sink = func(e event.Event) {
		w.Write(e)
		live.Handle(e)
		s.Now += s.Now % 997 // uneven times do not compress
	}
	s.StartJob(1)
	s.StartProcess()
	s.At(eventtest.NewStack("model.py:3 load"), func() { s.In("load", func() { s.Allocate(event.DeviceMemory, 1, 1<<30) }) })
	for i := range 40_000 {
		s.Allocate(event.PooledMemory, 2, 1000)
		s.Launch("k", time.Millisecond)
		s.Free(event.PooledMemory, 2)
		if i%100 == 0 {
			s.Sync()
			s.Flush()
		}
	}
	s.End(job.Exit{Known: true})
	w.Close()

	run := play(t, []string{path}).Runs[0]
	a := run.Command.Accounts[0]
	if !run.Rotated || a.Incomplete || a.Peak != 1<<30+1000 || a.Bytes != 1<<30 {
		t.Fatalf("rotated: %t; incomplete: %t; the peak is %d, and the end %d", run.Rotated, a.Incomplete, a.Peak, a.Bytes)
	}
	if model.SiteOf(a.AtPeak[0].Stack).String() != "model.py:3" || a.AtPeak[0].Range != "load" {
		t.Errorf("the largest holder is %+v", a.AtPeak[0])
	}
}

func TestOnlyAFailureThatEndsTheProcessIsADeath(t *testing.T) {
	type stream = *eventtest.Stream
	for name, c := range map[string]struct {
		then   func(stream)
		status int
	}{
		"death":             {func(s stream) { s.Allocate(event.PinnedMemory, 9, 1<<30) }, 1},
		"death in a pause":  {func(stream) {}, 1},
		"a retry":           {func(s stream) { s.Allocate(event.DeviceMemory, 9, 1<<20) }, 1},
		"a smaller batch":   {func(s stream) { s.Launch("k", time.Millisecond) }, 1},
		"a later failure":   {func(s stream) { s.Sleep(time.Minute) }, 1},
		"an orderly ending": {func(stream) {}, 0},
	} {
		p, s := New(Config{Warn: func(string) {}}), eventtest.New()
		s.Sink = p.Handle
		s.StartJob(1)
		s.StartProcess()
		s.Allocate(event.DeviceMemory, 1, 500)
		s.Emit(&event.Switch{On: name != "death in a pause"})
		s.Emit(&event.Memory{Change: event.MemoryRefused, Kind: event.DeviceMemory, Bytes: 1 << 20, Free: 100, Total: 1000})
		s.Emit(&event.Failure{Function: "cuMemAlloc", Error: "CUDA_ERROR_OUT_OF_MEMORY", Bytes: 1 << 20})
		c.then(s)
		s.Free(0, 1)
		s.End(job.Exit{Known: true, Code: c.status})
		deaths := p.Correlator.Command().OutOfMemory
		if (len(deaths) == 1) != slices.Contains([]string{"death", "death in a pause"}, name) {
			t.Errorf("%s: %d deaths", name, len(deaths))
		} else if len(deaths) == 1 && (deaths[0].Held != 500 || deaths[0].Balance.Rest != 400) {
			t.Errorf("%s: %+v", name, deaths[0])
		}
	}
}
