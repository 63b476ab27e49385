//go:build linux && cgo

package nvtx_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/internal/testkit/native"
	"github.com/gpuspan/gpuspan/nvtx"
)

func BenchmarkRangeWithNoTool(b *testing.B) {
	b.ReportAllocs()
	for range b.N {
		nvtx.RangeEnd(nvtx.RangeStart("layer.attention", nvtx.WithColor(nvtx.Green)))
	}
}

// BenchmarkTracedRange interleaves bursts of ranges from Go, the same from C, and pairs of bare
// cgo calls, and reports the median of each. Records are read between bursts, so none is lost.
func BenchmarkTracedRange(b *testing.B) {
	const burst = 2000
	fromC := native.Load(testkit.Compile(b, "testdata/ranges.c", "-O2", "-shared", "-fPIC", "-isystem", testkit.Headers(b, "13.2")), "ranges")
	variants := map[string]func(){
		"go": func() {
			for range burst {
				nvtx.RangeEnd(nvtx.RangeStart("layer.attention"))
			}
		},
		"c": func() { fromC(burst) },
		"2cgo": func() {
			for range burst {
				native.Nothing()
				native.Nothing()
			}
		},
	}
	done, cancel := context.WithCancel(b.Context())
	cancel()
	ns := map[string][]float64{}
	for b.Loop() {
		listener, err := cupti.Listen(cupti.WithoutGPU())
		if err == nil {
			err = listener.TraceSelf()
		}
		if err != nil {
			b.Fatal(err)
		}
		for name, run := range variants {
			began := time.Now()
			run()
			ns[name] = append(ns[name], float64(time.Since(began))/burst)
		}
		ranges := 0
		listener.Run(done, func(e event.Event) {
			if _, ok := e.(*event.RangeEnd); ok {
				ranges++
			}
		})
		if ranges != 2*burst {
			b.Fatalf("%d ranges were recorded, want %d", ranges, 2*burst)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, values := range ns {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], name+"-ns")
	}
}
