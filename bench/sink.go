package main

import (
	"net"
	"os"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/gpuspan/gpuspan/internal/testkit/port"
)

// A sink is a collector that counts spans, takes metrics too, and keeps nothing. It decodes no
// span, or else it would fall behind, and the agent's spool would be measured.
type sink struct {
	endpoint    string
	closed      string   // an address at which nothing listens
	reservation *os.File // keeps other programs from taking that address
	spans       atomic.Int64
}

func startSink() (*sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &sink{endpoint: "http://" + listener.Addr().String()}
	if s.closed, s.reservation, err = port.Reserve(); err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(s.export))
	go func() { _ = server.Serve(listener) }()
	return s, nil
}

func (s *sink) export(_ any, stream grpc.ServerStream) error {
	var request emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(stream)
	if strings.Contains(method, "TraceService") {
		const resourceSpans, scopeSpans, spans = 1, 2, 2
		s.spans.Add(count(request.ProtoReflect().GetUnknown(), resourceSpans, scopeSpans, spans))
	}
	return stream.SendMsg(new(emptypb.Empty))
}

// count returns how many messages lie at the end of a path of fields.
func count(message []byte, path ...protowire.Number) (n int64) {
	if len(path) == 0 {
		return 1
	}
	for len(message) > 0 {
		field, _, size := protowire.ConsumeField(message)
		if field == path[0] {
			inner, _ := protowire.ConsumeBytes(message[protowire.SizeTag(field):])
			n += count(inner, path[1:]...)
		}
		message = message[size:]
	}
	return n
}
