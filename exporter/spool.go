package exporter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/otlp"
	"github.com/gpuspan/gpuspan/internal/store/spool"
)

// The oldest batches go to the spool once this share of the queue is taken.
const overflowShare = 4

// ErrNotSpooled is wrapped by the errors of a spool that is full, or whose disk has failed.
var ErrNotSpooled = errors.New("spans could not be kept on disk")

// overflow keeps the queue short for as long as the spool has room. Then the queue fills, and
// drops whole traces.
func (e *Exporter) overflow(ctx context.Context) {
	above := e.config.queueSize / overflowShare
	for b := e.next(above); b != nil; b = e.next(above) {
		if e.park(b.request(), true) {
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
			sleep(ctx, roundPause/4)
		}
	}
}

// park reports whether it has put a request in the spool. With again, this Exporter will resend it.
func (e *Exporter) park(r request, again bool) bool {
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
			e.parked = append(e.parked, entry)
		}
	})
	return true
}

// resend goes round the spool until nothing more can come to it.
func (e *Exporter) resend(ctx context.Context) {
	for {
		e.mu.Lock()
		for len(e.parked) == 0 && (!e.closed || e.queued > 0) {
			e.changed.Wait()
		}
		parked := e.parked
		e.mu.Unlock()
		if len(parked) == 0 || ctx.Err() != nil {
			return
		}
		rest, err := e.unpark(ctx, e.spool, parked[0])
		again := otlp.IsTransient(err)
		e.update(func() {
			e.parked = e.parked[1:]
			if again {
				e.parked = append(e.parked, rest)
			}
		})
		if again {
			sleep(ctx, pauseAfter(err, firstPause))
		}
	}
}

// unpark sends a batch that counts as spooled. After an error from the collector, the spans that it
// has not taken still do, and their entry is returned.
func (e *Exporter) unpark(ctx context.Context, from *spool.Spool, entry spool.Entry) (spool.Entry, error) {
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
	rest, failure := e.transmit(ctx, whole, func(part Count, rejected uint64) {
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
			_, err = e.unpark(ctx, s, entry)
		}
	}
	return nil
}
