package test

import (
	"slices"
	"strconv"
	"testing"

	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

const batchingRecording = "testdata/batching.gpuspan"

func TestSharesAreSentWhateverBecomesOfTheirBatches(t *testing.T) {
	whole := replay(t, batchingRecording).Spans
	want := whole.OfKind("share")
	for _, c := range []struct{ sampler, flag string }{
		{"parentbased_always_off", "--max-spans-per-second=0"}, {"", "--max-spans-per-second=1"}, {"", "--max-trace-spans=2"},
	} {
		t.Setenv("OTEL_TRACES_SAMPLER", c.sampler)
		collector := testkit.NewCollector(t)
		cli(t, "export", "--endpoint", collector.GRPC, c.flag, batchingRecording).Succeeded(t).Lacks(t, "do not add up")
		spans := collector.Spans()
		same := slices.EqualFunc(want, spans.OfKind("share"), func(a, b *testkit.Span) bool {
			return a.Ref() == b.Ref() && a.Int("gpuspan.share.gpu_ns") == b.Int("gpuspan.share.gpu_ns")
		})
		if !same || len(want) == 0 || len(spans.Named("decode")) >= len(whole.Named("decode")) {
			t.Errorf("with %v, the spans are %s", c, spans.Forest())
		}
	}
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	unwanted := replay(t, batchingRecording).Spans
	if len(unwanted) > 0 {
		t.Errorf("with always_off, the spans are %s", unwanted.Forest())
	}
}

func TestJaegerShowsEachRequestsShare(t *testing.T) {
	j := testkit.StartJaeger(t, "../tools/jaeger.yaml")
	sent := replay(t, batchingRecording).Spans.OfKind("share")
	e, err := exporter.New(t.Context(), exporter.WithEndpoint(j.GRPC))
	if err != nil {
		t.Fatal(err)
	}
	// These stand for the server's own spans, which the recording does not hold.
	front := exporter.NewResource(exporter.Attributes(nil).String("service.name", "front end"))
	e.Export(func(yield func(*exporter.Span) bool) {
		for _, s := range sent {
			request := &exporter.Span{Resource: front, Name: "generate", Start: s.Start - 1e9, End: s.End + 1e9}
			request.TraceID, _ = oteltrace.TraceIDFromHex(s.Trace)
			request.SpanID, _ = oteltrace.SpanIDFromHex(s.ParentID)
			if !yield(request) {
				return
			}
		}
	})
	if err := e.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	cli(t, "export", "--endpoint", j.GRPC, batchingRecording).Succeeded(t)
	stored := j.Spans(t, "front end").OfKind("share")
	if len(stored) != len(testkit.BatchingCallers()) {
		t.Fatalf("Jaeger has %d shares", len(stored))
	}
	for _, s := range sent {
		// A search finds whole traces.
		found := j.Spans(t, s.Resource["service.name"].(string), "gpuspan.share.gpu_ns:"+strconv.Itoa(s.Int("gpuspan.share.gpu_ns")))
		got := found.Where(func(other *testkit.Span) bool { return other.ID == s.ID }).One(t, "GPU share")
		if got.Parent == nil || got.Parent.Name != "generate" || got.Start != s.Start/1000 {
			t.Errorf("a share is stored as %+v", got)
		}
	}
}

func TestRecordedRequestsShareTheGPUsTime(t *testing.T) {
	c := testkit.NewCollector(t)
	r := cli(t, "export", "--endpoint", c.GRPC, "--max-spans-per-second=0", "testdata/shares.gpuspan").Succeeded(t)
	r.Spans, r.Metrics = c.Spans(), c.Metrics()
	testkit.CheckBatchingExample(t, r, 200)
}
