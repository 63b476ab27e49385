package otlp

import (
	"context"
	"net"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

type grpcTransport struct {
	conn    *grpc.ClientConn
	method  string
	headers metadata.MD
}

func newGRPC(t target, s settings, method string) (*grpcTransport, error) {
	security := insecure.NewCredentials()
	if s.tls != nil {
		security = credentials.NewTLS(s.tls)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(security), grpc.WithUserAgent(userAgent),
		// By default, a collector that has been down for long is found again only after two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
		// By default, a batch takes 32 system calls.
		grpc.WithWriteBufferSize(256 << 10),
	}
	if s.gzip {
		options = append(options, grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))
	}
	resolver := "dns:///"
	if t.defaulted {
		resolver = "passthrough:///"
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dialLocal(ctx, "tcp", address)
		}))
	}
	conn, err := grpc.NewClient(resolver+strings.ReplaceAll(t.url.Host, "%", "%25"), options...)
	return &grpcTransport{conn, method, metadata.New(s.headers)}, err
}

func (g *grpcTransport) close() { _ = g.conn.Close() }

func (g *grpcTransport) call(ctx context.Context, request, answer proto.Message) *Failure {
	err := g.conn.Invoke(metadata.NewOutgoingContext(ctx, g.headers), g.method, request, answer)
	if err == nil {
		return nil
	}
	f, s := &Failure{cause: err}, status.Convert(err)
	var retry *errdetails.RetryInfo
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			retry = info
		}
	}
	switch s.Code() {
	case codes.Canceled, codes.DeadlineExceeded, codes.Aborted, codes.Unavailable, codes.DataLoss:
		f.Transient = true
	case codes.Unimplemented:
		f.unsupported = true
	default:
		// Servers and proxies differ in the code that they give for a message's size.
		f.tooLarge = retry == nil && saysTooLarge().MatchString(s.Message())
		f.Transient = s.Code() == codes.OutOfRange && !f.tooLarge || s.Code() == codes.ResourceExhausted && retry != nil
	}
	if f.Transient && retry != nil {
		f.NotBefore = time.Now().Add(retry.RetryDelay.AsDuration())
	}
	return f
}
