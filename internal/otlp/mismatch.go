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

// A wireProtocol is the protocol that a port was found to speak.
type wireProtocol int

const (
	speaksUnknown wireProtocol = iota
	speaksCleartext
	speaksTLS
	speaksHTTP
	speaksGRPC
)

// These match the errors that the HTTP and gRPC clients give when the server speaks another protocol.
var (
	answeredInCleartext = lazy.Regexp(`does not look like a TLS handshake|HTTP response to HTTPS client`)
	answeredInTLS       = lazy.Regexp(`HTTP request (to an HTTPS server|was sent to HTTPS port)`)
	answeredHTTP        = lazy.Regexp(`server preface: http2: .*frame too large|looked like an HTTP/1.1 header`)
	answeredGRPC        = lazy.Regexp(`malformed HTTP (response|status code) "\\x00`)
)

// mismatchFix returns advice for the user if err shows that t's protocol does not suit its port, and otherwise "".
func (t target) mismatchFix(ctx context.Context, err error) string {
	const ports = "collectors take gRPC on port " + grpcPort + " and HTTP on " + httpPort
	switch port, isGRPC := t.portProtocol(ctx, err), t.protocol == protocolGRPC; {
	case port == speaksCleartext:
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

// portProtocol deduces from err which protocol t's port speaks. If the error does not tell, it may probe the port.
func (t target) portProtocol(ctx context.Context, err error) wireProtocol {
	switch text := err.Error(); {
	case answeredInCleartext().MatchString(text):
		return speaksCleartext
	case answeredInTLS().MatchString(text):
		return speaksTLS
	case answeredHTTP().MatchString(text):
		return speaksHTTP
	case answeredGRPC().MatchString(text):
		return speaksGRPC
	case t.url.Scheme == "http" && closedWithoutAnswer(err) && !t.proxied():
		return t.probe(ctx)
	}
	return speaksUnknown
}

// closedWithoutAnswer reports whether a connection was made, and ended without a whole answer. A server closes
// a connection that uses the wrong protocol, and the client may notice that before it has read the server's message.
func closedWithoutAnswer(err error) bool {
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
		u.Scheme = "https" // gRPC reads only HTTPS_PROXY
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &u})
	return proxy != nil || err != nil
}

// probe starts a TLS handshake, which carries no data and makes any server show what it speaks.
// An answer in HTTP/1 settles nothing, since that port may take gRPC as well.
func (t target) probe(ctx context.Context) wireProtocol {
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
