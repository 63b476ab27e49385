package exporter

import "context"

// send delivers batches until the queue is closed and empty.
func (e *Exporter) send(ctx context.Context) {
	for b := e.next(); b != nil; b = e.next() {
		err := ctx.Err()
		if err == nil {
			if err = e.client.UploadTraces(ctx, b.request()); err != nil {
				e.config.onError(err)
			}
		}
		e.update(func() {
			e.stats.account(b.count, err)
			e.queued -= b.size
			if len(e.spare) <= senders {
				b.reset()
				e.spare = append(e.spare, b)
			}
		})
	}
}

func (e *Exporter) next() *batch {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.queue) == 0 {
		if e.closed {
			return nil
		}
		e.changed.Wait()
	}
	b := e.queue[0]
	e.queue[0], e.queue = nil, e.queue[1:]
	return b
}

func (s *Stats) account(batch Count, err error) {
	var rejected Count
	if err != nil {
		n, partial := rejectedSpans(err)
		if !partial {
			s.Undelivered.add(batch)
			return
		}
		rejected = Count{n, min(n, batch.Weight)}
		if n >= batch.Spans {
			rejected = batch
		}
	}
	s.Rejected.add(rejected)
	s.Sent.add(Count{batch.Spans - rejected.Spans, batch.Weight - rejected.Weight})
}
