package exporter

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// numbered returns n spans of about 1 KiB and of weight 3, from two resources, with distinct ids.
func numbered(n int) func(func(*Span) bool) {
	resources := []*Resource{testResource, NewResource(Attributes(nil).String("service.name", "odd"))}
	return func(yield func(*Span) bool) {
		for i := range n {
			s := &Span{Resource: resources[i%2], TraceID: [16]byte{1}, Name: strings.Repeat("k", 1000), Weight: 3}
			binary.BigEndian.PutUint64(s.SpanID[:], uint64(i+1))
			s.Attributes = s.Attributes.Int("i", int64(i))
			yield(s)
		}
	}
}

func wantEachOnce(t *testing.T, c *testkit.Collector, n int) {
	t.Helper()
	seen, spans := map[string]bool{}, c.Spans()
	for _, s := range spans {
		seen[s.ID] = true
		if (s.Resource["service.name"] == "odd") != (s.Int("i")%2 == 1) {
			t.Fatalf("span %d has the resource %v", s.Int("i"), s.Resource)
		}
	}
	if len(spans) != n || len(seen) != n {
		t.Errorf("the collector has %d spans, of which %d differ; want %d", len(spans), len(seen), n)
	}
}

// limitedProxy returns an endpoint that passes requests of up to limit bytes on, and counts the others.
func limitedProxy(t *testing.T, c *testkit.Collector, limit int64, refusals *atomic.Int32) string {
	return testkit.ServeHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength <= limit {
			c.ServeHTTP(w, r)
			return
		}
		refusals.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}) + "/v1/traces"
}

func TestABatchThatIsTooLargeIsSplitUntilItPasses(t *testing.T) {
	const spans, limit = 3000, 50_000
	var refusals atomic.Int32
	for _, protocol := range []string{"grpc", "http"} {
		c := testkit.NewCollector(t, grpc.MaxRecvMsgSize(limit))
		endpoint := map[string]string{"grpc": c.GRPC, "http": limitedProxy(t, c, limit, &refusals)}[protocol]
		e := mustNew(t, WithEndpoint(endpoint), WithErrorHandler(func(err error) { t.Error(err) }))
		e.Export(numbered(spans))
		finish(t, e, Stats{Sent: Count{spans, 3 * spans}})
		wantEachOnce(t, c, spans)
	}
	if refusals.Load() > 40 {
		t.Errorf("the limit was not learnt: %d requests were refused", refusals.Load())
	}
}

func TestOnlyTheSpanThatCannotPassIsKeptBack(t *testing.T) {
	c := testkit.NewCollector(t)
	e := mustNew(t, WithEndpoint(limitedProxy(t, c, 50_000, new(atomic.Int32))), WithSpool(filepath.Join(t.TempDir(), "a.spool"), 1<<20))
	export(e, 10, "small")
	export(e, 1, strings.Repeat("k", 60_000))
	export(e, 10, "small")
	finish(t, e, Stats{Sent: Count{20, 40}, Spooled: Count{1, 2}})
}

func TestACollectorThatFindsEverythingTooLargeIsNotFlooded(t *testing.T) {
	var refusals atomic.Int32
	e := mustNew(t, WithEndpoint(limitedProxy(t, nil, 0, &refusals)))
	e.Export(func(yield func(*Span) bool) {
		for range 1000 {
			yield(&Span{Resource: testResource, Weight: 1})
		}
	})
	finish(t, e, Stats{Undelivered: Count{1000, 1000}})
	if refusals.Load() > 25 {
		t.Errorf("it made %d requests", refusals.Load())
	}
}

// The spool is written here as the manual describes it, so that the format cannot drift.
func TestASpoolIsSplitTooAndKeepsOnlyWhatWasNotTaken(t *testing.T) {
	const spans = 1200
	var b batch
	for s := range numbered(spans) {
		b.add(s, nil)
	}
	encoded, _ := b.request().encode()
	folder := filepath.Join(t.TempDir(), "old.spool")
	if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(folder+"/00000001-1200-3600.otlp.zst", zstd.EncodeTo(nil, encoded), 0o600)); err != nil {
		t.Fatal(err)
	}
	c := testkit.NewCollector(t, grpc.MaxRecvMsgSize(400_000))
	var requests atomic.Int32
	c.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		if requests.Add(1) == 2 {
			return nil, status.Error(codes.Unauthenticated, "the token has expired")
		}
		return nil, nil
	})
	for _, want := range []Stats{{Sent: Count{300, 900}, Spooled: Count{900, 2700}}, {Sent: Count{900, 2700}}} {
		e := mustNew(t, WithEndpoint(c.GRPC))
		if err := e.SendSpool(t.Context(), folder); err != nil {
			t.Fatal(err)
		}
		finish(t, e, want)
	}
	wantEachOnce(t, c, spans)
	if _, err := os.Stat(folder); err == nil {
		t.Error("the spool is still there")
	}
}

func TestABatchWaitsAsAskedAndThenArrivesWithOrWithoutASpool(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "900") // less than the wait
	for name, option := range map[string]Option{"memory": nil, "spool": WithSpool(filepath.Join(t.TempDir(), "a.spool"), 1<<20)} {
		c := testkit.NewCollector(t)
		var asked atomic.Pointer[time.Time]
		e := mustNew(t, option, WithEndpoint(testkit.ServeHTTP(t, func(w http.ResponseWriter, r *http.Request) {
			if asked.CompareAndSwap(nil, new(time.Now())) {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			if time.Since(*asked.Load()) < time.Second {
				t.Errorf("%s: it came again after %v", name, time.Since(*asked.Load()))
			}
			c.ServeHTTP(w, r)
		})+"/v1/traces"))
		export(e, 10, "s")
		testkit.Eventually(t, "the spans", func() bool { return e.Stats().Sent.Spans+e.Stats().Undelivered.Spans > 0 })
		finish(t, e, Stats{Sent: Count{10, 20}})
	}
}
