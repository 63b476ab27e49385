package metrics

import (
	"net/http"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestTheLastExportHasAMillisecondOfItsOwn(t *testing.T) {
	testkit.CleanEnvironment()
	url := testkit.ServeHTTP(t, func(http.ResponseWriter, *http.Request) {})
	s, err := NewSender(t.Context(), false, func(string) {}, func(error) {}, exporter.WithEndpoint(url), exporter.WithProtocol("http"))
	if err != nil {
		t.Fatal(err)
	}
	state := State{Command: &model.Process{Job: new(job.Start)}, Start: 1, Now: int64(time.Hour)}
	s.enqueue(state, nil)
	state.Now += int64(100 * time.Microsecond)
	if err := s.Close(t.Context(), &state); err != nil {
		t.Fatal(err)
	}
	if got := time.Duration(s.collected); got != time.Hour+time.Millisecond {
		t.Errorf("the last export is dated %s", got)
	}
}
