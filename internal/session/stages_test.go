package session

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestSteadyWorkAllocatesNothingForEachEvent(t *testing.T) {
	testkit.CleanEnvironment()
	const kernels = 1000 // in a step
	for name, perCall := range map[string]int{"launches": 1, "small graphs": 4, "large graphs": 500} {
		t.Run(name, func(t *testing.T) {
			silent, err := net.Listen("tcp", "127.0.0.1:0") // so that no collector's allocations are counted
			if err != nil {
				t.Fatal(err)
			}
			defer silent.Close()
			everySpan := ExportConfig{Endpoint: "http://" + silent.Addr().String(), Protocol: "grpc", MaxSpansPerSecond: -1, Traces: correlate.Config{MaxTraceSpans: -1}}
			p, err := newStages(t.Context(), everySpan, true, newLogger(io.Discard))
			if err != nil {
				t.Fatal(err)
			}
			h := event.Header{Process: 1, Thread: 1}
			now := func() event.Header { h.Time += 200_000; return h }
			p.Handle(&job.Start{Seed: [2]uint64{1}, PID: 1, Program: "app"})
			p.Handle(&event.ProcessStart{Header: now(), PID: 1})

			push, pop, watermark := &event.Push{Annotation: event.Annotation{Message: "step"}}, new(event.Pop), new(event.Watermark)
			call, ret, work := &event.Call{Op: event.OpKernel}, new(event.Return), &event.Work{Op: event.OpKernel, Kernel: event.Kernel{Name: "k"}}
			if perCall > 1 {
				call.Op, work.Graph = event.OpGraph, 1
			}
			handle := func(e event.Event) {
				*e.Head() = now()
				p.Handle(e)
			}
			step := func() {
				handle(push)
				for range kernels / perCall {
					call.Correlation++
					ret.Correlation, work.Correlation = call.Correlation, call.Correlation
					handle(call)
					handle(ret)
					for range perCall {
						work.Start, work.End = h.Time, h.Time+100
						handle(work)
					}
				}
				handle(pop)
				watermark.GPU = h.Time
				handle(watermark)
			}
			// Traces are held back until the loop is known, and their memory is reused only after that.
			const warmUp = 60
			for range warmUp {
				step()
			}
			// Batches grow, since none comes back from that collector.
			n := testing.AllocsPerRun(20, step)
			if n > kernels/10 {
				t.Errorf("a step of %d kernels takes %v allocations", kernels, n)
			}
			givenUp, cancel := context.WithCancel(t.Context())
			cancel()
			l := p.close(givenUp).Ledger
			if l.Work != (warmUp+21)*kernels || l.Unsent > 0 {
				t.Errorf("got %+v", l)
			}
		})
	}
}
