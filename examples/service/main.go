// Command service is an HTTP inference service whose kernels appear in each request's trace.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/gpuspan/gpuspan/agent"
	"github.com/gpuspan/gpuspan/examples/internal/cuda"
	"github.com/gpuspan/gpuspan/nvtx"
)

const (
	width     = 256 // values a token
	maxTokens = 4096
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) (err error) {
	ctx := context.Background()
	gpuspan, err := agent.Start(ctx, agent.WithSummary(os.Stderr)) // leaves the work to gpuspan run, if under it
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gpuspan.Shutdown(ctx)) }()

	exporter, err := otlptracegrpc.New(ctx)
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	defer func() { err = errors.Join(err, provider.Shutdown(ctx)) }()

	var m model
	nvtx.Do(ctx, "load model", func(context.Context) { err = m.load() })
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /infer", m.serve)
	return serve(address, otelhttp.NewHandler(mux, "infer",
		otelhttp.WithTracerProvider(provider), otelhttp.WithPropagators(propagation.TraceContext{})))
}

// serve returns once it has been interrupted and the last request is answered.
func serve(address string, handler http.Handler) error {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("Try http://%s/infer?tokens=8\n", listener.Addr())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener); stop() }()
	<-interrupted.Done()
	return server.Shutdown(context.Background())
}

// A model of one layer, which adds a bias.
type model struct {
	device cuda.Device
	bias   cuda.Vector
}

func (m *model) load() (err error) {
	if m.device, err = cuda.Open(); err != nil {
		log.Printf("No GPU (%v). Serving from the CPU, so traces will have ranges alone.", err)
	}
	m.bias, err = m.device.Upload(slices.Repeat([]float32{0.5}, maxTokens*width))
	return err
}

func (m *model) serve(w http.ResponseWriter, r *http.Request) {
	tokens, err := strconv.Atoi(r.FormValue("tokens"))
	if err != nil || tokens < 1 || tokens > maxTokens {
		http.Error(w, fmt.Sprint("tokens must be from 1 to ", maxTokens), http.StatusBadRequest)
		return
	}
	ctx, request := nvtx.Start(r.Context(), "predict", nvtx.WithPayload(tokens))
	defer request.End()

	input := slices.Repeat([]float32{1}, tokens*width)
	var output []float32
	nvtx.Do(ctx, "infer", func(context.Context) { output, err = m.infer(input) })
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, output[len(output)-1])
}

func (m *model) infer(input []float32) ([]float32, error) {
	v, err := m.device.Upload(input)
	if err == nil {
		err = m.device.Add(v, m.bias)
	}
	if err != nil {
		m.device.Free(v)
		return nil, err
	}
	return m.device.Download(v)
}
