package exporter

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.CleanEnvironment()
	goleak.VerifyTestMain(m)
}

func mustNew(t *testing.T, options ...Option) *Exporter {
	t.Helper()
	e, err := New(t.Context(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Shutdown(t.Context()) })
	return e
}

var testResource = NewResource(Attributes(nil).String("service.name", "test"))

// export sends a trace of n spans, each of weight 2.
func export(e *Exporter, n int, name string) {
	s := &Span{Resource: testResource, TraceID: [16]byte{1}, SpanID: [8]byte{1}, Name: name, Weight: 2}
	e.Export(slices.Values(slices.Repeat([]*Span{s}, n)))
}

func finish(t *testing.T, e *Exporter, want Stats) {
	t.Helper()
	if err := e.Shutdown(t.Context()); err != nil || e.Stats() != want {
		t.Errorf("got %+v, %v; want %+v", e.Stats(), err, want)
	}
}

func TestLargeSpansAreBatchedBelowTheCollectorsLimit(t *testing.T) {
	c := testkit.NewCollector(t)
	e := mustNew(t, WithEndpoint(c.GRPC))
	export(e, 2000, strings.Repeat("k", 8<<10))
	export(e, 1, strings.Repeat("k", 5<<20))
	finish(t, e, Stats{Sent: Count{2000, 4000}, Rejected: Count{1, 2}})
	got := len(c.Spans())
	if got != 2000 {
		t.Errorf("the collector has %d spans", got)
	}
}

func TestASmallBatchLeavesWithoutShutdown(t *testing.T) {
	c := testkit.NewCollector(t)
	export(mustNew(t, WithEndpoint(c.GRPC)), 1, "s")
	testkit.Eventually(t, "the span", func() bool { return len(c.Spans()) == 1 })
}

func TestFullQueueDropsWholeTracesAndCountsThem(t *testing.T) {
	c, open := testkit.NewCollector(t), make(chan struct{})
	c.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) { <-open; return nil, nil })
	e := mustNew(t, WithEndpoint(c.GRPC), func(c *config) { c.queueSize = batchSize })
	for range 10 {
		export(e, 300, strings.Repeat("k", 2<<10))
	}
	close(open)
	finish(t, e, Stats{Sent: Count{600, 1200}, Dropped: Count{2400, 4800}})
}

func TestTheCollectorsAnswerIsCounted(t *testing.T) {
	type answer = *collectorpb.ExportTracePartialSuccess
	var tries atomic.Int32
	for name, c := range map[string]struct {
		answer func(context.Context) (answer, error)
		http   bool
		want   Stats
	}{
		"partial": {func(context.Context) (answer, error) {
			return &collectorpb.ExportTracePartialSuccess{RejectedSpans: 3, ErrorMessage: "too old\n(9 spans rejected)"}, nil
		}, true, Stats{Sent: Count{7, 17}, Rejected: Count{3, 3}}},
		"warning": {func(context.Context) (answer, error) {
			return &collectorpb.ExportTracePartialSuccess{ErrorMessage: "nearly full"}, nil
		}, true, Stats{Sent: Count{10, 20}}},
		"refused": {func(context.Context) (answer, error) {
			return nil, status.Error(codes.InvalidArgument, "no")
		}, true, Stats{Undelivered: Count{10, 20}}},
		"retried": {func(context.Context) (answer, error) {
			if tries.Add(1) == 1 {
				return nil, status.Error(codes.Unavailable, "starting")
			}
			return nil, nil
		}, false, Stats{Sent: Count{10, 20}}},
	} {
		t.Run(name, func(t *testing.T) {
			collector := testkit.NewCollector(t)
			collector.SetAnswer(c.answer)
			endpoints := []string{collector.GRPC}
			if c.http {
				endpoints = append(endpoints, collector.HTTP+"/v1/traces")
			}
			for _, endpoint := range endpoints {
				var told atomic.Bool
				e := mustNew(t, WithEndpoint(endpoint), WithErrorHandler(func(error) { told.Store(true) }))
				export(e, 10, "s")
				finish(t, e, c.want)
				if told.Load() == (name == "retried") {
					t.Errorf("the error handler was called: %v", told.Load())
				}
			}
		})
	}
}

func TestShutdownGivesUpWhenAsked(t *testing.T) {
	c := testkit.NewCollector(t)
	c.SetAnswer(func(ctx context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	e := mustNew(t, WithEndpoint(c.GRPC))
	export(e, 10, "s")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := e.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	export(e, 1, "after the end")
	finish(t, e, Stats{Undelivered: Count{11, 22}})
}

func TestTLSHeadersAndCompressionComeFromTheEnvironment(t *testing.T) {
	plain := testkit.NewCollector(t)
	web := httptest.NewTLSServer(plain)
	defer web.Close()
	secure := testkit.NewCollector(t, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: web.TLS.Certificates})))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", authority)
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	for endpoint, c := range map[string]*testkit.Collector{
		web.URL + "/v1/traces": plain, strings.Replace(secure.GRPC, "http", "https", 1): secure, plain.GRPC: plain, plain.HTTP + "/v1/traces": plain,
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-via="+endpoint)
		e := mustNew(t, WithEndpoint(endpoint))
		export(e, 1, "s")
		finish(t, e, Stats{Sent: Count{1, 2}})
		if c.Header("x-via") != endpoint {
			t.Errorf("%s got the header %q", endpoint, c.Header("x-via"))
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	shared := Attributes(nil).String("cuda.kernel.name", strings.Repeat("k", 120)).Ints("cuda.kernel.grid", 1, 2, 3)
	s := Span{Resource: testResource, Name: "saxpy", Parent: [8]byte{1}}
	var out batch
	for b.Loop() {
		s.Attributes = append(s.Attributes[:0], shared...).Int("cuda.launch.delay_ns", math.MaxInt32)
		out.add(&s, nil)
		if out.size > batchSize {
			out.reset()
		}
	}
}

func TestSpoolIsSentWithoutDecodingItsSpans(t *testing.T) {
	var b batch
	for range 10_000 {
		b.add(&Span{Resource: testResource, Name: "step"}, nil)
	}
	encoded, _ := b.request().encode()
	var got request
	n := testing.AllocsPerRun(3, func() { got, _ = wrapRequest(encoded, b.count) })
	if n > 10 {
		t.Errorf("it took %v allocations", n)
	}
	if again, err := got.encode(); err != nil || !slices.Equal(again, encoded) {
		t.Errorf("%d bytes became %d others: %v", len(encoded), len(again), err)
	}
	for _, damaged := range [][]byte{encoded[:1], encoded[:len(encoded)-1], []byte("text")} {
		if _, err := wrapRequest(damaged, b.count); err == nil {
			t.Errorf("it took %.10q", damaged)
		}
	}
}
