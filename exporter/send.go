package exporter

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/gpuspan/gpuspan/internal/otlp"
)

const (
	// A round is a series of attempts at one request. It lasts as long as OTEL_EXPORTER_OTLP_TIMEOUT, but no longer than this.
	longestRound = 30 * time.Second
	// The wait between two attempts doubles from firstBackoff up to longestBackoff.
	firstBackoff, longestBackoff = 200 * time.Millisecond, 2 * time.Second
	// roundBackoff is the wait between two rounds.
	roundBackoff = time.Second

	// A collector that finds one span of this size too large will take nothing at all.
	smallSpan = 1 << 10
	// Batches are never cut smaller than this, whatever the collector has refused.
	smallestBatch = 16 << 10
)

// A client makes one attempt at a request. Its errors mean what those of [otlp.Client] do.
type client interface {
	ExportSpans(ctx context.Context, spans []*tracepb.ResourceSpans) error
	String() string
	Close()
}

// runSender delivers batches until the queue is closed and empty.
func (e *Exporter) runSender(ctx context.Context) {
	for b := e.next(0); b != nil; b = e.next(0) {
		e.deliver(ctx, b)
	}
}

// deliver sends a batch, or else spools it. If neither can be done while the collector is out of
// reach, the batch waits in memory, and gets its last round after Shutdown has been called.
func (e *Exporter) deliver(ctx context.Context, b *batch) {
	defer e.release(b)
	for rest := b.request(); ; {
		lastRound := e.isClosed()
		var err error
		rest, err = e.sendInParts(ctx, rest, e.stats.addTaken)
		if err == nil || e.putInSpool(rest, otlp.IsTransient(err)) {
			return
		}
		if lastRound || !otlp.IsTransient(err) || !sleep(ctx, backoffAfter(err, roundBackoff)) {
			e.update(func() { e.stats.Undelivered.add(rest.count) })
			return
		}
	}
}

// sendInParts sends a request, and splits it for as long as the collector finds it too large. It calls taken,
// with e.mu held, for each part that the collector takes. After an error, rest holds the spans that were not taken.
func (e *Exporter) sendInParts(ctx context.Context, whole request, taken func(part Count, rejected uint64)) (rest request, failure error) {
	for parts := []request{whole}; len(parts) > 0; {
		part := parts[0]
		parts = parts[1:]
		if ctx.Err() != nil {
			rest.join(append(parts, part)...)
			return rest, ctx.Err()
		}
		halves, err := e.sendOrSplit(ctx, part)
		if err != nil {
			e.config.onError(err)
		}
		partial, isPartial := errors.AsType[*otlp.Partial](err)
		switch {
		case halves != nil:
			parts = slices.Concat(halves, parts)
		case err == nil:
			e.update(func() { taken(part.count, 0) })
		case isPartial:
			e.update(func() { taken(part.count, partial.Rejected) })
		case otlp.IsTooLarge(err) && part.size > smallSpan: // the other parts may still pass
			rest.join(part)
			failure = err
		default:
			rest.join(append(parts, part)...)
			return rest, err
		}
	}
	return rest, failure
}

// sendOrSplit sends r. If the collector finds r too large, or has refused a smaller request for its size,
// it returns r's two halves instead.
func (e *Exporter) sendOrSplit(ctx context.Context, r request) (halves []request, err error) {
	e.mu.Lock()
	mayPass := r.size < e.tooLarge
	e.mu.Unlock()
	if mayPass || r.count.Spans < 2 {
		err = e.sendWithRetries(ctx, r)
		if !otlp.IsTooLarge(err) || r.count.Spans < 2 {
			return nil, err
		}
		e.update(func() { e.tooLarge = min(e.tooLarge, max(r.size, 2*smallestBatch)) })
	}
	return r.split()
}

// sendWithRetries makes one round of attempts at a request.
func (e *Exporter) sendWithRetries(ctx context.Context, r request) error {
	deadline := time.Now().Add(e.round)
	var previous error
	for backoff := firstBackoff; ; backoff = min(2*backoff, longestBackoff) {
		err := e.client.ExportSpans(ctx, r.groups)
		failure, failed := errors.AsType[*otlp.Failure](err)
		if !failed || !failure.Transient || failure.Misconfigured {
			return err
		}
		if ctx.Err() != nil {
			return cmp.Or(previous, err) // an attempt that was cut short says less about the cause
		}
		wait := backoffAfter(err, backoff/2+rand.N(backoff))
		if wait > time.Until(deadline) || !sleep(ctx, wait) {
			return err
		}
		previous = err
	}
}

// backoffAfter returns the usual wait, or the one that the collector has asked for if that is longer.
func backoffAfter(err error, usual time.Duration) time.Duration {
	if failure, ok := errors.AsType[*otlp.Failure](err); ok {
		return max(usual, time.Until(failure.NotBefore))
	}
	return usual
}

// sleep reports whether d has passed before ctx was done.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
