package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/agent"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/nvtx"
)

func TestOnlyAnAgentThatIsAskedSavesItsRing(t *testing.T) {
	for _, recorder := range []agent.Option{nil, agent.WithFlightRecorder(0)} {
		state, c := t.TempDir(), testkit.NewCollector(t)
		t.Setenv("XDG_STATE_HOME", state)
		a, err := agent.Start(t.Context(), agent.WithEndpoint(c.GRPC), agent.WithHangAfter(50*time.Millisecond), agent.WithLog(nil), recorder)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 4 {
			_, r := nvtx.Start(t.Context(), "request")
			if i == 3 {
				testkit.Eventually(t, "the hang", func() bool { return len(c.Spans().OfKind("hang")) > 0 })
			}
			r.End()
		}
		if err := a.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
		file, _ := c.Spans().One(t, "hang").Attrs["gpuspan.recording"].(string)
		entries, _ := os.ReadDir(state)
		if _, err := os.Stat(file); (err == nil) != (recorder != nil) || recorder == nil && len(entries) > 0 {
			t.Errorf("the span names %q, and the state folder has %v", file, entries)
		}
	}
}

func TestASpoolKeepsWhatTheCollectorDoesNotTake(t *testing.T) {
	state, c := t.TempDir(), testkit.NewCollector(t)
	t.Setenv("XDG_STATE_HOME", state)
	c.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		return nil, status.Error(codes.Unavailable, "down")
	})
	var log strings.Builder
	a, err := agent.Start(t.Context(), agent.WithEndpoint(c.GRPC), agent.WithSpool(0), agent.WithLog(&log))
	if err != nil {
		t.Fatal(err)
	}
	nvtx.Mark("kept")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	err = a.Shutdown(ctx)
	if files, _ := filepath.Glob(state + "/gpuspan/*/*"); err != nil || len(files) == 0 || !strings.Contains(log.String(), "gpuspan export") {
		t.Errorf("the spool has %v: %v\n%s", files, err, &log)
	}
}
