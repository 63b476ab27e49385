package main

import (
	"context"
	"net"
	"sync/atomic"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

// A sink is a collector that decodes spans, counts them and the kernels among them, and keeps nothing.
type sink struct {
	collectorpb.UnimplementedTraceServiceServer
	endpoint       string
	spans, kernels atomic.Int64
}

func startSink() (*sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &sink{endpoint: "http://" + listener.Addr().String()}
	server := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	return s, nil
}

func (s *sink) Export(_ context.Context, r *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	for _, resource := range r.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			s.spans.Add(int64(len(scope.Spans)))
			for _, span := range scope.Spans {
				if span.Name == "empty" {
					s.kernels.Add(1)
				}
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}
