// Package nvtx marks ranges of time in a Go program, for gpuspan, Nsight or any other NVTX tool.
//
//	ctx, r := nvtx.Start(ctx, "request")
//	defer r.End()
//	nvtx.Do(ctx, "infer", func(ctx context.Context) {
//		launchKernels() // they become children of "infer"
//	})
//
// With no tool attached, a range costs a few nanoseconds. The package builds without CUDA.
// With cgo off, or on another system than Linux, it compiles and does nothing.
//
// # Goroutines and threads
//
// NVTX and CUDA know threads, not goroutines, and a tool gives GPU work to a range that is open on
// the thread that launched it. [Do] and [Push] keep the goroutine on its thread, so what is launched
// inside them is theirs for certain.
//
// [Start] and [RangeStart] do not, and any goroutine may end their ranges. What their thread does
// meanwhile may be another goroutine's doing. So gpuspan never gives that to a range of Start, which
// stands for a request. It gives it to a range of RangeStart, flagged gpuspan.parent.inferred, unless
// several requests or ranges with like names are open. Inside Do or Push both are certain.
//
// # Context
//
// Under gpuspan, Start and Do take their parent from the context: a range, or an OpenTelemetry
// span. The context that they return makes the range the parent of spans in turn, and carries it to
// other services. They follow the parent's sampled flag and OTEL_TRACES_SAMPLER.
// Under another tool, or none, they return the context unchanged.
//
// For other tools, a message ends at its first NUL byte. All functions are safe for concurrent use.
package nvtx
