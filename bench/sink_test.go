package main

import (
	"testing"

	"github.com/gpuspan/gpuspan/exporter"
)

func TestSinkCountsEverySpan(t *testing.T) {
	s := must(startSink())
	e := must(exporter.New(t.Context(), exporter.WithEndpoint(s.endpoint), exporter.WithProtocol("grpc")))
	resources := []*exporter.Resource{exporter.NewResource(exporter.Attributes{}.Int("a", 1)), exporter.NewResource(nil)}
	e.Export(func(yield func(*exporter.Span) bool) {
		for i := 0; i < 50_000 && yield(&exporter.Span{Resource: resources[i%2], Name: "step"}); {
			i++
		}
	})
	if err := e.Shutdown(t.Context()); err != nil || s.spans.Load() != 50_000 || e.Stats().Sent.Spans != 50_000 {
		t.Errorf("it counted %d of %+v: %v", s.spans.Load(), e.Stats(), err)
	}
}
