package exporter

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// What the clients say when the other end speaks something else.
var (
	answeredPlainly = lazy.Regexp(`does not look like a TLS handshake|HTTP response to HTTPS client`)
	answeredHTTP    = lazy.Regexp(`server preface: http2: .*frame too large|looked like an HTTP/1.1 header`)
	answeredGRPC    = lazy.Regexp(`malformed HTTP (response|status code) "\\x00`)
)

// mixUp returns the cure, if err shows that t has the wrong protocol for its port.
func (t target) mixUp(err error) string {
	const ports = "collectors take gRPC on port " + grpcPort + " and HTTP on " + httpPort
	switch text, isGRPC := err.Error(), t.protocol == protocolGRPC; {
	case answeredPlainly().MatchString(text):
		return "it does not speak TLS; write the endpoint as http://" + t.url.Host
	case isGRPC && answeredHTTP().MatchString(text):
		return "that port speaks HTTP, not gRPC: " + ports + "; change the port, or use --protocol http"
	case !isGRPC && answeredGRPC().MatchString(text):
		return "that port speaks gRPC, not HTTP: " + ports + "; change the port, or use --protocol grpc"
	case isGRPC && t.url.Port() == httpPort, !isGRPC && t.url.Port() == grpcPort:
		return "the protocol may not suit the port: " + ports
	}
	return ""
}

// explain puts the cure of a mix-up in front of err.
func (t target) explain(err error) error {
	if cure := t.mixUp(err); cure != "" {
		return fmt.Errorf("%s (%w)", cure, err)
	}
	return err
}

// reportMixUps tells of one at the first attempt, since gRPC retries for longer than most runs wait.
func (t target) reportMixUps(report func(error)) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if err != nil && ctx.Err() == nil && isTransient(err) && t.mixUp(err) != "" {
			report(err)
		}
		return err
	})
}
