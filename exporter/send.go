package exporter

import (
	"cmp"
	"context"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// send delivers batches until the queue is closed and empty.
func (e *Exporter) send(ctx context.Context) {
	for b := e.next(0); b != nil; b = e.next(0) {
		e.deliver(ctx, b)
	}
}

func (e *Exporter) deliver(ctx context.Context, b *batch) {
	err := e.upload(ctx, b.request())
	if _, partial := rejectedSpans(err); err == nil || partial || e.spool == nil || !e.park(b, isTransient(err)) {
		e.finish(b, func() { e.stats.account(b.count, err) })
	}
}

func (e *Exporter) upload(ctx context.Context, request []*tracepb.ResourceSpans) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := e.client.UploadTraces(ctx, request)
	// One that is given up on may have been failing all along.
	if err != nil && (ctx.Err() == nil || isUnavailable(err)) {
		var explained error
		if e.config.explain != nil {
			explained = e.config.explain(ctx, err)
		}
		e.config.onError(cmp.Or(explained, err))
	}
	return err
}

// next returns the oldest batch, once more than that many bytes are queued, or nil at the end.
func (e *Exporter) next(above int) *batch {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.queue) == 0 || e.queued <= above {
		if e.closed {
			return nil
		}
		e.changed.Wait()
	}
	b := e.queue[0]
	e.queue[0], e.queue = nil, e.queue[1:]
	return b
}

// finish lets go of a batch, and runs account with e.mu held.
func (e *Exporter) finish(b *batch, account func()) {
	e.update(func() {
		account()
		e.queued -= b.size
	})
	b.reset()
	e.spare.Put(b)
}

func (s *Stats) account(batch Count, err error) {
	rejected, partial := rejectedSpans(err)
	if err != nil && !partial {
		s.Undelivered.add(batch)
		return
	}
	count := Count{rejected, min(rejected, batch.Weight)}
	if rejected >= batch.Spans {
		count = batch
	}
	s.Rejected.add(count)
	s.Sent.add(Count{batch.Spans - count.Spans, batch.Weight - count.Weight})
}
