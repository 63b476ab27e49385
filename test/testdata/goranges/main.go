// Command goranges uses every part of package nvtx.
package main

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspan/gpuspan/nvtx"
)

func main() {
	runtime.LockOSThread()
	nvtx.NameThread("main thread")
	nvtx.NameDevice(2, "third")
	nvtx.NameStream(0x5000, "copies")
	nvtx.NameCategory(1, "one")
	io := nvtx.NewDomain("io")
	io.NameCategory(2, "disk")

	nvtx.Push("outer", nvtx.WithCategory(1))
	nvtx.Mark("loaded é", nvtx.WithPayload(-3))
	id := nvtx.RangeStart("upload", nvtx.WithColor(nvtx.RGB(0x76, 0xB9, 0)), nvtx.WithPayload(uint8(200)))
	nvtx.RangeEnd(id)
	nvtx.RangeEnd(id)
	nvtx.RangeEnd(nvtx.RangeID{})
	io.Register("read").Push(nvtx.WithCategory(2), nvtx.WithPayload(2.5), nvtx.WithColor(nvtx.Black))
	io.Mark(strings.Repeat("long", 100))
	io.Pop()
	nvtx.Pop()
	nvtx.Pop()

	ctx, r := io.Start(context.Background(), "request", nvtx.WithPayload(7))
	nvtx.Do(ctx, "infer", func(context.Context) {
		nvtx.Pop() // must not close infer
		nvtx.Push("left open")
	})
	r.End()
	r.End()
	fmt.Println("ids:", trace.SpanContextFromContext(ctx).IsValid(), "sampled:", trace.SpanContextFromContext(ctx).IsSampled())
}
