package shape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

const (
	ms             = int64(time.Millisecond)
	autogradThread = 2
)

// asStep runs body, and gives inspect all that it did as the trace of one step. The step ends with a gap of
// 10 ms in which the host is away. A range named "step 1" is the step's range.
func asStep(body func(*eventtest.Stream), inspect func(*model.Trace)) {
	p := newProgram(1)
	p.Thread = autogradThread
	p.Emit(&event.ThreadStart{Name: "pt_autograd_0"})
	p.Thread = 1
	p.In("all", func() { body(p) })
	p.Flush()
	c := correlate.New(correlate.Config{}, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
		if t.Root.Name != "all" {
			return model.Receipt{}
		}
		trace, root := *t, *t.Root
		step := &model.Stretch{Phase: model.Steady, Loop: new(model.Loop), Start: root.End}
		t.Walk(&model.Visitor{Launch: func(_ *model.Range, l *model.Launch) {
			step.Start, step.End = min(step.Start, l.Work[0].Start), max(step.End, l.Work[0].End+10*ms)
		}})
		step.Gaps = []model.Gap{{Start: step.End - 10*ms, End: step.End, Cause: model.IdleHost}}
		step.Idle[model.IdleHost] = 10 * ms
		root.Kind, root.Name, root.Start, root.End = model.StepRoot, "step", step.Start, step.End
		trace.Root, trace.Step = &root, step
		for _, r := range root.Ranges {
			if r.Name == "step 1" {
				trace.StepRange = r
			}
		}
		inspect(&trace)
		return model.Receipt{}
	}, func(text string) { panic(text) })
	for _, e := range p.Events {
		c.Handle(e)
	}
	c.Close()
}

func launchAll(p *eventtest.Stream, thread uint32, times int, names string) {
	p.Thread = thread
	for range times {
		for name := range strings.FieldsSeq(names) {
			p.Launch(name, time.Microsecond)
		}
	}
	p.Thread = 1
}

func train(p *eventtest.Stream) {
	launchAll(p, 1, 1, "embed")
	launchAll(p, 1, 6, "norm mm mm act")
	launchAll(p, 1, 1, "loss")
	launchAll(p, autogradThread, 1, "dloss dmm")
	launchAll(p, 1, 1, "adam")
}

func onStream(p *eventtest.Stream, stream uint32, name string) {
	w := eventtest.Kernel(name)
	w.Stream = stream
	p.LaunchWork(w, time.Microsecond)
}

