package agent_test

import (
	"context"
	"errors"
	"os/exec"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gpuspan/gpuspan/agent"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/nvtx"
)

func TestAContextThatHasEndedStillLetsTheLastSpansOut(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := testkit.NewCollector(t)
	a, err := agent.Start(ctx, agent.WithEndpoint(c.GRPC))
	if err != nil {
		t.Fatal(err)
	}
	nvtx.Do(ctx, "last", func(context.Context) {})
	cancel()
	if err := errors.Join(a.Shutdown(ctx), agent.Run(ctx, exec.Command("true"), agent.WithEndpoint(c.GRPC))); err != nil {
		t.Error(err)
	}
	c.Spans().One(t, "last")
	c.Spans().One(t, "true")
}

func TestNilOptionsAndWritersAreHarmless(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "a value to warn of")
	traced(t, func() { nvtx.Mark("kept") }, nil, agent.WithLog(nil), agent.WithSummary(nil), agent.WithSpanExporter(nil)).WantForest(t, "kept")
	if err := agent.Run(t.Context(), nil, agent.WithEndpoint("none")); err == nil {
		t.Error("a nil command ran")
	}
}

// A stuckExporter ignores its context.
type stuckExporter struct {
	tracetest.NoopExporter
	release chan struct{}
}

func (e *stuckExporter) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error {
	<-e.release
	return nil
}

func TestShutdownDoesNotWaitForAStuckExporter(t *testing.T) {
	stuck := &stuckExporter{release: make(chan struct{})}
	defer close(stuck.release)
	a, err := agent.Start(t.Context(), agent.WithSpanExporter(stuck), agent.WithLog(nil))
	if err != nil {
		t.Fatal(err)
	}
	nvtx.Mark("lost")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := a.Shutdown(ctx); !errors.Is(err, agent.ErrLost) {
		t.Errorf("got %v", err)
	}
}
