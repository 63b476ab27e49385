package otlp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

const probeTimeout = 2 * time.Second

// A speech is what a port has been seen to speak.
type speech int

const (
	speaksUnknown speech = iota
	speaksPlainly
	speaksTLS
	speaksHTTP
	speaksGRPC
)

// What the clients say when the other end speaks something else.
var (
	answeredPlainly  = lazy.Regexp(`does not look like a TLS handshake|HTTP response to HTTPS client`)
	answeredSecurely = lazy.Regexp(`HTTP request (to an HTTPS server|was sent to HTTPS port)`)
	answeredHTTP     = lazy.Regexp(`server preface: http2: .*frame too large|looked like an HTTP/1.1 header`)
	answeredGRPC     = lazy.Regexp(`malformed HTTP (response|status code) "\\x00`)
)

// mixUp returns the cure, if err comes of t having the wrong protocol for its port.
func (t target) mixUp(ctx context.Context, err error) string {
	const ports = "collectors take gRPC on port " + grpcPort + " and HTTP on " + httpPort
	switch port, isGRPC := t.speech(ctx, err), t.protocol == protocolGRPC; {
	case port == speaksPlainly:
		return "it does not speak TLS; write the endpoint as " + t.withScheme("http")
	case port == speaksTLS && t.url.Scheme == "http":
		return "that port speaks TLS; write the endpoint as " + t.withScheme("https")
	case port == speaksHTTP && isGRPC:
		return "that port speaks HTTP, not gRPC: " + ports + "; change the port, or use --protocol http"
	case port == speaksGRPC && !isGRPC:
		return "that port speaks gRPC, not HTTP: " + ports + "; change the port, or use --protocol grpc"
	case isGRPC && t.url.Port() == httpPort, !isGRPC && t.url.Port() == grpcPort:
		return "the protocol may not suit the port: " + ports
	}
	return ""
}

func (t target) speech(ctx context.Context, err error) speech {
	switch text := err.Error(); {
	case answeredPlainly().MatchString(text):
		return speaksPlainly
	case answeredSecurely().MatchString(text):
		return speaksTLS
	case answeredHTTP().MatchString(text):
		return speaksHTTP
	case answeredGRPC().MatchString(text):
		return speaksGRPC
	case t.url.Scheme == "http" && brokeOff(err) && !t.proxied():
		return t.probe(ctx)
	}
	return speaksUnknown
}

// brokeOff reports whether a connection was made, and ended with no whole answer. A server hangs up on
// the wrong protocol, and a client may notice that before it has read what the server said.
func brokeOff(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return false
	}
	if failure, ok := errors.AsType[net.Error](err); ok {
		return !failure.Timeout()
	}
	return strings.Contains(err.Error(), "connection error: ") && !strings.Contains(err.Error(), "while dialing")
}

func (t target) proxied() bool {
	u := *t.url
	if t.protocol == protocolGRPC {
		u.Scheme = "https" // gRPC goes by HTTPS_PROXY alone
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &u})
	return proxy != nil || err != nil
}

// probe starts a TLS handshake, which carries no data and makes any server show what it speaks.
// An answer in HTTP/1 settles nothing, since that port may take gRPC as well.
func (t target) probe(ctx context.Context) speech {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := (&tls.Dialer{Config: &tls.Config{NextProtos: []string{"h2", "http/1.1"}}}).DialContext(ctx, "tcp", t.address())
	if err == nil {
		_ = conn.Close()
		return speaksTLS
	}
	const frameType, settingsFrame = 3, 4 // HTTP/2 servers start with their settings
	if answer, ok := errors.AsType[tls.RecordHeaderError](err); ok && answer.RecordHeader[0] == 0 && answer.RecordHeader[frameType] == settingsFrame {
		return speaksGRPC
	}
	op, ok := errors.AsType[*net.OpError](err)
	alert := ok && op.Op == "remote error"
	if alert || errors.As(err, new(*tls.CertificateVerificationError)) {
		return speaksTLS
	}
	return speaksUnknown
}

func (t target) withScheme(scheme string) string {
	return (&url.URL{Scheme: scheme, Host: t.address(), Path: t.url.Path, RawPath: t.url.RawPath}).String()
}
