package spans_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A run is the events of one process, and the settings with which they become spans.
type run struct {
	*eventtest.Stream
	config correlate.Config
	exit   job.Exit
	ledger ledger.Ledger // set by spans
}

func newRun(config correlate.Config) *run {
	s := &run{Stream: eventtest.Started(), config: config}
	s.Tick = 1000
	return s
}

// launch launches w, and delivers its record at once.
func (s *run) launch(w event.Work) {
	s.LaunchWork(w, 500)
	s.Deliver()
}

func (s *run) kernel(name string) { s.launch(eventtest.Kernel(name)) }

// spans ends the run, and returns what a collector gets.
func (s *run) spans(t *testing.T) testkit.Spans {
	t.Helper()
	collector := testkit.NewCollector(t)
	e, err := exporter.New(t.Context(), exporter.WithEndpoint(collector.GRPC))
	if err != nil {
		t.Fatal(err)
	}
	var builder spans.Builder
	shaper := shape.New(s.config.MaxTraceSpans, -1)
	c := correlate.New(s.config, sampling.Sampler{}, func(trace *model.Trace) model.Receipt {
		root, receipt := shaper.Shape(trace)
		e.Export(builder.Spans(trace, root))
		return receipt
	}, func(text string) { t.Error(text) })
	s.End(s.exit)
	for _, ev := range s.Events {
		c.Handle(ev)
	}
	if err := e.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.ledger = c.Ledger()
	s.ledger.Exported = e.Stats().Sent.Weight
	if !s.ledger.Balanced() {
		t.Errorf("the ledger is %+v", s.ledger)
	}
	all := collector.Spans()
	all.Check(t)
	return all
}

