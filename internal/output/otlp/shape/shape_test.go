package shape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

const never = -1

func ignore(*model.Trace, *shape.Node) {}

// forAnyProgram tries programs under limits from the tightest to none.
func forAnyProgram(t *testing.T, property func(random *rand.Rand, p *eventtest.Stream, maxSpans, rate int)) {
	for seed := range uint64(42) {
		random := rand.New(rand.NewPCG(seed, 0))
		maxSpans, rate := []int{1, 2, 3, 10, 40, 200, never}[seed%7], []int{1, 5, never}[seed%3]
		property(random, anyProgram(random), maxSpans, rate)
		if t.Failed() {
			t.Fatalf("seed %d, with at most %d spans, and %d a second", seed, maxSpans, rate)
		}
	}
}

func TestAnyOrderBetweenWatermarksGivesTheSameSpans(t *testing.T) {
	forAnyProgram(t, func(random *rand.Rand, p *eventtest.Stream, maxSpans, rate int) {
		want, got := run(p.Events, maxSpans, rate, ignore), run(eventtest.Shuffled(p.Events, random), maxSpans, rate, ignore)
		if !slices.Equal(want.spans, got.spans) || want.ledger != got.ledger {
			t.Errorf("%.3000s", cmp.Diff(want.spans, got.spans))
		}
	})
}

func TestCountsAndGPUTimeAddUp(t *testing.T) {
	var folded, sampled uint64
	forAnyProgram(t, func(_ *rand.Rand, p *eventtest.Stream, maxSpans, rate int) {
		o := run(p.Events, maxSpans, rate, func(trace *model.Trace, root *shape.Node) {
			root.Walk(func(n *shape.Node) {
				f := n.Fold
				if f.Count > 0 && n.Kind != shape.Other && (f.Sum < f.Min*int64(f.Count) || f.Sum > f.Max*int64(f.Count)) {
					t.Errorf("%s has the fold %+v", n.Name, f)
				}
				// One stream, so nothing overlaps. A container's work is in other traces, and a step's range is
				// busy only with its own.
				if n.Busy != n.GPUTime && (n != root || len(n.Children) > 0 && trace.StepRange == nil) {
					t.Errorf("%s is busy for %d ns, with %d ns of work", n.Name, n.Busy, n.GPUTime)
				}
			})
		})
		if !o.ledger.Balanced() || o.ledger.TotalLost() > 0 || o.gpuTime != p.GPUTime {
			t.Errorf("the ledger is %+v, with %d of %d ns", o.ledger, o.gpuTime, p.GPUTime)
		}
		folded, sampled = folded+o.ledger.Folded, sampled+o.ledger.OverRate
	})
	if folded < 3000 || sampled < 3000 {
		t.Errorf("only %d events were folded and %d sampled out", folded, sampled)
	}
}

func TestNoOrphanAndNoTraceOverTheCap(t *testing.T) {
	forAnyProgram(t, func(_ *rand.Rand, p *eventtest.Stream, maxSpans, rate int) {
		sizes, exported := map[model.TraceID]int{}, map[model.Ref]bool{}
		var wanted []model.Ref
		run(p.Events, maxSpans, rate, func(trace *model.Trace, root *shape.Node) {
			wanted = append(wanted, trace.Links...)
			if trace.Parent > 1 { // 1 is the callers'
				wanted = append(wanted, model.Ref{Trace: trace.ID, Span: trace.Parent})
			}
			if !root.IsSpan() && root.ID != 1 {
				wanted = append(wanted, model.Ref{Trace: trace.ID, Span: root.ID})
			}
			size := 0
			root.Walk(func(n *shape.Node) {
				if ref := (model.Ref{Trace: trace.ID, Span: n.ID}); n.IsSpan() {
					size++
					if exported[ref] {
						t.Errorf("%s repeats an id", n.Name)
					}
					exported[ref] = true
				}
			})
			// A branch of a caller's trace keeps its outermost range.
			sizes[trace.ID] += size
			if maxSpans != never && sizes[trace.ID] > maxSpans && (!trace.Placed || size > 1) {
				t.Errorf("the trace of %s has %d spans", root.Name, sizes[trace.ID])
			}
		})
		for _, ref := range wanted {
			if !exported[ref] {
				t.Errorf("a parent or a link's target is missing")
			}
		}
	})
}

func TestWrappedCorrelationIDsMisattributeNothing(t *testing.T) {
	kernels := 0
	forAnyProgram(t, func(random *rand.Rand, p *eventtest.Stream, _, _ int) {
		if p.Correlation > 1<<20 {
			t.Fatal("the ids did not wrap")
		}
		run(eventtest.Shuffled(p.Events, random), never, never, func(_ *model.Trace, root *shape.Node) {
			root.Walk(func(parent *shape.Node) {
				for _, n := range parent.Children {
					launcher, launched := strings.CutPrefix(n.Name, "in ")
					kernels++
					inRange := parent.Kind != shape.Group && parent.Range != nil && parent.Range.IsRange()
					if launched && inRange && launcher != parent.Range.Message ||
						n.Name == "unseen" && (parent.Range == nil || parent.Range.Kind != model.Window) || n.Name == "node" && parent.Kind == shape.Host && inRange {
						t.Errorf("%q is under %q", n.Name, parent.Name)
					}
				}
			})
		})
	})
	if kernels < 20_000 {
		t.Errorf("only %d spans were checked", kernels)
	}
}

