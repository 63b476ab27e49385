// Package cupti captures the NVTX ranges and CUDA work of programs as a stream of events.
//
// A [Listener] gives the environment in which programs load the capture core, a small C library.
// The core writes to shared memory and never waits for its reader: what does not fit is counted
// in a [Loss]. [Listener.Run] reads that memory and delivers each process's events in time order.
//
// With [Listener.TraceSelf], the same core, linked through cgo, captures the calling program.
//
// NVTX needs no GPU. CUPTI is opened at run time, so building needs a C compiler but no CUDA.
// The package works on Linux only.
package cupti
