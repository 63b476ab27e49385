// Command vectoradd adds two vectors on the GPU, with an NVTX range around each phase.
package main

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"

	"github.com/gpuspan/gpuspan/examples/internal/cuda"
	"github.com/gpuspan/gpuspan/nvtx"
)

const length = 1 << 22

func main() {
	runtime.LockOSThread() // CUDA's context belongs to a thread
	device, err := cuda.Open()
	if err != nil {
		fmt.Printf("No GPU (%v). Adding on the CPU, so the trace will have ranges alone.\n", err)
	}
	sum, err := add(device, slices.Repeat([]float32{1}, length), slices.Repeat([]float32{2}, length))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("1 + 2 = %v, %d times\n", sum[length-1], length)
}

func add(device cuda.Device, x, y []float32) ([]float32, error) {
	// Push tells the tool that this goroutine keeps its thread, so the launches are surely its own.
	nvtx.Push("vector add", nvtx.WithPayload(len(x)))
	defer nvtx.Pop()

	id := nvtx.RangeStart("upload", nvtx.WithColor(nvtx.RGB(0x76, 0xB9, 0)))
	a, errA := device.Upload(x)
	b, errB := device.Upload(y)
	nvtx.RangeEnd(id)
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	defer device.Free(b)

	id = nvtx.RangeStart("compute", nvtx.WithColor(nvtx.Orange))
	err := device.Add(a, b)
	nvtx.RangeEnd(id)
	if err != nil {
		return nil, err
	}

	defer nvtx.RangeEnd(nvtx.RangeStart("download", nvtx.WithColor(nvtx.Blue)))
	return device.Download(a)
}