func show(n *shape.Node) string {
	text := n.Name
	if n.Fold.Count > 0 {
		text += fmt.Sprint("×", n.Fold.Count)
	}
	var children []string
	for _, child := range n.Children {
		children = append(children, show(child))
	}
	if children != nil {
		text += "(" + strings.Join(children, " ") + ")"
	}
	return text
}

func TestFolding(t *testing.T) {
	repeat := func(p *eventtest.Stream, n int, name func(int) string, body func(int)) {
		for i := range n {
			p.In(name(i), func() { body(i) })
		}
	}
	op := func(int) string { return "op" }
	for name, c := range map[string]struct {
		maxSpans int
		body     func(*eventtest.Stream)
		want     string
	}{
		"nothing under the cap": {5, func(p *eventtest.Stream) { repeat(p, 2, op, func(int) { p.Launch("k", 10) }) }, "step(op(k) op(k))"},
		"an outlier stays whole, and few siblings stay apart": {2000, func(p *eventtest.Stream) {
			repeat(p, 20_000, op, func(i int) { p.Launch("k", map[bool]time.Duration{true: time.Millisecond, false: 10}[i == 777]) })
			repeat(p, 2, func(int) string { return "pair" }, func(int) {})
		}, "step(op(k) op×19999(k×19999) pair pair)"},
		"a failure stays whole": {10, func(p *eventtest.Stream) {
			repeat(p, 50, op, func(i int) {
				if i == 7 {
					p.Emit(&event.Failure{})
				}
			})
		}, "step(op op×49)"},
		"numbers do not keep siblings apart": {10, func(p *eventtest.Stream) {
			repeat(p, 50, func(i int) string { return fmt.Sprint("layers.", i, ".fc1") }, func(int) {})
		}, "step(layers.N.fc1×50)"},
		"the cheapest become one": {4, func(p *eventtest.Stream) {
			repeat(p, 9, func(i int) string { return fmt.Sprint("u", i) }, func(i int) { p.Sleep(time.Duration(i%5) * time.Millisecond) })
		}, "step(u3 u4 other×7)"},
	} {
		p := newProgram(1)
		p.In("step", func() { c.body(p) })
		p.Flush()
		var got string
		run(p.Events, c.maxSpans, never, func(_ *model.Trace, root *shape.Node) {
			if root.Name == "step" {
				got = show(root)
			}
		})
		if got != c.want {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}
}

func TestARequestKeepsItsOutermostRangesAndErrorsBeyondTheCap(t *testing.T) {
	p := newProgram(1)
	for i := range 100 {
		p.In(fmt.Sprintf("traceparent=00-%032x-%016x-01", 1, 1), func() {
			p.In("decode", func() {
				for k := range 100 {
					p.Launch(fmt.Sprint("k", k), 10)
				}
				p.In("allocate", func() {
					if i == 90 {
						p.Emit(&event.Failure{})
					}
				})
			})
		})
		p.Flush()
	}
	var ranges, failures int
	o := run(p.Events, 0, never, func(_ *model.Trace, root *shape.Node) {
		root.Walk(func(n *shape.Node) { ranges, failures = ranges+strings.Count(n.Name, "decode"), failures+len(n.Marks) })
	})
	if ranges != 100 || failures != 1 || len(o.spans) > 2100 || !o.ledger.Balanced() {
		t.Errorf("got %d ranges and %d failures in %d spans", ranges, failures, len(o.spans))
	}
}

func TestAFoldHasWhatItsMembersShare(t *testing.T) {
	p := newProgram(1)
	p.In("step", func() {
		for i := range uint64(40) {
			for name, payload := range map[string]uint64{"alike": 7, "unlike": i} {
				a := event.Annotation{Message: name, Payload: event.Payload{Bits: payload, Type: event.PayloadInt}}
				p.Add(&event.Push{Header: p.Header(), Annotation: a, Depth: 1}, &event.Pop{Header: p.Header(), Depth: 1})
			}
		}
	})
	with := slices.DeleteFunc(run(p.Events, 10, never, ignore).spans, func(s string) bool { return !strings.Contains(s, "nvtx.payload") })
	if len(with) != 1 || !strings.HasPrefix(with[0], "folded: alike") {
		t.Errorf("these have a payload: %q", with)
	}
}

func TestRangesWithTheProgramsIDsSurviveEveryLimit(t *testing.T) {
	p := newProgram(1)
	for request := range uint64(300) {
		for depth := range 3 {
			id := func(depth int) [8]byte { return model.SpanID(uint64(depth) * (request + 1) << 8).Bytes() }
			ids := event.SpanContext{TraceID: model.TraceID{1, request}.Bytes(), SpanID: id(depth + 1), Parent: id(depth), Sampled: true}
			p.Emit(&event.Push{Annotation: event.Annotation{Message: "given"}, Depth: depth, Context: ids})
			p.Launch("k", 10)
		}
		p.Emit(&event.Pop{})
	}
	p.Flush()
	for _, limits := range [][2]int{{2, never}, {never, 1}} {
		given := 0
		o := run(p.Events, limits[0], limits[1], func(_ *model.Trace, root *shape.Node) {
			given += strings.Count(show(root), "given")
		})
		if given != 900 || o.ledger.OverRate < 800 || !o.ledger.Balanced() {
			t.Errorf("under %v, %d ranges of 900 were exported: %+v", limits, given, o.ledger)
		}
	}
}
