package spans_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// atLine returns a new stack whose site is that line of train.py, inside which is a library's frame.
func atLine(line int) *event.Stack {
	return eventtest.NewStack("/lib/linear.py:7 forward", fmt.Sprintf("/job/train.py:%d step", line), "/job/train.py:99 <module>")
}

// codeOf returns the attributes for the stack that atLine returns.
func codeOf(line int, whole bool) map[string]any {
	want := map[string]any{"code.file.path": "/job/train.py", "code.line.number": line, "code.function.name": "step", "code.stacktrace": nil}
	if whole {
		want["code.stacktrace"] = fmt.Sprintf(`  File "/job/train.py", line 99, in <module>
  File "/job/train.py", line %d, in step
  File "/lib/linear.py", line 7, in forward`, line)
	}
	return want
}

var noCode = map[string]any{"code.file.path": nil, "code.line.number": nil, "code.function.name": nil, "code.stacktrace": nil}

func TestSpansSayWhichCodeMadeThem(t *testing.T) {
	s := newRun(correlate.Config{})
	s.exit = job.Exit{Known: true, Code: 1}
	for range 2 {
		s.At(atLine(1), func() { s.Push("outer") })
		for range 2 { // Each stack is a new copy.
			s.At(atLine(2), func() { s.kernel("k") })
			s.At(atLine(3), s.Sync)
			s.At(atLine(4), func() { s.Mark("mark") })
			s.Emit(&event.Failure{Function: "cuLaunchKernel", Error: "CUDA_ERROR_INVALID_VALUE", Stack: atLine(5)})
		}
		s.kernel("unknown")
		s.Pop()
	}
	s.At(atLine(6), func() { s.Mark("lone") })
	all := s.spans(t)
	for i := range 4 {
		all.Named("k")[i].Want(t, codeOf(2, i%2 == 0))
		all.Named("stream sync")[i].Want(t, codeOf(3, true))
	}
	for i := range 2 {
		outer := all.Named("outer")[i]
		outer.Want(t, codeOf(1, true))
		for j, want := range []map[string]any{codeOf(4, true), codeOf(5, true), codeOf(4, false), codeOf(5, true)} {
			outer.Events[j].Want(t, want)
		}
		all.Named("unknown")[i].Want(t, noCode)
	}
	all.One(t, "lone").Want(t, codeOf(6, true))
}

func TestNativeStacksBeginWithTheInnermostFrame(t *testing.T) {
	s := newRun(correlate.Config{})
	stripped, library := eventtest.NewStack("/lib/libcudart.so cudaFree", "/job/app run", "/job/main.c:3 main"), eventtest.NewStack("/lib/a.so f")
	stripped.Truncated = true
	s.At(stripped, func() { s.kernel("stripped") })
	s.At(library, func() { s.kernel("library") })
	all := s.spans(t)
	all.One(t, "stripped").Want(t, map[string]any{
		"code.file.path": "/job/app", "code.line.number": nil, "code.function.name": "run",
		"code.stacktrace": "cudaFree\n\t/lib/libcudart.so\nrun\n\t/job/app\nmain\n\t/job/main.c:3\n(some frames are left out)",
	})
	all.One(t, "library").Want(t, map[string]any{"code.file.path": "/lib/a.so", "code.stacktrace": "f\n\t/lib/a.so"})
}

func TestAFoldHasOnlyTheCodeThatItsMembersShare(t *testing.T) {
	otherCaller := atLine(1)
	otherCaller.Frames[2].Line++
	s := newRun(correlate.Config{MaxTraceSpans: 10})
	odd := map[string]*event.Stack{"same": atLine(1), "other caller": otherCaller, "other line": atLine(2), "unknown": nil}
	for name, stack := range odd {
		s.In(name, func() {
			for i := range 40 {
				if i == 20 {
					s.At(stack, func() { s.kernel("k") })
				}
				s.At(atLine(1), func() { s.kernel("k") })
			}
		})
	}
	all := s.spans(t)
	for name, want := range map[string]map[string]any{"same": codeOf(1, true), "other caller": codeOf(1, false), "other line": noCode, "unknown": noCode} {
		fold := all.One(t, name).Children[0]
		fold.Want(t, map[string]any{"gpuspan.fold.count": 41})
		fold.Want(t, want)
	}
}

