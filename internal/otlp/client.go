// Package otlp talks to a collector. It finds one by the OTEL_ variables, makes single attempts at
// requests over gRPC or HTTP, and says what each answer means. Package exporter queues and retries.
//
// The SDK's clients are not used, because they take any web page for an acceptance, drop a URL's
// query, and give the cause of a failure only as text.
package otlp

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gpuspan/gpuspan/internal/display"
)

const userAgent = "gpuspan"

// A signal is a kind of data, with its own variables, HTTP path and gRPC method.
type signal struct{ name, path, method string }

var (
	traces  = signal{"TRACES", "/v1/traces", "/opentelemetry.proto.collector.trace.v1.TraceService/Export"}
	metrics = signal{"METRICS", "/v1/metrics", "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"}
)

// Config holds the settings from flags or options. They take precedence over the variables.
type Config struct {
	Endpoint, Protocol string
	Warn               func(error) // is called with an [Ignored] for each variable that has no effect; it must not be nil

	defaultPort string // stands in for OTLP's own ports in tests
}

// A transport makes one attempt at a request, and fills in the collector's answer.
type transport interface {
	call(ctx context.Context, request, answer proto.Message) *Failure
	close()
}

// A Client sends one signal to one collector. It is safe for concurrent use.
type Client struct {
	target    target
	settings  settings
	transport transport
	throttled atomic.Pointer[Failure] // the answer whose requested wait ends last, if any has asked for one
}

// NewTraces returns a Client for spans. It fails with [ErrNoCollector] if there is nowhere to send
// them, with [Unusable] if a variable is wrong, and with another error if the Config is wrong.
func NewTraces(ctx context.Context, c Config) (*Client, error) {
	env := environment{traces, c.Warn}
	for _, off := range []string{env.sdkDisabled(), env.otherExporter()} {
		switch {
		case off == "":
		case c.Endpoint == "":
			return nil, fmt.Errorf("%w is used, since %s", ErrNoCollector, off)
		default:
			c.Warn(Ignored(off + ", but spans are sent, since --endpoint wins; --endpoint none sends nothing"))
		}
	}
	t, err := env.resolve(c)
	if err != nil {
		return nil, err
	}
	return newClient(ctx, env, t)
}

func newClient(ctx context.Context, env environment, t target) (*Client, error) {
	s, err := env.settings(t)
	if err != nil {
		return nil, err
	}
	if t.defaulted {
		if err := findLocalCollector(ctx, t.url.Host); err != nil {
			return nil, err
		}
	}
	c := &Client{target: t, settings: s}
	if t.protocol != protocolGRPC {
		c.transport = newHTTP(t, s)
	} else if c.transport, err = newGRPC(t, s, env.method); err != nil {
		return nil, fmt.Errorf("exporting to %s: %w", t, err)
	}
	return c, nil
}

// String names the collector and the protocol.
func (c *Client) String() string { return c.target.String() }

// Timeout returns how long an attempt may take. Zero means no limit.
func (c *Client) Timeout() time.Duration { return c.settings.timeout }

// Close releases the connections.
func (c *Client) Close() { c.transport.close() }

// ExportSpans makes one attempt to send spans. Its error is a [*Partial] if the collector has taken the
// request but has rejected some spans or sent a warning. Any other error is a [*Failure].
func (c *Client) ExportSpans(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	var answer collectorpb.ExportTraceServiceResponse
	if err := c.call(ctx, &collectorpb.ExportTraceServiceRequest{ResourceSpans: spans}, &answer); err != nil {
		return err
	}
	return c.partial(answer.PartialSuccess.GetRejectedSpans(), "span", answer.PartialSuccess.GetErrorMessage())
}

// call makes one attempt at a request. While a wait that the collector has asked for is still running, it
// sends nothing, and returns the answer that asked for the wait.
func (c *Client) call(ctx context.Context, request, answer proto.Message) error {
	throttled := c.throttled.Load()
	if throttled != nil && time.Now().Before(throttled.NotBefore) {
		return throttled
	}
	attempt, began := ctx, time.Now()
	if c.settings.timeout > 0 {
		var cancel context.CancelFunc
		attempt, cancel = context.WithTimeout(ctx, c.settings.timeout)
		defer cancel()
	}
	failure := c.transport.call(attempt, request, answer)
	switch {
	case failure == nil:
		return nil
	case failure.Transient && attempt.Err() != nil:
		waited := display.Duration(int64(time.Since(began)))
		return &Failure{text: "it had not answered after " + waited, cause: attempt.Err(), Transient: true}
	}
	c.describe(ctx, failure)
	for !failure.NotBefore.IsZero() && (throttled == nil || failure.NotBefore.After(throttled.NotBefore)) && !c.throttled.CompareAndSwap(throttled, failure) {
		throttled = c.throttled.Load()
	}
	return failure
}

// describe sets a failure's text. If the protocol does not suit the port, the text says how to fix that.
func (c *Client) describe(ctx context.Context, f *Failure) {
	f.text = c.settings.excerpt(f.cause.Error())
	wait := time.Until(f.NotBefore).Round(time.Second)
	if wait > 0 {
		f.text = fmt.Sprintf("it asks for a wait of %v (%s)", wait, f.text)
	}
	fix := c.target.mismatchFix(ctx, f.cause)
	if fix != "" {
		f.text, f.Misconfigured = fmt.Sprintf("%s (%s)", fix, f.text), true
	}
}

func (c *Client) partial(rejected int64, noun, message string) error {
	p := &Partial{Rejected: uint64(max(rejected, 0))}
	switch {
	case rejected > 0:
		p.text = fmt.Sprintf("it rejected %s: %s", display.Counted(p.Rejected, noun), c.settings.excerpt(message))
	case message != "":
		p.text = "it warns: " + c.settings.excerpt(message)
	default:
		return nil
	}
	return p
}
