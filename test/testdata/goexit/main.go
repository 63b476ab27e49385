// Command goexit has the stand-in for libcupti launch a kernel, and exits at once, as Go does:
// without C's exit handlers. Its first argument is the stand-in's path. The second says who is to
// flush, "nvtx" or "agent"; or "wait", to wait for the kernel instead; or "alone", to start an agent
// without gpuspan run and launch nothing.
package main

import (
	"context"
	"os"

	"github.com/gpuspan/gpuspan/agent"
	"github.com/gpuspan/gpuspan/internal/testkit/native"
	"github.com/gpuspan/gpuspan/nvtx"
)

func main() {
	ctx, library, mode := context.Background(), os.Args[1], os.Args[2]
	switch mode {
	case "agent", "alone":
		a, _ := agent.Start(ctx, agent.WithCUPTI(library))
		defer a.Shutdown(ctx)
	case "nvtx":
		defer nvtx.Flush()
	}
	if mode == "alone" {
		nvtx.Do(ctx, "step", func(context.Context) {})
		return
	}
	native.Load(os.Getenv("CUDA_INJECTION64_PATH"), "InitializeInjection")(0)
	nvtx.Do(ctx, "step", func(context.Context) {
		native.Load(library, "launch")(0)
		if mode == "wait" {
			native.Load(library, "synchronize")(0)
		}
	})
}
