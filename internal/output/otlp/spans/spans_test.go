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
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A stream is the events of one process. No GPU is involved: this tests the rules alone.
type stream struct {
	config correlate.Config
	exit   job.Exit
	events []event.Event
	now    int64
	depth  int
	calls  uint32
	ledger ledger.Ledger
}

func (s *stream) header() event.Header {
	s.now += 1000
	return event.Header{Process: 1, Thread: 1, Time: s.now}
}

func (s *stream) add(events ...event.Event) { s.events = append(s.events, events...) }

func (s *stream) push(a event.Annotation) {
	s.add(&event.Push{Header: s.header(), Annotation: a, Depth: s.depth})
	s.depth++
}

func (s *stream) pop(e event.Pop) {
	s.depth--
	e.Header, e.Depth = s.header(), s.depth
	s.add(&e)
}

func (s *stream) in(name string, body func()) {
	s.push(event.Annotation{Message: name})
	body()
	s.pop(event.Pop{})
}

func (s *stream) launch(w event.Work) {
	s.calls++
	s.add(&event.Call{Header: s.header(), Correlation: s.calls, Op: w.Op}, &event.Return{Header: s.header(), Correlation: s.calls})
	w.Header, w.Start, w.End, w.Correlation = s.header(), s.now, s.now+500, s.calls
	s.add(&w)
}

func (s *stream) kernel(name string) {
	s.launch(event.Work{Op: event.OpKernel, Kernel: event.Kernel{Name: name}})
}

func (s *stream) wait(d time.Duration) {
	s.now += int64(d)
	s.add(&event.Watermark{Header: s.header(), GPU: s.now})
}

