package exporter

import (
	"io"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

type config struct {
	endpoint, protocol string
	sdk                sdktrace.SpanExporter
	lines              io.Writer
	blocking           bool
	onError            func(error)
	queueSize          int
	spool              string
	spoolSize          int64
}

func newConfig(options []Option) config {
	c := config{queueSize: defaultQueueSize}
	for _, o := range options {
		if o != nil {
			o(&c)
		}
	}
	if c.onError == nil {
		c.onError = func(error) {}
	}
	return c
}

func (c *config) collector() otlp.Config {
	return otlp.Config{Endpoint: c.endpoint, Protocol: c.protocol, Warn: c.onError}
}

// An Option configures an [Exporter].
type Option func(*config)

// WithEndpoint sets the collector's URL. Under any protocol, http:// is unencrypted and https:// uses TLS.
// A URL without a scheme is unencrypted if it names this machine, and otherwise uses TLS. Over HTTP,
// an empty path stands for /v1/traces.
func WithEndpoint(url string) Option { return func(c *config) { c.endpoint = url } }

// WithProtocol chooses "grpc", "http/protobuf" (or "http") or "http/json". The default is gRPC,
// unless the endpoint's port is 4318 or its path ends in /v1/traces.
func WithProtocol(protocol string) Option { return func(c *config) { c.protocol = protocol } }

// WithSpanExporter sends spans to one of the SDK's exporters in place of a collector, which is
// several times slower. Its ExportSpans is called by one goroutine at a time, and its Shutdown is
// left to the caller. [Exporter.Shutdown] does not wait beyond its context for a call to return.
func WithSpanExporter(e sdktrace.SpanExporter) Option { return func(c *config) { c.sdk = e } }

// WithJSONLines writes spans to w in place of a collector: on each line, one request in OTLP's JSON.
func WithJSONLines(w io.Writer) Option { return func(c *config) { c.lines = w } }

// WithBlocking makes [Exporter.Export] wait for room in the queue for as long as it takes.
func WithBlocking() Option { return func(c *config) { c.blocking = true } }

// WithSpool keeps undelivered batches on disk, in a new and private folder, up to that many bytes. A batch
// goes there if sending it fails, or if the queue is filling up. It is sent again if OTLP allows a retry, and
// whatever remains at the end stays for [Exporter.SendSpool]. A batch whose answer was lost may arrive twice.
// All the spools in gpuspan's state folder count towards the limit together.
func WithSpool(folder string, bytes int64) Option {
	return func(c *config) { c.spool, c.spoolSize = folder, bytes }
}

// WithErrorHandler sets a function that is called, from any goroutine, with each failure to deliver a batch.
// [New] and [NewMetrics] also call it for each OTEL_ variable that they ignore.
func WithErrorHandler(handle func(error)) Option { return func(c *config) { c.onError = handle } }
