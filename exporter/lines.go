package exporter

import (
	"context"
	"io"
	"sync"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/otlp"
)

// A linesClient writes each request as a line of JSON.
type linesClient struct {
	mu  sync.Mutex
	out io.Writer
}

func (*linesClient) String() string { return "a file of JSON lines" }
func (*linesClient) Close()         {}

func (c *linesClient) ExportSpans(_ context.Context, spans []*tracepb.ResourceSpans) error {
	line, err := otlp.MarshalJSON(spans)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, err = c.out.Write(append(display.JSON(line), '\n'))
	}
	return err
}
