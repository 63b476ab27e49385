package deploy

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// sendAllocations exports a scripted run that holds memory until a date, since the job's recording has no allocations.
func sendAllocations(t *testing.T, g gateway, date int64) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "memory.gpuspan")
	w, err := recording.Create(path, 1, recording.Limit{}, func(text string) { t.Error(text) })
	if err != nil {
		t.Fatal(err)
	}
	s := eventtest.New()
	s.Sink = w.Write
	s.Emit(&job.Start{Seed: [2]uint64{7}, Program: "train"}, &event.Clock{Unix: date - int64(25*time.Second)})
	s.StartProcess()
	s.Allocate(event.DeviceMemory, 1, 1<<30)
	for range 24 {
		s.Sleep(time.Second)
		s.Flush()
	}
	s.End(job.Exit{Known: true})
	w.Close()
	run(t, []string{"OTEL_RESOURCE_ATTRIBUTES=host.name=node0"}, gpuspan, "export", "--endpoint", g.grpc, "--service=train", "--job-id=run-42", path).Succeeded(t)
}
