package exporter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/otlp"
	"github.com/gpuspan/gpuspan/internal/store/spool"
)

// The oldest batches go to the spool once more than one part in overflowShare of the queue is taken.
const overflowShare = 4

// ErrNotSpooled is wrapped by the errors of a spool that is full, or whose disk has failed.
var ErrNotSpooled = errors.New("spans could not be kept on disk")

// spoolOverflow moves the oldest batches to the spool, to keep the queue short. Once the spool is
// full, the queue fills up, and Export drops whole traces.
func (e *Exporter) spoolOverflow(ctx context.Context) {
	above := e.config.queueSize / overflowShare
	for b := e.next(above); b != nil; b = e.next(above) {
		if e.putInSpool(b.request(), true) {
			e.release(b)
			continue
		}
		var closed bool
		e.update(func() {
			closed = e.closed
			if !closed {
				e.queue = slices.Insert(e.queue, 0, b)
			}
		})
		if closed {
			e.deliver(ctx, b) // the senders may have gone
		} else {
			sleep(ctx, roundBackoff/4)
		}
	}
}

// putInSpool stores a request in the spool, and reports whether it could. If again is set, this Exporter
// will try to send the request again.
func (e *Exporter) putInSpool(r request, again bool) bool {
	if e.spool == nil {
		return false
	}
	encoded, err := r.encode()
	var entry spool.Entry
	if err == nil {
		entry, err = e.spool.Put(encoded, r.count.Spans, r.count.Weight)
	}
	if err != nil {
		e.config.onError(fmt.Errorf("%w: %w", ErrNotSpooled, err))
		return false
	}
	e.update(func() {
		e.stats.Spooled.add(r.count)
		if again {
			e.toResend = append(e.toResend, entry)
		}
	})
	return true
}

// resend sends the spooled batches in turn. It returns once none is left and none can be added, or when ctx is done.
func (e *Exporter) resend(ctx context.Context) {
	for {
		e.mu.Lock()
		for len(e.toResend) == 0 && (!e.closed || e.queued > 0) {
			e.changed.Wait()
		}
		pending := e.toResend
		e.mu.Unlock()
		if len(pending) == 0 || ctx.Err() != nil {
			return
		}
		rest, err := e.sendFromSpool(ctx, e.spool, pending[0])
		again := otlp.IsTransient(err)
		e.update(func() {
			e.toResend = e.toResend[1:]
			if again {
				e.toResend = append(e.toResend, rest)
			}
		})
		if again {
			sleep(ctx, backoffAfter(err, firstBackoff))
		}
	}
}

// sendFromSpool sends a batch that is counted as spooled. If the collector does not take all of it, the
// remaining spans stay in the spool, and their entry is returned with the error.
func (e *Exporter) sendFromSpool(ctx context.Context, from *spool.Spool, entry spool.Entry) (spool.Entry, error) {
	count := Count{entry.Spans, entry.Weight}
	var whole request
	encoded, err := from.Read(entry)
	if err == nil {
		whole, err = wrapRequest(encoded, count)
	}
	if err != nil {
		e.config.onError(fmt.Errorf("%w: %w", ErrNotSpooled, err))
		e.update(func() {
			e.stats.Spooled.subtract(count)
			e.stats.Undelivered.add(count)
		})
		return entry, err
	}
	rest, failure := e.sendInParts(ctx, whole, func(part Count, rejected uint64) {
		e.stats.Spooled.subtract(part)
		e.stats.addTaken(part, rejected)
	})
	switch {
	case failure == nil:
		from.Remove(entry)
	case rest.count.Spans < count.Spans:
		if encoded, err = rest.encode(); err == nil {
			entry, err = from.Replace(entry, encoded, rest.count.Spans, rest.count.Weight)
		}
		if err != nil { // the whole batch stays on disk, and is left for a later SendSpool
			e.config.onError(fmt.Errorf("%w: %w", ErrNotSpooled, err))
			return entry, err
		}
	}
	return entry, failure
}

// SendSpool sends what an earlier Exporter left in its spool, and deletes what the collector has
// taken. It stops at the first batch for which the collector is out of reach. [Exporter.Stats]
// counts what is left as spooled.
func (e *Exporter) SendSpool(ctx context.Context, folder string) error {
	s, entries, err := spool.Open(folder)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, entry := range entries {
		e.update(func() { e.stats.Spooled.add(Count{entry.Spans, entry.Weight}) })
		if !otlp.IsTransient(err) && ctx.Err() == nil {
			_, err = e.sendFromSpool(ctx, s, entry)
		}
	}
	return nil
}
