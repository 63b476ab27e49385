package nvtx

import (
	"context"
	"fmt"

	client "github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// Mark records an instant.
func Mark(message string, options ...Option) {
	if client.Listening() {
		defaultDomain.mark(message, nil, options)
	}
}

// RangeStart opens a range, which any goroutine may end with [RangeEnd].
func RangeStart(message string, options ...Option) (id RangeID) {
	if client.Listening() {
		id = defaultDomain.start(message, nil, options)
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
func Push(message string, options ...Option) { defaultDomain.Push(message, options...) }

// Pop closes the goroutine's latest [Push]. With none open, it does nothing.
func Pop() { defaultDomain.Pop() }

// Start opens a range whose parent is the range or span in ctx, and returns a context in which the new
// range is the parent. Any goroutine may end the range. To attribute GPU work to it, launch the work
// inside [Do], with the returned context.
func Start(ctx context.Context, message string, options ...Option) (context.Context, *Range) {
	return defaultDomain.Start(ctx, message, options...)
}

// Do calls f inside a range that takes its parent from ctx, as that of [Start] does. The goroutine stays
// on one thread meanwhile, even if no tool is attached. GPU work that f launches belongs to the range,
// but work that other goroutines launch does not, even if f started them.
// The range ends even if f panics, and so does any range that f has pushed and left open.
func Do(ctx context.Context, message string, f func(context.Context), options ...Option) {
	defaultDomain.Do(ctx, message, f, options...)
}

// Register returns a message that the tool copies only once, however many ranges and marks use it.
func Register(message string) *Message { return defaultDomain.Register(message) }

// NameCategory names a category of the default domain. It may be called before a tool attaches.
func NameCategory(category uint32, name string) { defaultDomain.NameCategory(category, name) }

// NameThread names the calling goroutine's thread. Call [runtime.LockOSThread] first, so that the goroutine stays there.
func NameThread(name string) { nameResource(client.Thread, 0, name) }

// NameDevice names a GPU, by its CUDA ordinal.
func NameDevice(device int, name string) { nameResource(client.Device, uintptr(device), name) }

// NameStream names a CUstream or cudaStream_t.
func NameStream(stream uintptr, name string) { nameResource(client.Stream, stream, name) }

func nameResource(subject client.Subject, id uintptr, name string) {
	if client.Attached() != client.None {
		client.Name(subject, 0, id, name)
	}
}

// Flush passes the records of finished GPU work to gpuspan. Call it before exiting if the program may
// not have waited for its last work. It is not needed for work that the program has waited for, nor in a
// program that shuts down an agent of package agent.
//
// It does not wait for the GPU. Under another tool, or none, it does nothing.
func Flush() { client.Flush() }

// ProfilerStart calls cuProfilerStart, which starts capture in a profiler that was told to wait for it.
// The thread must have a current CUDA context. If the process has not loaded the CUDA driver,
// ProfilerStart does nothing.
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
