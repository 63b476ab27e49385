package exporter

import (
	"context"
	"iter"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/gpuspan/gpuspan/internal/otlp"
	"github.com/gpuspan/gpuspan/internal/store/spool"
)

const (
	defaultQueueSize = 64 << 20
	senders          = 4
	flushInterval    = 200 * time.Millisecond

	// Export may wait this long for room, and earns the time back at a tenth of real time.
	// That rides out a burst, while a collector that stays slow costs whole traces.
	maxPatience = time.Second
)

// ErrNoCollector means that no endpoint was configured and that nothing of this user's, root's or a
// system account's listens at the default one, or that an OTEL_ variable turns spans off.
var ErrNoCollector = otlp.ErrNoCollector

// Count is a number of spans and the sum of their weights.
type Count struct {
	Spans, Weight uint64
}

func (c *Count) add(d Count) {
	c.Spans += d.Spans
	c.Weight += d.Weight
}

func (c *Count) subtract(d Count) {
	c.Spans -= d.Spans
	c.Weight -= d.Weight
}

// Stats says what became of the spans given to an [Exporter]. After [Exporter.Shutdown], every
// span is in exactly one field. If a batch had to be split, its weight is shared out evenly among its spans.
type Stats struct {
	Sent        Count // the collector accepted them
	Spooled     Count // they wait on disk; see [WithSpool]
	Dropped     Count // the queue was full
	Rejected    Count // over 2 MiB, or refused one by one; the collector's count is taken as their weight
	Undelivered Count // their batch failed for good, or Shutdown ran out of time
}

// An Exporter queues spans and sends them in the background. It is safe for concurrent use.
type Exporter struct {
	config  config
	client  client
	round   time.Duration // for how long a request is retried before it is spooled
	spool   *spool.Spool  // or nil
	abandon context.CancelFunc
	senders sync.WaitGroup

	encoding sync.Mutex // held through each Export; guards the next three
	limits   *limiter   // or nil
	patience time.Duration
	waited   time.Time

	spare sync.Pool // of batches

	mu       sync.Mutex
	changed  *sync.Cond
	filling  *batch
	timer    *time.Timer
	queue    []*batch
	parked   []spool.Entry // that may be sent again
	queued   int           // bytes, with those being sent
	tooLarge int           // the size of the smallest request that the collector has found too large
	closed   bool
	stats    Stats
}

// New returns an Exporter. A collector that was named need not be up yet. If none was named,
// New looks for one at the default endpoint, and fails with [ErrNoCollector] if there is none.
func New(ctx context.Context, options ...Option) (*Exporter, error) {
	c := newConfig(options)
	e := &Exporter{config: c, round: longestRound, tooLarge: math.MaxInt}
	switch {
	case c.sdk != nil:
		e.client = newSDKClient(c.sdk)
	case c.lines != nil:
		e.client = &linesClient{out: c.lines}
	default:
		collector, err := otlp.NewTraces(ctx, c.collector())
		if err != nil {
			return nil, err
		}
		e.client = collector
		if collector.Timeout() > 0 {
			e.round = min(e.round, collector.Timeout())
		}
	}
	limits := otlp.ReadLimits(c.onError)
	if limits != nil {
		e.limits = &limiter{Limits: *limits}
	}
	e.start(ctx)
	return e, nil
}

func (e *Exporter) start(ctx context.Context) {
	c := &e.config
	if c.spool != "" {
		e.spool = spool.New(c.spool, c.spoolSize)
	}
	e.changed = sync.NewCond(&e.mu)
	e.timer = time.AfterFunc(flushInterval, func() { e.update(e.flush) })
	ctx, e.abandon = context.WithCancel(context.WithoutCancel(ctx))
	for range senders {
		e.senders.Go(func() { e.send(ctx) })
	}
	if e.spool != nil {
		e.senders.Go(func() { e.overflow(ctx) })
		e.senders.Go(func() { e.resend(ctx) })
	}
}

// String says where the spans go.
func (e *Exporter) String() string { return e.client.String() }

// Stats returns the counts so far.
func (e *Exporter) Stats() Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.stats
}

// Export queues a trace: all of its spans or, if 64 MiB are waiting already, none. It waits for
// room for a second at most. Each Span may be reused as soon as it has been yielded.
// The iterator must not call e's methods.
func (e *Exporter) Export(trace iter.Seq[*Span]) {
	e.encoding.Lock()
	defer e.encoding.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	admitted := e.admit()
	for s := range trace {
		switch {
		case !admitted:
			e.stats.Dropped.add(Count{1, s.Weight})
		case e.closed:
			e.stats.Undelivered.add(Count{1, s.Weight})
		case !e.add(s):
			e.stats.Rejected.add(Count{1, s.Weight})
		case e.filling == nil: // so that a sender can take the full batch
			e.mu.Unlock()
			runtime.Gosched()
			e.mu.Lock()
		}
	}
}

// admit needs e.mu held.
func (e *Exporter) admit() bool {
	full := func() bool { return e.queued >= e.config.queueSize && !e.closed }
	if !full() {
		return true
	}
	if e.config.blocking {
		for full() {
			e.changed.Wait()
		}
		return true
	}
	began := time.Now()
	e.patience = min(e.patience+began.Sub(e.waited)/10, maxPatience)
	e.waited = began
	if e.patience < time.Millisecond {
		return false
	}
	defer time.AfterFunc(e.patience, func() { e.update(func() {}) }).Stop()
	for full() && time.Since(began) < e.patience {
		e.changed.Wait()
	}
	e.waited = time.Now()
	e.patience -= e.waited.Sub(began)
	return !full()
}

// update runs f with e.mu held, and wakes whoever waits for a change.
func (e *Exporter) update(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f()
	e.changed.Broadcast()
}

func (e *Exporter) isClosed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.closed
}

// add and flush need e.mu held.
func (e *Exporter) add(s *Span) (fits bool) {
	if e.filling == nil {
		e.filling, _ = e.spare.Get().(*batch)
		if e.filling == nil {
			e.filling = new(batch)
		}
		e.timer.Reset(flushInterval)
	}
	fits = e.filling.add(s, e.limits)
	if e.filling.size >= min(batchSize, e.tooLarge/2) {
		e.flush()
		e.changed.Broadcast()
	}
	return fits
}

func (e *Exporter) flush() {
	if e.filling != nil && e.filling.count.Spans == 0 {
		e.filling = nil
	} else if e.filling != nil {
		e.queue = append(e.queue, e.filling)
		e.queued += e.filling.size
		e.filling = nil
	}
}

// Shutdown sends what is queued and releases e. When ctx is done first, the rest is spooled or
// counts as undelivered, and Shutdown returns ctx's error. It may be called again.
func (e *Exporter) Shutdown(ctx context.Context) error {
	var repeated bool
	e.update(func() {
		repeated, e.closed = e.closed, true
		e.flush()
		e.timer.Stop()
	})
	stop := context.AfterFunc(ctx, e.abandon)
	e.senders.Wait()
	stop()
	if repeated {
		return nil
	}
	defer e.abandon()
	if e.spool != nil {
		e.spool.Close()
	}
	e.client.Close()
	return ctx.Err()
}
