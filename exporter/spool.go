package exporter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gpuspan/gpuspan/internal/spool"
)

const (
	// The oldest batches go to the spool once this share of the queue is taken.
	overflowShare = 4
	// The clients have retried for some seconds by the time that a batch fails.
	resendPause = time.Second
)

// overflow keeps the queue short for as long as the spool has room. Then the queue fills, and
// drops whole traces.
func (e *Exporter) overflow(ctx context.Context) {
	above := e.config.queueSize / overflowShare
	for b := e.next(above); b != nil; b = e.next(above) {
		if e.park(b, true) {
			continue
		}
		var closed bool
		if e.update(func() {
			if closed = e.closed; !closed {
				e.queue = slices.Insert(e.queue, 0, b)
			}
		}); closed {
			e.deliver(ctx, b) // the senders may have gone
		} else {
			sleep(ctx, resendPause/4)
		}
	}
}

// park moves a batch to the spool, if it can.
func (e *Exporter) park(b *batch, again bool) bool {
	request, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: b.request()})
	var entry spool.Entry
	if err == nil {
		entry, err = e.spool.Put(request, b.count.Spans, b.count.Weight)
	}
	if err != nil {
		e.config.onError(fmt.Errorf("%w: %w", ErrNotSpooled, err))
		return false
	}
	e.finish(b, func() {
		if e.stats.Spooled.add(b.count); again {
			e.parked = append(e.parked, entry)
		}
	})
	return true
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// resend goes round the spool until nothing more can come to it.
func (e *Exporter) resend(ctx context.Context) {
	for pause := resendPause; ; {
		e.mu.Lock()
		for len(e.parked) == 0 && (!e.closed || e.queued > 0) {
			e.changed.Wait()
		}
		parked := e.parked
		e.mu.Unlock()
		if len(parked) == 0 || ctx.Err() != nil {
			return
		}
		began := time.Now()
		again := isTransient(e.unpark(ctx, e.spool, parked[0]))
		e.update(func() {
			if e.parked = e.parked[1:]; again {
				e.parked = append(e.parked, parked[0])
			}
		})
		switch {
		case !again:
			pause = resendPause
		case time.Since(began) < resendPause: // the client did not wait, perhaps as the collector asked for too long
			pause = min(2*pause, time.Minute)
			sleep(ctx, pause)
		}
	}
}

// unpark sends a batch that counts as spooled. After an error it still does, unless it was damaged.
func (e *Exporter) unpark(ctx context.Context, from *spool.Spool, entry spool.Entry) error {
	var request []*tracepb.ResourceSpans
	encoded, damage := from.Read(entry)
	if damage == nil {
		request, damage = wrapResources(encoded)
	}
	err := damage
	if damage != nil {
		e.config.onError(fmt.Errorf("%w: %w", ErrNotSpooled, damage))
	} else if err = e.upload(ctx, request); err != nil {
		if _, partial := rejectedSpans(err); !partial {
			return err
		}
	}
	if damage == nil {
		from.Remove(entry)
	}
	e.update(func() {
		e.stats.Spooled = Count{e.stats.Spooled.Spans - entry.Spans, e.stats.Spooled.Weight - entry.Weight}
		e.stats.account(Count{entry.Spans, entry.Weight}, err)
	})
	return nil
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
		if !isTransient(err) {
			err = e.unpark(ctx, s, entry)
		}
	}
	return nil
}

// ErrNotSpooled is wrapped by the errors of a spool that is full, or whose disk has failed.
var ErrNotSpooled = errors.New("spans could not be kept on disk")
