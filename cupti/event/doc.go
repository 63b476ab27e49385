// Package event declares what gpuspan captures: NVTX ranges, calls into the CUDA driver, the work
// that GPUs ran, and what was lost on the way. A Listener of package cupti delivers these events.
//
// The package needs no cgo, so code that only reads events builds without a C compiler.
package event
