package agent_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gpuspan/gpuspan/agent"
	"github.com/gpuspan/gpuspan/nvtx"
)

func ExampleStart() {
	ctx := context.Background()
	spans := tracetest.NewInMemoryExporter() // without one, spans go to a collector
	a, err := agent.Start(ctx, agent.WithSpanExporter(spans))
	if err != nil {
		log.Fatal(err)
	}

	nvtx.Do(ctx, "infer", func(context.Context) {
		// Kernels launched here become children of the range.
	})

	if err := a.Shutdown(ctx); err != nil {
		log.Print(err)
	}
	fmt.Println(spans.GetSpans()[0].Name)
	// Output: infer
}

func ExampleRun() {
	cmd := exec.Command("python", "train.py")
	if err := agent.Run(context.Background(), cmd, agent.WithService("trainer")); err != nil {
		log.Fatal(err)
	}
}
