package testkit

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit/port"
)

// FreeAddresses returns n addresses on loopback at which nothing listens, and keeps them for the test.
func FreeAddresses(t testing.TB, n int) (addresses []string) {
	t.Helper()
	for range n {
		address, socket, err := port.Reserve()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = socket.Close() })
		addresses = append(addresses, address)
	}
	return addresses
}

// ServeHTTP answers HTTP on loopback for the rest of the test, and returns the URL.
func ServeHTTP(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// StartServer starts a server for the rest of the test, and waits until it listens.
func StartServer(t testing.TB, cmd *exec.Cmd, addresses ...string) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for _, address := range addresses {
		Eventually(t, cmd.Path, func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
}

// A Jaeger is a real one, with its traces in memory.
type Jaeger struct {
	GRPC, HTTP string // the endpoints
	query      string
}

// PlanJaeger returns the variables that put Jaeger on free ports, and the addresses that it will listen at.
func PlanJaeger(t testing.TB) (j Jaeger, env, addresses []string) {
	t.Helper()
	a := FreeAddresses(t, 4)
	env = []string{"JAEGER_OTLP_GRPC=" + a[0], "JAEGER_OTLP_HTTP=" + a[1], "JAEGER_QUERY_HTTP=" + a[2], "JAEGER_QUERY_GRPC=" + a[3], "JAEGER_SKEW=1s"}
	return Jaeger{"http://" + a[0], "http://" + a[1], "http://" + a[2]}, env, a[:3]
}

// StartJaeger runs Jaeger for the rest of the test, given the path of tools/jaeger.yaml.
func StartJaeger(t testing.TB, config string, variables ...string) Jaeger {
	t.Helper()
	j, env, addresses := PlanJaeger(t)
	cmd := Command(t, Tool(t, "jaeger", "jaeger/jaeger"), "--config", config)
	cmd.Env, cmd.Stdout = append(slices.Concat(cmd.Env, env, variables), "OTEL_TRACES_SAMPLER=always_off"), os.Stderr
	StartServer(t, cmd, addresses...)
	return j
}

// Page returns the URL of a page of Jaeger's UI, which needs its files in JAEGER_UI.
func (j Jaeger) Page(path string) string { return j.query + path }

// Spans reads a service's traces from the API that the UI uses, and fails on any warning.
// Each tag, as key:value, narrows the search.
func (j Jaeger) Spans(t testing.TB, service string, tags ...string) (spans Spans) {
	t.Helper()
	query := url.Values{"service": {service}, "tag": tags, "limit": {"1000"}, "start": {"1"}, "end": {fmt.Sprint(time.Now().AddDate(50, 0, 0).UnixMicro())}}
	response, err := http.Get(j.query + "/api/traces?" + query.Encode())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	type tag struct {
		Key   string
		Value any
	}
	var body struct {
		Data []struct {
			Warnings  []string
			Processes map[string]struct{ Tags []tag }
			Spans     []struct {
				TraceID, SpanID, OperationName string
				ProcessID                      string
				StartTime, Duration            int64
				Warnings                       []string
				Tags                           []tag
				Logs                           []struct{ Fields []tag }
				References                     []struct{ RefType, TraceID, SpanID string }
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		t.Fatal(err)
	}
	for _, trace := range body.Data {
		for _, from := range trace.Spans {
			warnings := slices.Concat(trace.Warnings, from.Warnings)
			if len(warnings) > 0 {
				t.Errorf("Jaeger warns about %s: %q", from.OperationName, warnings)
			}
			s := &Span{Trace: from.TraceID, ID: from.SpanID, Name: from.OperationName, Start: from.StartTime, End: from.StartTime + from.Duration, Attrs: map[string]any{}, Resource: map[string]any{}}
			for _, tag := range from.Tags {
				s.Attrs[tag.Key] = tag.Value
			}
			for _, tag := range trace.Processes[from.ProcessID].Tags {
				s.Resource[tag.Key] = tag.Value
			}
			for _, log := range from.Logs {
				name := log.Fields[slices.IndexFunc(log.Fields, func(f tag) bool { return f.Key == "event" })]
				s.Events = append(s.Events, &Span{Name: name.Value.(string)})
			}
			for _, r := range from.References {
				if r.RefType == "CHILD_OF" {
					s.ParentID = r.SpanID
				}
			}
			spans = append(spans, s)
		}
	}
	return spans.Link()
}
