package nvtx_test

import (
	"context"
	"fmt"

	"github.com/gpuspan/gpuspan/nvtx"
)

func Example() {
	nvtx.Mark("loaded")

	id := nvtx.RangeStart("upload", nvtx.WithColor(nvtx.RGB(0x76, 0xB9, 0)), nvtx.WithPayload(4096))
	nvtx.RangeEnd(id) // on any goroutine

	ctx, r := nvtx.Start(context.Background(), "request")
	defer r.End()
	nvtx.Do(ctx, "infer", func(context.Context) {
		fmt.Println("kernels launched here belong to infer")
	})
	// Output: kernels launched here belong to infer
}

func ExampleDomain() {
	const disk = 1
	io := nvtx.NewDomain("io")
	io.NameCategory(disk, "disk")
	read := io.Register("read")

	read.Push(nvtx.WithCategory(disk))
	defer io.Pop()
}