func TestStackTextsAreBoundedInEachTrace(t *testing.T) {
	deep := func(line int) *event.Stack {
		stack := atLine(line)
		for range 400 {
			stack.Frames = append(stack.Frames, event.Frame{Function: "f", File: strings.Repeat("/folder", 20)})
		}
		return stack
	}
	s := newRun(correlate.Config{})
	s.In("outer", func() {
		for i := range 100 {
			s.At(deep(i+1), func() { s.kernel("k") })
		}
		for i := range 100 {
			s.At(deep(i+1), s.Sync)
		}
		s.In("last", func() { s.Emit(&event.Failure{Function: "cuLaunchKernel", Error: "E", Stack: deep(1)}) })
	})
	all, kib := s.spans(t), map[string]int{}
	for _, span := range all.Where(func(span *testkit.Span) bool { return span.Kind() == "kernel" || span.Kind() == "sync" }) {
		text, _ := span.Attrs["code.stacktrace"].(string)
		kib[span.Kind()] += len(text) >> 10
		span.Want(t, map[string]any{"code.function.name": "step"})
	}
	failure, _ := all.One(t, "last").Events[0].Attrs["code.stacktrace"].(string)
	if kib["kernel"] < 200 || kib["kernel"] > 256+32 || kib["sync"] < 200 || kib["sync"] > 256+32 ||
		!strings.HasPrefix(failure, "(some frames are left out)\n") || !strings.HasSuffix(failure, "in forward") {
		t.Errorf("the texts have %v KiB, and the failure's has %d bytes", kib, len(failure))
	}
}

func TestIdleGapsSayWhereTheThreadWas(t *testing.T) {
	s := newRun(correlate.Config{})
	for range 30 {
		s.At(atLine(8), func() { s.Away(20*time.Millisecond, event.WaitingForDisk) })
		s.Launch("a", time.Millisecond)
		s.Launch("b", time.Millisecond)
		s.Flush()
	}
	gaps := s.spans(t).Named("GPU idle: host busy outside CUDA")
	if len(gaps) < 20 {
		t.Fatalf("there are %d gaps", len(gaps))
	}
	gaps[15].Want(t, codeOf(8, true))
	gaps[15].Want(t, map[string]any{"gpuspan.thread.state": "waiting for the disk"})
}

func TestAFindingsEventHasItsCode(t *testing.T) {
	var got exporter.Attributes
	withTrace(false, func(trace *model.Trace, root *shape.Node) {
		for span := range new(spans.Builder).Spans(trace, root, analysis.Finding{Kind: "starved", Culprit: analysis.Culprit{Stack: atLine(3), After: true}}) {
			got = span.Events[0].Attributes
			break
		}
	})
	for _, want := range []exporter.Attributes{got[:0:0].Int("code.line.number", 3), got[:0:0].Bool("gpuspan.code.after", true)} {
		if !bytes.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

// withTrace calls use with a trace of 500 kernels from 100 lines, and with its shape.
func withTrace(stacks bool, use func(*model.Trace, *shape.Node)) {
	s := newRun(correlate.Config{})
	s.In("outer", func() {
		lines := make([]*event.Stack, 100)
		for i := range 500 {
			if stacks && i < len(lines) {
				lines[i] = atLine(i + 1)
			}
			s.At(lines[i%len(lines)], func() { s.kernel(fmt.Sprint("k", i)) })
		}
	})
	s.End(job.Exit{})
	shaper := shape.New(0, -1)
	c := correlate.New(s.config, sampling.Sampler{}, func(trace *model.Trace) model.Receipt {
		root, receipt := shaper.Shape(trace)
		if trace.Root.Name == "outer" {
			use(trace, root)
		}
		return receipt
	}, func(string) {})
	for _, e := range s.Events {
		c.Handle(e)
	}
}

func TestStacksCostNoAllocationOnceTheyAreKnown(t *testing.T) {
	allocations := map[bool]float64{}
	for _, stacks := range []bool{false, true} {
		withTrace(stacks, func(trace *model.Trace, root *shape.Node) {
			var b spans.Builder
			allocations[stacks] = testing.AllocsPerRun(5, func() { b.Spans(trace, root)(func(*exporter.Span) bool { return true }) })
		})
	}
	if len(allocations) != 2 || allocations[true] > allocations[false] {
		t.Errorf("the allocations for a trace, by whether it has stacks, are %v", allocations)
	}
}

func TestBackwardKernelsNameTheirForwardOperator(t *testing.T) {
	named := 0
	withTrace(false, func(trace *model.Trace, root *shape.Node) {
		trace.Root.Launches[3].Forward = "aten::addmm"
		want := exporter.Attributes(nil).String("gpuspan.forward.operator", "aten::addmm")
		for span := range new(spans.Builder).Spans(trace, root) {
			if bytes.Contains(span.Attributes, want) {
				named++
			}
		}
	})
	if named != 1 {
		t.Errorf("%d spans name the operator", named)
	}
}
