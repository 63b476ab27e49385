package otlp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// ports returns the addresses of a collector's four kinds of port.
func ports(t *testing.T) (plainGRPC, plainHTTP, secureGRPC, secureHTTP string) {
	c := testkit.NewCollector(t)
	web := httptest.NewUnstartedServer(c)
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	t.Cleanup(web.Close)
	secure := testkit.NewCollector(t, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: web.TLS.Certificates})))
	address := func(endpoint string) string { return strings.TrimPrefix(endpoint, "http://") }
	return address(c.GRPC), address(c.HTTP), address(secure.GRPC), web.Listener.Addr().String()
}

func TestTheFirstErrorNamesAMixUp(t *testing.T) {
	plainGRPC, plainHTTP, secureGRPC, secureHTTP := ports(t)
	for _, c := range [][3]string{
		{"http://" + plainHTTP, "grpc", "that port speaks HTTP, not gRPC"},
		{"http://" + plainGRPC, "http", "that port speaks gRPC, not HTTP"},
		{"https://" + plainGRPC, "grpc", "does not speak TLS; write the endpoint as http://" + plainGRPC + " "},
		{"https://" + plainHTTP + "/otlp", "http", "does not speak TLS; write the endpoint as http://" + plainHTTP + "/otlp "},
		{"http://" + secureGRPC, "grpc", "speaks TLS; write the endpoint as https://" + secureGRPC + " "},
		{"http://" + secureHTTP + "/otlp", "http", "speaks TLS; write the endpoint as https://" + secureHTTP + "/otlp "},
	} {
		for _, spans := range []int{1, 2000} { // a large request is still being written when the server hangs up
			err := mustNew(t, Config{Endpoint: c[0], Protocol: c[1]}).ExportSpans(t.Context(), someSpans(spans))
			if err == nil || !strings.Contains(err.Error(), c[2]) {
				t.Errorf("%d spans to %s over %s: %v", spans, c[0], c[1], err)
			}
		}
	}
}

func plainTarget(address string) target {
	return target{url: &url.URL{Scheme: "http", Host: address}, protocol: protocolHTTP}
}

// Which of these the client gives depends on a race between the server's greeting and the request.
func TestAnyWayOfBreakingOffIsExplained(t *testing.T) {
	plainGRPC, plainHTTP, secureGRPC, secureHTTP := ports(t)
	for _, cause := range []error{
		&url.Error{Err: errors.New("readLoopPeekFailLocked: %!w(<nil>)")},
		&url.Error{Err: io.EOF},
		&url.Error{Err: &net.OpError{Op: "write", Err: syscall.EPIPE}},
		&url.Error{Err: &net.OpError{Op: "write", Err: net.ErrClosed}},
		&net.OpError{Op: "read", Err: syscall.ECONNRESET}, // in the answer's body
	} {
		for address, want := range map[string]wireProtocol{plainGRPC: speaksGRPC, plainHTTP: speaksUnknown, secureGRPC: speaksTLS, secureHTTP: speaksTLS} {
			got := plainTarget(address).portProtocol(t.Context(), cause)
			if got != want {
				t.Errorf("after %q, %s speaks %d; want %d", cause, address, got, want)
			}
		}
	}
}

func TestOtherFailuresLeaveTheCollectorAlone(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var connections atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	for _, c := range []struct {
		err    error
		probes int32
	}{
		{&url.Error{Err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}}, 0},
		{&url.Error{Err: context.DeadlineExceeded}, 0},
		{errors.New(`rpc error: code = Unavailable desc = connection error: desc = "transport: Error while dialing: refused"`), 0},
		{errors.New("rpc error: code = Unavailable desc = busy"), 0},
		{errors.New("failed to send: 401 Unauthorized"), 0},
		{&url.Error{Err: io.EOF}, 1},
	} {
		explained := plainTarget(listener.Addr().String()).mismatchFix(t.Context(), c.err)
		got := connections.Swap(0)
		if explained != "" || got != c.probes {
			t.Errorf("%q led to %d probes and %v; want %d and no explanation", c.err, got, explained, c.probes)
		}
	}
}
