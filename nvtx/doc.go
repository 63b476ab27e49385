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
// NVTX and CUDA know threads, not goroutines, and a tool attributes GPU work to a range that is open on
// the thread that launched it. [Do] and [Push] lock the goroutine to its thread, so work that is launched
// inside them certainly belongs to their range.
//
// [Start] and [RangeStart] do not lock the goroutine, and any goroutine may end their ranges. While such a
// range is open, other goroutines may launch work on its thread. gpuspan therefore never attributes a
// thread's work to a range of Start, which stands for a request. It does attribute it to a range of
// RangeStart, with the flag gpuspan.parent.inferred, unless several requests or ranges with similar names
// are open. If Start or RangeStart is called inside Do or Push, the attribution is certain.
//
// # Context
//
// Under gpuspan, Start and Do take their parent from the context, which may hold a range or an
// OpenTelemetry span. In the context that they return, the new range is the parent of later spans, also
// in other services. They follow the parent's sampled flag and OTEL_TRACES_SAMPLER.
// Under another tool, or none, they return the context unchanged.
//
// For other tools, a message ends at its first NUL byte. All functions are safe for concurrent use.
package nvtx
