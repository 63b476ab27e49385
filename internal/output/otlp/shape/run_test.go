package shape_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

// newProgram starts a job whose ids derive from seed, and a process with the given variables.
func newProgram(seed uint64, variables ...string) *eventtest.Stream {
	p := eventtest.New()
	p.StartJob(seed)
	p.StartProcess(variables...)
	return p
}

// anyProgram has ranges, kernels, graphs, waits, failures and callers, on two threads. Its
// correlation ids wrap around, and each kernel is named for the range that launches it.
func anyProgram(random *rand.Rand) *eventtest.Stream {
	p := newProgram(random.Uint64())
	p.Correlation = -uint32(random.IntN(200))
	p.Emit(&event.Graph{Change: event.GraphCreated, ID: 1})
	for i := range uint64(4) {
		p.In(fmt.Sprint("layer ", i), func() { p.Emit(&event.Graph{Change: event.GraphNodeAdded, ID: 1, Node: 1<<32 | i}) })
	}
	duration := func() time.Duration { return time.Duration(1 + random.IntN(1<<(8+random.IntN(14)))) }
	budget, requests := 1200, 0
	var body func(name string, depth int)
	body = func(name string, depth int) {
		for n := random.IntN(2 << random.IntN(6)); n > 0 && budget > 0; n, budget = n-1, budget-1 {
			choice := random.IntN(40)
			switch {
			case choice < 10 && depth < 5:
				child := []string{"a", "b", "aten::mm", fmt.Sprint("step ", n), fmt.Sprintf("unique%d", budget), "XlaPass:#name=x#"}[random.IntN(6)]
				p.In(child, func() { body(child, depth+1) })
			case choice == 10 && depth == 0:
				requests++
				p.In(fmt.Sprintf("traceparent=00-%032x-%016x-01", requests, 1), func() { p.In("a", func() { body("a", 1) }) })
			case choice == 11:
				p.Call(event.OpGraph, func() {
					for i := range uint32(5) {
						p.Queue(eventtest.Node("node", 1, i), duration())
					}
				})
			case choice == 12:
				p.Sync()
			case choice == 13:
				p.Mark("m")
			case choice == 14 && random.IntN(4) == 0:
				p.Emit(&event.Failure{Function: "cuMemAlloc", Error: "error"})
			case choice == 15:
				p.Call(event.OpLoad, func() {
					p.Add(&event.Compile{Header: p.Header(), Start: p.Now, End: p.Now + 1, Correlation: p.Correlation})
				})
			case choice == 16:
				p.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
				p.Flush()
			case choice == 17:
				p.Correlation++ // a call that is not watched
				p.Queue(eventtest.Kernel("unseen"), duration())
			case choice == 18 && depth == 0:
				p.Thread = 3 - p.Thread
			default:
				p.Launch("in "+name, duration())
			}
		}
	}
	for budget > 0 {
		body("nothing", 0)
	}
	p.Flush()
	return p
}

// An outcome is what the stages made of a stream.
type outcome struct {
	ledger  ledger.Ledger
	spans   []string // every field of each
	gpuTime int64    // of the spans that stand for GPU work, and of all that was sampled out
}

// run passes each tree that is exported to inspect.
func run(events []event.Event, maxSpans, rate int, inspect func(*model.Trace, *shape.Node)) (o outcome) {
	var builder spans.Builder
	var weight uint64
	shaper := shape.New(maxSpans, rate)
	c := correlate.New(correlate.Config{MaxTraceSpans: maxSpans}, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
		root, receipt := shaper.Shape(t)
		if root == nil {
			o.gpuTime += gpuTime(t.Root)
			return receipt
		}
		inspect(t, root)
		o.gpuTime += shownTime(root)
		for s := range builder.Spans(t, root) {
			weight += s.Weight
			o.spans = append(o.spans, fmt.Sprintf("%s %x %x %x %d %d %q %v", s.Name, s.TraceID[:], s.SpanID[:], s.Parent[:], s.Start, s.End, s.Attributes, s.Links))
		}
		return receipt
	}, func(text string) { panic(text) })
	for _, e := range events {
		c.Handle(e)
	}
	c.Close()
	o.ledger = c.Ledger()
	o.ledger.Exported, o.ledger.Folded, o.ledger.OverRate = weight-shaper.Folded, shaper.Folded, shaper.OverRate
	return o
}

func gpuTime(r *model.Range) (sum int64) {
	for _, l := range r.Launches {
		for _, w := range l.Work {
			sum += w.End - w.Start
		}
	}
	for _, child := range r.Ranges {
		sum += gpuTime(child)
	}
	return sum
}

// shownTime adds up what a reader of the spans would, and what was shed from them.
func shownTime(n *shape.Node) (sum int64) {
	switch {
	case n.Kind == shape.Other || n.Omitted > 0:
		return n.GPUTime
	case n.Kind == shape.Work && n.Fold.Count > 0:
		return n.Fold.Sum
	case n.Kind == shape.Work:
		return n.End - n.Start
	}
	for _, child := range n.Children {
		sum += shownTime(child)
	}
	return sum
}