// spans ends the run, and returns what a collector gets.
func (s *stream) spans(t *testing.T) testkit.Spans {
	t.Helper()
	collector := testkit.NewCollector(t)
	e, err := exporter.New(t.Context(), exporter.WithEndpoint(collector.GRPC))
	if err != nil {
		t.Fatal(err)
	}
	var builder spans.Builder
	shaper := shape.New(s.config.MaxTraceSpans, -1)
	c := correlate.New(s.config, sampling.Sampler{}, func(trace *correlate.Trace) {
		e.Export(builder.Spans(trace, shaper.Shape(trace)))
	}, func(text string) { t.Error(text) })
	c.Handle(&job.Start{Header: event.Header{Time: 1}, PID: 1, Program: "app", Executable: "app"})
	c.Handle(&event.ProcessStart{Header: event.Header{Process: 1, Time: 1}, PID: 1})
	s.add(&event.ProcessEnd{Header: s.header()}, &job.End{Header: s.header(), Exit: s.exit})
	for _, ev := range s.events {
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
	var s stream
	for i, c := range cases {
		s.push(event.Annotation{Message: fmt.Sprint(i), Payload: c.number, Fields: c.atStart})
		s.add(&event.Mark{Header: s.header(), Annotation: event.Annotation{Message: "Op:#a=1,a=2#", Payload: c.number, Fields: c.atStart}})
		s.pop(event.Pop{Fields: c.atEnd})
	}
	s.in("op, seq = 1, seq = 2", func() {})
	s.in("Op:#a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1,a=2#", func() {})
	all := s.spans(t)
	for i, c := range cases {
		got := map[string]any{}
		for key, value := range all.One(t, fmt.Sprint(i)).Attrs {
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
	s := stream{config: correlate.Config{Filter: correlate.Filter{ExcludeNames: []string{"noise"}}}}
	s.in("renamed", func() {})
	s.push(event.Annotation{Message: "first"})
	s.push(event.Annotation{Message: "inner"})
	s.kernel("k")
	s.pop(event.Pop{Message: "noise"})
	s.pop(event.Pop{Message: "renamed, seq = 4", Truncated: true})
	s.add(&event.RangeStart{Header: s.header(), ID: 1})
	s.wait(6 * time.Second)
	s.add(&event.RangeEnd{Header: s.header(), ID: 1, Message: "renamed"})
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
	var s stream
	submit := func(name string, start, end int64) {
		s.add(&event.Deferred{Header: s.header(), Annotation: event.Annotation{Message: name}, Start: start, End: end, Mark: start == end})
	}
	s.now = 10_000
	s.in("step", func() {
		began := s.now
		s.kernel("k")
		submit("inside", began+1, s.now)
		submit("instant", began+2, began+2)
		submit("earlier", 5000, s.now)
		submit("lone", 4000, 4000)
		submit("future", s.now, s.now+int64(time.Hour))
		s.kernel("l")
	})
	all := s.spans(t)
	all.WantForest(t, "lone earlier step[instant](inside k l)")
	if r := all.One(t, "inside"); r.Start != 11_001 || r.End != 14_000 {
		t.Errorf("it runs from %d to %d", r.Start, r.End)
	}
	if l := s.ledger; l.Ranges != 4 || l.Marks != 2 || l.Lost[ledger.Unsupported] != 1 {
		t.Errorf("the ledger is %+v", l)
	}
}

func TestBatchedCopiesSayHowManyTheyAre(t *testing.T) {
	s := stream{config: correlate.Config{MaxTraceSpans: 10}}
	for name, batches := range map[string][]uint32{"batch": {5}, "single": {0}, "folded": append(make([]uint32, 20), 5), "plain fold": make([]uint32, 20)} {
		s.in(name, func() {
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
	var s stream
	s.launch(event.Work{Op: event.OpMemcpy, Copy: event.Copy{Kind: 255}})
	s.spans(t).One(t, "decompress").Want(t, map[string]any{"gpuspan.kind": "memcpy", "cuda.memcpy.kind": "DtoD"})
}

func TestLackOfMemoryIsAnErrorOnlyIfItEndsTheProgram(t *testing.T) {
	const oom = "CUDA_ERROR_OUT_OF_MEMORY"
	// The second limit leaves one span for both ranges.
	for limit, errors := range map[int][]string{0: {"", "cuMemAlloc: " + oom + ", asking for 1 byte"}, 2: {"cuMemAlloc: " + oom + ", asking for 1 byte"}} {
		s := stream{exit: job.Exit{Known: true, Code: 1}, config: correlate.Config{MaxTraceSpans: limit}}
		allocate := func(bytes uint64) {
			s.in("allocate", func() { s.add(&event.Failure{Header: s.header(), Function: "cuMemAlloc", Error: oom, Bytes: bytes}) })
		}
		s.in("step", func() {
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
	var s stream
	s.calls-- // the kernel's correlation id is 0, as a migration's is
	s.in("step", func() { s.kernel("k") })
	s.now += n
	for i := range int64(n) { // late, backwards, and in pairs that are equal
		start := s.now - 1000*i - i/2*2
		s.add(&event.Work{
			Header: s.header(), Start: start, End: start + 1, Op: event.OpMemcpy, Stream: event.NoStream,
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
	var s stream
	s.in("step", func() {
		s.kernel("k")
		s.add(&event.Switch{Header: s.header(), GPU: true})
		s.add(&event.Loss{Header: s.header(), Reason: event.LostBehindKernel, Count: 40})
		s.add(&event.Switch{Header: s.header(), GPU: true, On: true})
	})
	s.add(&event.Loss{Header: s.header(), Reason: event.LostUnsupported, Count: 3})
	all := s.spans(t)
	all.One(t, "step").Want(t, map[string]any{"gpuspan.gpu.untraced": true})
	all.One(t, "app").Want(t, map[string]any{
		"gpuspan.gpu.ops": 41, "gpuspan.lost.behind_long_kernel": 40, "gpuspan.marks": 3, "gpuspan.lost.unsupported": 3,
		"gpuspan.gpu.untraced_ns": 2000, "gpuspan.gpu.estimated_ops": nil,
	})
}