func TestEveryValueHasAKeyOfItsOwn(t *testing.T) {
	seven := event.Payload{Type: event.PayloadInt, Bits: 7}
	cases := []struct {
		number         event.Payload
		atStart, atEnd string
		want           string
	}{
		{atStart: `{"v":1,"v":2,"v.2":3,"v":4}`, want: "map[.v:1 .v.2:2 .v.2.2:3 .v.3:4]"},
		{atStart: `{"v":1,"same":5}`, atEnd: `{"v":2,"same":5}`, want: "map[.same:5 .v:2 .v.start:1]"},
		{atStart: `{"v":1}`, atEnd: `{"v":2,"v.start":3}`, want: "map[.v:2 .v.start:3 .v.start.2:1]"},
		{number: seven, atEnd: `{"":8}`, want: "map[:8 .start:7]"},
		{number: seven, atStart: `{"":8}`, want: "map[:7 .2:8]"},
		{atStart: `{"v":1,"w":`, atEnd: `[1]`, want: "map[.v:1]"},
	}
	s := newRun(correlate.Config{})
	for i, c := range cases {
		s.PushWith(event.Push{Annotation: event.Annotation{Message: fmt.Sprint("case", i), Payload: c.number, Fields: c.atStart}})
		s.Emit(&event.Mark{Annotation: event.Annotation{Message: "Op:#a=1,a=2#", Payload: c.number, Fields: c.atStart}})
		s.PopWith(event.Pop{Fields: c.atEnd})
	}
	s.In("op, seq = 1, seq = 2", func() {})
	s.In("Op:#a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1,a=2#", func() {})
	all := s.spans(t)
	for i, c := range cases {
		got := map[string]any{}
		for key, value := range all.One(t, fmt.Sprint("case", i)).Attrs {
			if strings.HasPrefix(key, "nvtx.payload") {
				got[strings.TrimPrefix(key, "nvtx.payload")] = value
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
	all.One(t, "op").Want(t, map[string]any{"pytorch.seq": 1, "pytorch.seq.2": 2})
	all.One(t, "Op").Want(t, map[string]any{"xla.a": 1, "xla.a.2": 2})
}

func TestMessageAtTheEndRenamesARange(t *testing.T) {
	s := newRun(correlate.Config{Filter: correlate.Filter{ExcludeNames: []string{"noise"}}})
	s.In("renamed", func() {})
	s.Push("first")
	s.Push("inner")
	s.kernel("k")
	s.PopWith(event.Pop{Message: "noise"})
	s.PopWith(event.Pop{Message: "renamed, seq = 4", Truncated: true})
	s.Emit(&event.RangeStart{ID: 1})
	s.Sleep(6 * time.Second)
	s.Flush()
	s.Emit(&event.RangeEnd{ID: 1, Message: "renamed"})
	all := s.spans(t)
	all.WantForest(t, "renamed renamed(k) renamed")
	for i, r := range all.Named("renamed") {
		r.Want(t, map[string]any{"gpuspan.sequence": i})
	}
	all.Named("renamed")[1].Want(t, map[string]any{"pytorch.seq": 4, "gpuspan.truncated": true})
	if s.ledger.Filtered != 1 {
		t.Errorf("the ledger is %+v", s.ledger)
	}
}

func TestDeferredEventsKeepTheirTimesAndAdoptNothing(t *testing.T) {
	s := newRun(correlate.Config{})
	submit := func(name string, start, end int64) {
		s.Emit(&event.Deferred{Annotation: event.Annotation{Message: name}, Start: start, End: end, Mark: start == end})
	}
	s.Now = 10_000
	s.In("step", func() {
		began := s.Now
		s.kernel("k")
		submit("inside", began+1, s.Now)
		submit("instant", began+2, began+2)
		submit("earlier", 5000, s.Now)
		submit("lone", 4000, 4000)
		submit("future", s.Now, s.Now+int64(time.Hour))
		s.kernel("l")
	})
	all := s.spans(t)
	all.WantForest(t, "lone earlier step[instant](inside k l)")
	r := all.One(t, "inside")
	if r.Start != 11_001 || r.End != 14_000 {
		t.Errorf("it runs from %d to %d", r.Start, r.End)
	}
	l := s.ledger
	if l.Ranges != 4 || l.Marks != 2 || l.Lost[ledger.Unsupported] != 1 {
		t.Errorf("the ledger is %+v", l)
	}
}

func TestBatchedCopiesSayHowManyTheyAre(t *testing.T) {
	s := newRun(correlate.Config{MaxTraceSpans: 10})
	for name, batches := range map[string][]uint32{"batch": {5}, "single": {0}, "folded": append(make([]uint32, 20), 5), "plain fold": make([]uint32, 20)} {
		s.In(name, func() {
			for _, batch := range batches {
				s.launch(event.Work{Op: event.OpMemcpy, Batch: batch})
			}
		})
	}
	all := s.spans(t)
	for name, want := range map[string]any{"batch": 5, "single": nil, "folded": 25, "plain fold": nil} {
		all.One(t, name).Children[0].Want(t, map[string]any{"cuda.memcpy.count": want})
	}
}

func TestDecompressionIsACopyWithinADevice(t *testing.T) {
	s := newRun(correlate.Config{})
	s.launch(event.Work{Op: event.OpMemcpy, Copy: event.Copy{Kind: 255}})
	s.spans(t).One(t, "decompress").Want(t, map[string]any{"gpuspan.kind": "memcpy", "cuda.memcpy.kind": "DtoD"})
}

func TestLackOfMemoryIsAnErrorOnlyIfItEndsTheProgram(t *testing.T) {
	const oom = "CUDA_ERROR_OUT_OF_MEMORY"
	// The second limit leaves one span for both ranges.
	for limit, errors := range map[int][]string{0: {"", "cuMemAlloc: " + oom + ", asking for 1 byte"}, 2: {"cuMemAlloc: " + oom + ", asking for 1 byte"}} {
		s := newRun(correlate.Config{MaxTraceSpans: limit})
		s.exit = job.Exit{Known: true, Code: 1}
		allocate := func(bytes uint64) {
			s.In("allocate", func() { s.Emit(&event.Failure{Function: "cuMemAlloc", Error: oom, Bytes: bytes}) })
		}
		s.In("step", func() {
			allocate(2)
			s.kernel("k")
			allocate(1)
		})
		var got []string
		holders := s.spans(t).Where(func(span *testkit.Span) bool { return len(span.Events) > 0 })
		for _, span := range holders {
			got = append(got, span.Error)
		}
		if !slices.Equal(got, errors) {
			t.Fatalf("with a limit of %d, the errors are %q", limit, got)
		}
		recovered := map[int]any{}
		for _, span := range holders {
			for _, ev := range span.Events {
				ev.Want(t, map[string]any{"error.type": oom})
				recovered[ev.Int("cuda.bytes")] = ev.Attrs["gpuspan.recovered"]
			}
		}
		if fmt.Sprint(recovered) != "map[1:<nil> 2:true]" {
			t.Errorf("with a limit of %d, the events by size are %v", limit, recovered)
		}
	}
}

func TestMigrationsAreTransfersInWindows(t *testing.T) {
	const n = 3000
	s := newRun(correlate.Config{})
	s.Correlation-- // the kernel's correlation id is 0, as a migration's is
	s.In("step", func() { s.kernel("k") })
	s.Now += n
	for i := range int64(n) { // late, backwards, and in pairs that are equal
		start := s.Now - 1000*i - i/2*2
		s.Add(&event.Work{
			Header: s.Header(), Start: start, End: start + 1, Op: event.OpMemcpy, Stream: event.NoStream,
			Copy: event.Copy{Kind: 1}, Bytes: 4096, Migration: event.Migration(1 + i/2%3),
		})
	}
	all, causes := s.spans(t), map[any]int{}
	for _, m := range all.Named("migration HtoD") {
		m.Want(t, map[string]any{"gpuspan.kind": "memcpy", "cuda.memcpy.kind": "HtoD", "cuda.device.index": 0, "cuda.stream.id": nil, "cuda.launch.delay_ns": nil})
		causes[m.Attrs["cuda.memcpy.cause"]] += m.Int("cuda.bytes") / 4096
		if m.Parent.Kind() != "window" {
			t.Fatalf("a migration is under %s", m.Parent.Name)
		}
	}
	if fmt.Sprint(causes) != "map[driver:1000 fault:1000 prefetch:1000]" || s.ledger.Work != n+1 || all.One(t, "step").Tree() != "step(k)" {
		t.Errorf("got %v and %+v", causes, s.ledger)
	}
}

func TestStopBehindALongKernelIsALossAndNoPauseOrBudget(t *testing.T) {
	s := newRun(correlate.Config{})
	s.In("step", func() {
		s.kernel("k")
		s.Emit(&event.Switch{GPU: true})
		s.Emit(&event.Loss{Reason: event.LostToCUPTIMemory, Count: 40})
		s.Emit(&event.Switch{GPU: true, On: true})
	})
	s.Emit(&event.Loss{Reason: event.LostUnsupported, Count: 3})
	all := s.spans(t)
	all.One(t, "step").Want(t, map[string]any{"gpuspan.gpu.untraced": true})
	all.One(t, "app").Want(t, map[string]any{
		"gpuspan.gpu.ops": 41, "gpuspan.lost.cupti_memory": 40, "gpuspan.marks": 3, "gpuspan.lost.unsupported": 3,
		"gpuspan.gpu.untraced_ns": 2000, "gpuspan.gpu.estimated_ops": nil,
	})
}
