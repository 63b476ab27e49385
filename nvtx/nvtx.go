package nvtx

import (
	"context"
	"fmt"

	client "github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// Mark notes an instant.
func Mark(message string, options ...Option) {
	if client.Listening() {
		standard.mark(message, nil, options)
	}
}

// RangeStart opens a range, which any goroutine may end with [RangeEnd].
func RangeStart(message string, options ...Option) (id RangeID) {
	if client.Listening() {
		id = standard.start(message, nil, options)
	}
	return id
}

// RangeEnd ends a range of any domain. Ending one twice, or the zero RangeID, does nothing.
func RangeEnd(id RangeID) {
	if id.number != 0 {
		id.end()
	}
}

// Push opens a range that the same goroutine must close with [Pop]. While a tool is attached,
// the goroutine stays on its thread until then.
func Push(message string, options ...Option) { standard.Push(message, options...) }

// Pop closes the goroutine's latest [Push]. With none open, it does nothing.
func Pop() { standard.Pop() }

// Start opens a range whose parent is the range or span in ctx, and returns a context in which it
// is the parent. Any goroutine may end it. To give it GPU work, launch that inside [Do].
func Start(ctx context.Context, message string, options ...Option) (context.Context, *Range) {
	return standard.Start(ctx, message, options...)
}

// Do calls f inside a range like that of [Start], and keeps it on one thread, tool or no tool.
// GPU work that f launches belongs to the range; that of goroutines which it starts does not.
// The range ends even if f panics, and so do any that f has pushed and left open.
func Do(ctx context.Context, message string, f func(context.Context), options ...Option) {
	standard.Do(ctx, message, f, options...)
}

// Register returns a message that the tool copies only once.
func Register(message string) *Message { return standard.Register(message) }

// NameCategory names a category of the default domain. It may be called before a tool attaches.
func NameCategory(category uint32, name string) { standard.NameCategory(category, name) }

// NameThread names the calling goroutine's thread, which it should have locked.
func NameThread(name string) { tell(client.Thread, 0, name) }

// NameDevice names a GPU, by its CUDA ordinal.
func NameDevice(device int, name string) { tell(client.Device, uintptr(device), name) }

// NameStream names a CUstream or cudaStream_t.
func NameStream(stream uintptr, name string) { tell(client.Stream, stream, name) }

func tell(subject client.Subject, id uintptr, name string) {
	if client.Attached() != client.None {
		client.Name(subject, 0, id, name)
	}
}

// Flush hands gpuspan the records of the GPU work that has finished. Work that the program has waited
// for keeps its times without it. Call it before exiting if the program may not have waited for its
// last work. A program that shuts down an agent of package agent need not.
//
// It does not wait for the GPU. Under another tool, or none, it does nothing.
func Flush() { client.Flush() }

// ProfilerStart calls cuProfilerStart, at which a profiler that was told to wait begins to
// capture. The thread must have a current CUDA context. In a process that has not loaded the CUDA
// driver it does nothing.
func ProfilerStart() error { return callDriver("cuProfilerStart") }

// ProfilerStop calls cuProfilerStop, on the same terms as [ProfilerStart].
func ProfilerStop() error { return callDriver("cuProfilerStop") }

func callDriver(function string) error {
	result := client.CallDriver(function)
	if result != 0 {
		return fmt.Errorf("nvtx: %s failed with CUDA error %d; call it on a thread that has a current context", function, result)
	}
	return nil
}
