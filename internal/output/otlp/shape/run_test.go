package shape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

// A program writes an event stream. No GPU is involved: this tests the rules alone.
type program struct {
	events      []event.Event
	now, gpu    int64
	thread      uint32
	depths      map[uint32]int
	correlation uint32
	due         []*event.Work
	gpuTime     int64
}

func newProgram(seed uint64, variables ...string) *program {
	p := &program{now: 1, thread: 1, depths: map[uint32]int{}}
	p.add(&job.Start{Seed: [2]uint64{seed, 1}, PID: 1, Program: "app"}, &event.ProcessStart{Header: p.header(), PID: 1, Variables: variables})
	return p
}

func (p *program) add(events ...event.Event) { p.events = append(p.events, events...) }

func (p *program) header() event.Header {
	p.now += 100
	return event.Header{Process: 1, Thread: p.thread, Time: p.now}
}

func (p *program) sleep(d time.Duration) { p.now += int64(d) }

func (p *program) in(name string, body func()) {
	p.add(&event.Push{Header: p.header(), Annotation: event.Annotation{Message: name}, Depth: p.depths[p.thread]})
	p.depths[p.thread]++
	body()
	p.depths[p.thread]--
	p.add(&event.Pop{Header: p.header(), Depth: p.depths[p.thread]})
}

func (p *program) call(op event.Op, inside func()) {
	p.correlation++
	p.add(&event.Call{Header: p.header(), Correlation: p.correlation, Op: op})
	inside()
	p.add(&event.Return{Header: p.header(), Correlation: p.correlation})
}

func (p *program) queue(name string, d time.Duration, node uint64) {
	start := max(p.gpu, p.now)
	p.gpu, p.gpuTime = start+int64(d), p.gpuTime+int64(d)
	p.due = append(p.due, &event.Work{
		Start: start, End: p.gpu, Correlation: p.correlation, Op: event.OpKernel, Kernel: event.Kernel{Name: name}, Graph: uint32(node >> 32), Node: node,
	})
}

func (p *program) launch(name string, d time.Duration) {
	p.call(event.OpKernel, func() { p.queue(name, d, 0) })
}

func (p *program) sync() { p.call(event.OpStreamSync, func() { p.now = max(p.now, p.gpu) }) }

// flush delivers all work, and a watermark.
func (p *program) flush() {
	for _, w := range p.due {
		w.Header = p.header()
		p.add(w)
	}
	p.due = nil
	p.add(&event.Watermark{Header: p.header(), GPU: p.now})
}

// shuffled returns the events with CUPTI's records anywhere between the same watermarks.
func (p *program) shuffled(random *rand.Rand) (events []event.Event) {
	from := 2
	for _, e := range p.events {
		switch e.(type) {
		case *event.Work, *event.Compile:
			events = slices.Insert(events, from+random.IntN(len(events)-from+1), e)
		case *event.Watermark:
			events = append(events, e)
			from = len(events)
		default:
			events = append(events, e)
		}
	}
	return events
}

// anyProgram has ranges, kernels, graphs, waits, failures and callers, on two threads. Its
// correlation ids wrap around, and each kernel is named for the range that launches it.
func anyProgram(random *rand.Rand) *program {
	p := newProgram(random.Uint64())
	p.correlation = -uint32(random.IntN(200))
	p.add(&event.Graph{Header: p.header(), Change: event.GraphCreated, ID: 1})
	for i := range uint64(4) {
		p.in(fmt.Sprint("layer ", i), func() { p.add(&event.Graph{Header: p.header(), Change: event.GraphNodeAdded, ID: 1, Node: 1<<32 | i}) })
	}
	duration := func() time.Duration { return time.Duration(1 + random.IntN(1<<(8+random.IntN(14)))) }
	budget, requests := 1200, 0
	var body func(name string, depth int)
	body = func(name string, depth int) {
		for n := random.IntN(2 << random.IntN(6)); n > 0 && budget > 0; n, budget = n-1, budget-1 {
			switch choice := random.IntN(40); {
			case choice < 10 && depth < 5:
				child := []string{"a", "b", "aten::mm", fmt.Sprint("step ", n), fmt.Sprintf("unique%d", budget), "XlaPass:#name=x#"}[random.IntN(6)]
				p.in(child, func() { body(child, depth+1) })
			case choice == 10 && depth == 0:
				requests++
				p.in(fmt.Sprintf("traceparent=00-%032x-%016x-01", requests, 1), func() { p.in("a", func() { body("a", 1) }) })
			case choice == 11:
				p.call(event.OpGraph, func() {
					for i := range uint64(5) {
						p.queue("node", duration(), 1<<32|i)
					}
				})
			case choice == 12:
				p.sync()
			case choice == 13:
				p.add(&event.Mark{Header: p.header(), Annotation: event.Annotation{Message: "m"}})
			case choice == 14 && random.IntN(4) == 0:
				p.add(&event.Failure{Header: p.header(), Function: "cuMemAlloc", Error: "error"})
			case choice == 15:
				p.call(event.OpLoad, func() {
					p.add(&event.Compile{Header: p.header(), Start: p.now, End: p.now + 1, Correlation: p.correlation})
				})
			case choice == 16:
				p.sleep(time.Duration(random.IntN(300)) * time.Millisecond)
				p.flush()
			case choice == 17:
				p.correlation++ // a call that is not watched
				p.queue("unseen", duration(), 0)
			case choice == 18 && depth == 0:
				p.thread = 3 - p.thread
			default:
				p.launch("in "+name, duration())
			}
		}
	}
	for budget > 0 {
		body("nothing", 0)
	}
	p.flush()
	return p
}

// An outcome is what the stages made of a stream.
type outcome struct {
	ledger  ledger.Ledger
	spans   []string // every field of each
	gpuTime int64    // of the spans that stand for GPU work, and of all that was sampled out
}

// run passes each tree that is exported to inspect.
func run(events []event.Event, maxSpans, rate int, inspect func(*correlate.Trace, *shape.Node)) (o outcome) {
	var builder spans.Builder
	var weight uint64
	shaper := shape.New(maxSpans, rate)
	c := correlate.New(correlate.Config{MaxTraceSpans: maxSpans}, sampling.Sampler{}, func(t *correlate.Trace) {
		root := shaper.Shape(t)
		if root == nil {
			o.gpuTime += gpuTime(t.Root)
			return
		}
		inspect(t, root)
		o.gpuTime += shownTime(root)
		for s := range builder.Spans(t, root) {
			weight += s.Weight
			o.spans = append(o.spans, fmt.Sprintf("%s %x %x %x %d %d %q %v", s.Name, s.TraceID[:], s.SpanID[:], s.Parent[:], s.Start, s.End, s.Attributes, s.Links))
		}
	}, func(text string) { panic(text) })
	for _, e := range events {
		c.Handle(e)
	}
	c.Close()
	o.ledger = c.Ledger()
	o.ledger.Exported, o.ledger.Folded, o.ledger.OverRate = weight-shaper.Folded, shaper.Folded, shaper.OverRate
	return o
}

func gpuTime(r *correlate.Range) (sum int64) {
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
