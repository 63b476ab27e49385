// Package cupti captures the NVTX ranges and CUDA work of programs as a stream of events.
//
// The capture library is a small C library that runs inside each traced program. [Listener.Environ]
// returns the environment that makes a program load it. The library writes records to shared memory
// and never waits for its reader: a record that does not fit is dropped, and counted in a [Loss].
// [Listener.Run] reads that memory and delivers each process's events in time order.
//
// With [Listener.TraceSelf], the same library, linked through cgo, captures the calling program.
//
// NVTX needs no GPU. CUPTI is opened at run time, so building needs a C compiler but no CUDA.
// The package works on Linux only.
package cupti
