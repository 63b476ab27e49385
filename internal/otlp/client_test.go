package otlp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.CleanEnvironment()
	goleak.VerifyTestMain(m)
}

// setenv takes NAME=value pairs, separated by spaces.
func setenv(t *testing.T, variables string) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func mustNew(t *testing.T, c Config) *Client {
	t.Helper()
	c.Warn = func(err error) { t.Errorf("it warned: %v", err) }
	client, err := NewTraces(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func someSpans(n int) []*tracepb.ResourceSpans {
	span := &tracepb.Span{TraceId: make([]byte, 16), SpanId: make([]byte, 8), Name: strings.Repeat("k", 200)}
	return []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: slices.Repeat([]*tracepb.Span{span}, n)}}}}
}

// verdict names what an error of ExportSpans means.
func verdict(err error) string {
	partial, isPartial := errors.AsType[*Partial](err)
	switch {
	case err == nil:
		return "taken"
	case isPartial:
		return fmt.Sprint("taken but for ", partial.Rejected)
	case IsTooLarge(err):
		return "too large"
	case IsTransient(err):
		return "transient"
	}
	return "refused"
}

func TestOnlyAnOTLPAnswerMeansTaken(t *testing.T) {
	for _, c := range []struct {
		status           int
		kind, body, want string
	}{
		{200, typeProtobuf, "", "taken"},
		{200, typeProtobuf, "\x0a\x00", "taken"},
		{202, "", "", "taken"},
		{200, "application/octet-stream", "\x0a\x00", "taken"},
		{200, "", "ping", "refused"},
		{200, typeJSON, "{}", "taken"},
		{200, typeJSON + "; charset=utf-8", `{"partialSuccess":{},"later":1}`, "taken"},
		{200, typeJSON, `{"partialSuccess":{"rejectedSpans":"2"}}`, "taken but for 2"},
		{200, typeProtobuf, "\x0a\x02\x08\x03", "taken but for 3"},
		{200, "text/html", "<html>Please sign in</html>", "refused"},
		{200, "text/html", "", "refused"},
		{200, "text/plain", "OK", "refused"},
		{200, "", "<html>", "refused"},
		{200, typeProtobuf, "<html>", "refused"},
		{200, typeJSON, `{"error":"sign in"}`, "refused"},
		{401, "", "", "refused"},
		{500, "text/html", strings.Repeat("<p>error</p>\n", 200_000), "refused"},
		{413, "text/html", "", "too large"},
		{400, typeProtobuf, "\x12\x1chttp: request body too large", "too large"},
		{429, "", "", "transient"},
		{503, "", "", "transient"},
	} {
		url := testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = []string{c.kind}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		err := mustNew(t, Config{Endpoint: url, Protocol: "http"}).ExportSpans(t.Context(), someSpans(5))
		text := fmt.Sprint(err)
		if verdict(err) != c.want || len(text) > 500 || strings.Contains(text, "\n") || c.want == "refused" && !strings.Contains(text, fmt.Sprint(c.status)) {
			t.Errorf("%d %s %.40q is %s: %.600s", c.status, c.kind, c.body, verdict(err), text)
		}
	}
}

func TestOnlyARedirectThatKeepsTheRequestAndItsHostIsFollowed(t *testing.T) {
	collector := testkit.NewCollector(t)
	blank := testkit.ServeHTTP(t, func(http.ResponseWriter, *http.Request) {})
	for _, c := range []struct {
		status   int
		to, want string
	}{
		{302, blank + "/login?session=secret", "refused"},
		{301, blank, "refused"},
		{307, strings.Replace(collector.HTTP, "127.0.0.1", "localhost", 1) + "/v1/traces", "refused"},
		{307, "/again", "refused"},
		{308, collector.HTTP + "/v1/traces", "taken"},
	} {
		url := testkit.ServeHTTP(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, c.to, c.status) })
		err := mustNew(t, Config{Endpoint: url, Protocol: "http"}).ExportSpans(t.Context(), someSpans(1))
		if verdict(err) != c.want || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%d to %s is %s: %v", c.status, c.to, verdict(err), err)
		}
	}
	if len(collector.Spans()) != 1 {
		t.Errorf("the collector has %d spans", len(collector.Spans()))
	}
}

func TestASignalsURLReachesTheServerUnchangedAndItsQueryIsNeverShown(t *testing.T) {
	const uri = "/a%2Fb/v1/traces?key=hunter2"
	var got atomic.Value
	t.Setenv(envPrefix+"TRACES_ENDPOINT", testkit.ServeHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		got.Store(r.RequestURI)
		http.Error(w, r.RequestURI, http.StatusForbidden)
	})+uri)
	client := mustNew(t, Config{})
	said := fmt.Sprint(client, client.ExportSpans(t.Context(), someSpans(1)))
	if got.Load() != uri || strings.Contains(said, "hunter2") {
		t.Errorf("the server saw %v, and the user %s", got.Load(), said)
	}
}

func TestNothingIsSentDuringAWaitThatTheCollectorAskedFor(t *testing.T) {
	var requests atomic.Int32
	asking := func(header string) string {
		return testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		}) + "/v1/traces"
	}
	const wait = 2 * time.Minute
	collector := testkit.NewCollector(t)
	collector.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		requests.Add(1)
		throttled, _ := status.New(codes.ResourceExhausted, "rate too large").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
		return nil, throttled.Err()
	})
	for _, endpoint := range []string{asking(time.Now().Add(wait).UTC().Format(http.TimeFormat)), asking("120"), collector.GRPC} {
		requests.Store(0)
		client := mustNew(t, Config{Endpoint: endpoint})
		for range 3 {
			f, _ := errors.AsType[*Failure](client.ExportSpans(t.Context(), someSpans(1)))
			if f == nil || verdict(f) != "transient" || time.Until(f.NotBefore) < wait/2 || time.Until(f.NotBefore) > wait || requests.Load() != 1 {
				t.Fatalf("%s got %d requests, and gave %#v", endpoint, requests.Load(), f)
			}
		}
	}
}

func TestGRPCStatusesMeanWhatOTLPSays(t *testing.T) {
	collector := testkit.NewCollector(t)
	client := mustNew(t, Config{Endpoint: collector.GRPC})
	if err := client.ExportSpans(t.Context(), someSpans(25_000)); verdict(err) != "too large" {
		t.Errorf("5 MiB gave %v", err)
	}
	for code, want := range map[codes.Code]string{codes.ResourceExhausted: "refused", codes.Internal: "refused", codes.Unavailable: "transient", codes.OutOfRange: "transient"} {
		collector.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
			return nil, status.Error(code, strings.Repeat("no ", 1000))
		})
		if err := client.ExportSpans(t.Context(), someSpans(1)); verdict(err) != want || len(err.Error()) > 500 {
			t.Errorf("%v is %s: %v", code, verdict(err), err)
		}
	}
}