func TestAStepOpensOnItsOverviewAndGroupsItsWork(t *testing.T) {
	const idle = "GPU idle: host busy outside CUDA"
	const passes = "overview(" + idle + " forward on the GPU backward on the GPU after backward on the GPU) "
	many := func(text string, n int) string { return strings.TrimSpace(strings.Repeat(text+" ", n)) }
	flat := "embed " + many("norm mm mm act", 6) + " loss"
	for name, c := range map[string]struct {
		maxSpans int
		body     func(*eventtest.Stream)
		want     string
	}{
		"a small step needs neither": {0, func(p *eventtest.Stream) { launchAll(p, 1, 2, "a b") }, "step(" + idle + " a b a b)"},
		"passes and blocks": {0, train, "step(" + passes +
			"forward(embed repeated blocks(" + many("block(norm mm mm act)", 6) + ") loss) backward(dloss dmm) after backward(adam))"},
		"groups do not cause folding": {38, train, "step(" + passes + "forward(" + flat + ") backward(dloss dmm) after backward(adam))"},
		"the overview survives folding": {20, train, "step(" + passes +
			"forward(embed norm×6 mm×12 act×6 loss) backward(dloss dmm) after backward(adam))"},
		"the program's range is the root, and keeps its children": {0, func(p *eventtest.Stream) {
			p.In("step 1", func() { train(p) })
			p.Sync()
			p.Mark("logged")
		}, "step N(" + passes + flat + " dloss dmm adam outside the range(stream sync logged))"},
		"the program's ranges stay under the step, with their numbers": {0, func(p *eventtest.Stream) {
			p.In("layer 1", func() { launchAll(p, 1, 20, "a") })
			launchAll(p, 1, 1, "b")
		}, "step(overview(" + idle + " layer 1 on the GPU other work on the GPU) layer 1(" + many("a", 20) + ") b)"},
		"the step's own times are shown if the host ran ahead": {0, func(p *eventtest.Stream) {
			p.In("step 1", func() { p.Sleep(time.Millisecond); launchAll(p, 1, 20, "a") })
		}, "step N(overview(" + idle + " work on the GPU whole step) " + many("a", 20) + ")"},
		"streams": {0, func(p *eventtest.Stream) {
			for range 11 {
				onStream(p, 7, "a")
				onStream(p, 8, "b")
			}
		}, "step(overview(" + idle + " work on the GPU) GPU 0 stream 7(" + many("a", 11) + ") GPU 0 stream 8(" + many("b", 11) + "))"},
		"many passes are summed": {14, func(p *eventtest.Stream) {
			for range 10 {
				launchAll(p, 1, 1, "f f")
				launchAll(p, autogradThread, 1, "b")
			}
		}, "step(overview(" + idle + " forward on the GPU, summed backward on the GPU, summed) forward×10(f×20) backward×10(b×10))"},
	} {
		var got string
		asStep(c.body, func(trace *model.Trace) {
			root, _ := shape.New(c.maxSpans, never).Shape(trace)
			got = show(root)
		})
		if got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOnlyMuchIdleTimeGetsASpan(t *testing.T) {
	asStep(func(p *eventtest.Stream) { p.Launch("k", 90*time.Millisecond) }, func(trace *model.Trace) {
		step := trace.Step
		step.Gaps = []model.Gap{{Start: 1, End: 1 + ms, Cause: model.IdleAlloc}, {Start: 5 * ms, End: 8 * ms, Cause: model.IdleSync}}
		step.Idle = [model.Causes]int64{model.IdleAlloc: ms, model.IdleSync: 3 * ms, model.IdleLaunch: 6 * ms}
		root, _ := shape.New(0, never).Shape(trace)
		short := root.Children[0]
		if show(root) != "step(GPU idle, short gaps: launches too slow GPU idle: host late after a sync k)" || short.End-short.Start != 6*ms {
			t.Errorf("got %s, with %d ns in short gaps", show(root), short.End-short.Start)
		}
	})
}

func TestAnyStepKeepsItsEventsItsLengthAndTheCap(t *testing.T) {
	for seed := range uint64(140) {
		random, maxSpans := rand.New(rand.NewPCG(seed, 0)), []int{1, 3, 6, 12, 60, 300, never}[seed%7]
		work := func(p *eventtest.Stream) {
			for range 1 + random.IntN(6) {
				launchAll(p, 1+random.Uint32N(2), 1+random.IntN(9), "a b c d e f"[2*random.IntN(6):])
				onStream(p, random.Uint32N(3), "s")
				p.In(fmt.Sprint("aten::op", random.IntN(2)), p.Sync)
				p.Mark("m")
			}
		}
		shaped := false
		asStep(func(p *eventtest.Stream) {
			work(p)
			p.In(fmt.Sprint("step ", random.IntN(2)), func() { work(p) })
		}, func(trace *model.Trace) {
			trace.AwaitsWork, shaped = true, true
			root, receipt := shape.New(maxSpans, never).Shape(trace)
			ids := map[model.SpanID]bool{}
			var events uint64
			var end, idle int64
			root.Walk(func(n *shape.Node) {
				if ids[n.ID] || n.Kind >= shape.Group && n.Events > 0 {
					t.Errorf("%s repeats an id, or stands for events", n.Name)
				}
				ids[n.ID], events, end = true, events+n.Events+n.Omitted, max(end, n.End)
				if n.Kind == shape.Idle {
					idle += n.End - n.Start
				}
			})
			if events != trace.Root.Events() || maxSpans != never && len(ids) > maxSpans {
				t.Errorf("%d spans stand for %d of %d events", len(ids), events, trace.Root.Events())
			}
			if (maxSpans == never || maxSpans >= 6) && (end < trace.Step.End || idle != 10*ms) {
				t.Errorf("the trace ends %d ns early, with %d ns idle", trace.Step.End-end, idle)
			}
			trace.Walk(&model.Visitor{Enter: func(r *model.Range) {
				if ids[r.ID] == receipt.Hidden[r] {
					t.Errorf("the receipt is wrong about %s", r.Name)
				}
			}})
		})
		if t.Failed() || !shaped {
			t.Fatalf("seed %d, with at most %d spans", seed, maxSpans)
		}
	}
}

func TestTheLimiterKeepsAStepThatIsSlowOutsideItsRange(t *testing.T) {
	var kept []uint64
	asStep(func(p *eventtest.Stream) { p.In("step 1", func() { p.Launch("k", time.Millisecond) }) }, func(trace *model.Trace) {
		shaper, usual := shape.New(0, 5), trace.Step.End
		for i := range uint64(3000) {
			trace.Epoch, trace.SampleKey, trace.Step.End = int64(i)*11*ms, model.Scramble(i)|1<<31, usual
			if i == 2500 {
				trace.Step.End += 50 * ms
			}
			root, _ := shaper.Shape(trace)
			if root != nil {
				kept = append(kept, i)
			}
		}
	})
	if !slices.Contains(kept, 2500) || len(kept) > 300 {
		t.Errorf("kept %v", kept)
	}
}

func TestAStepInACallersTraceKeepsItsOutermostRangesBeyondTheCap(t *testing.T) {
	asStep(func(p *eventtest.Stream) {
		p.In("load", func() { launchAll(p, 1, 1, "a") })
		p.In("step 1", func() { train(p) })
	}, func(trace *model.Trace) {
		trace.Placed = true
		shaper, total, last := shape.New(100, never), 0, ""
		for range 20 {
			root, _ := shaper.Shape(trace)
			root.Walk(func(*shape.Node) { total++ })
			last = show(root)
		}
		if last != "step N(outside the range(load))" || total > 100+20*3 {
			t.Errorf("the last of %d spans are %s", total, last)
		}
	})
}

func TestRequestsShareAnOperationName(t *testing.T) {
	p := newProgram(1)
	request := func(name string) { p.In(name, func() { p.In("layer 3", func() {}) }) }
	request("request 17")
	request("request 550e8400-e29b-41d4-a716-446655440000")
	p.In(fmt.Sprintf("traceparent=00-%032x-%016x-01", 1, 1), func() { request("request 4bf92f35") })
	p.In("serve", func() { request("request 18") })
	p.Flush()
	named := 0
	o := run(p.Events, 0, never, func(_ *model.Trace, root *shape.Node) { named += strings.Count(show(root), "request N(layer 3)") })
	if named != 4 || !strings.Contains(o.spans[0], "request 17") {
		t.Errorf("got %q", o.spans)
	}
}

func TestARequestsOverviewDividesItsTime(t *testing.T) {
	p := newProgram(1)
	p.In("request 1", func() {
		for range 30 {
			p.Launch("k", 10*time.Microsecond)
			p.Sleep(100 * time.Microsecond)
		}
		p.Sleep(5 * time.Millisecond)
	})
	p.Flush()
	var got []string
	run(p.Events, 0, never, func(_ *model.Trace, root *shape.Node) {
		if root.Name == "request N" {
			for _, row := range root.Children[0].Children {
				got = append(got, fmt.Sprintf("%s: %.1f", row.Name, float64(row.End-row.Start)/1e6))
			}
		}
	})
	if !slices.Equal(got, []string{"its GPU work, summed: 0.3", "gaps under 1 ms, summed: 2.6", "longer gaps, summed: 5.1"}) {
		t.Errorf("got %q", got)
	}
}

func BenchmarkStep(b *testing.B) {
	const layers, kernels = 24, 2 * 24 * 20
	asStep(func(p *eventtest.Stream) {
		launchAll(p, 1, layers, "a b c d a b e f g h a b i j k l a b m n")
		launchAll(p, autogradThread, layers, "n m b a l k j i b a h g f e b a d c b a")
	}, func(trace *model.Trace) {
		for name, rate := range map[string]int{"kept": never, "left out": 1} {
			b.Run(name, func(b *testing.B) {
				shaper := shape.New(0, rate)
				b.ReportAllocs()
				for b.Loop() {
					shaper.Shape(trace)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/kernels, "ns/kernel")
			})
		}
	})
}
