package exporter_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gpuspan/gpuspan/exporter"
)

func Example() {
	ctx := context.Background()
	// For a collector, use exporter.WithEndpoint("http://localhost:4317") instead.
	received := tracetest.NewInMemoryExporter()
	e, err := exporter.New(ctx, exporter.WithSpanExporter(received))
	if err != nil {
		log.Fatal(err)
	}

	now := time.Now().UnixNano()
	span := &exporter.Span{
		Resource: exporter.NewResource(exporter.Attributes{}.String("service.name", "solver")),
		TraceID:  [16]byte{1}, SpanID: [8]byte{1},
		Name: "factorise", Start: now, End: now + 1000,
		Attributes: exporter.Attributes{}.Ints("shape", 64, 64).Bool("sparse", true),
	}
	e.Export(slices.Values([]*exporter.Span{span}))

	if err := e.Shutdown(ctx); err != nil {
		log.Print(err)
	}
	got := received.GetSpans()[0]
	fmt.Println(e.Stats().Sent.Spans, got.Name, got.Attributes[0].Value.AsInt64Slice(), got.Attributes[1].Value.AsBool())
	// Output: 1 factorise [64 64] true
}
