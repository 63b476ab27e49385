package exporter

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/gpuspan/gpuspan/internal/otlp"
	"github.com/gpuspan/gpuspan/internal/store/spool"
)

const (
	defaultQueueSize = 64 << 20
	senders          = 4
	flushInterval    = 200 * time.Millisecond

	// Export may wait for room in the queue for this long in all, and regains that allowance at a tenth of
	// real time. So a burst loses nothing, while a collector that stays slow causes whole traces to be dropped.
	maxWaitAllowance = time.Second
)

// ErrNoCollector means that spans have nowhere to go. Either an OTEL_ variable turns them off, or no
// endpoint was configured and no trusted process listens at the default one. A process is trusted if it
// belongs to this user, to root or to a system account.
var ErrNoCollector = otlp.ErrNoCollector

// An Exporter queues spans and sends them in the background. It is safe for concurrent use.
type Exporter struct {
	config        config
	client        client
	round         time.Duration // for how long a request is retried before it is spooled
	spool         *spool.Spool  // nil without WithSpool
	cancelSending context.CancelFunc
	senders       sync.WaitGroup

	encoding      sync.Mutex    // is held through each Export, and guards the next three fields
	limits        *limiter      // nil if no variable sets a limit
	waitAllowance time.Duration // how long Export may still wait for room in the queue
	lastWait      time.Time     // when waitAllowance was last brought up to date

	spare sync.Pool // holds empty batches, whose buffers are reused

	mu       sync.Mutex
	changed  *sync.Cond
	filling  *batch      // the batch that Export is adding to, or nil
	timer    *time.Timer // queues that batch if it does not fill in time
	queue    []*batch
	toResend []spool.Entry // the spooled batches that OTLP allows to be sent again
	queued   int           // the bytes in the queue, and in the batches that are being sent
	tooLarge int           // the size of the smallest request that the collector has found too large
	closed   bool
	stats    Stats
}

// New returns an Exporter. If an endpoint was configured, the collector need not be running yet.
// Otherwise New looks for one at the default endpoint, and fails with [ErrNoCollector] if there is none.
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
	ctx, e.cancelSending = context.WithCancel(context.WithoutCancel(ctx))
	for range senders {
		e.senders.Go(func() { e.runSender(ctx) })
	}
	if e.spool != nil {
		e.senders.Go(func() { e.spoolOverflow(ctx) })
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

// Shutdown sends what is queued and releases e. If ctx is done first, the remaining spans are spooled or
// counted as undelivered, and Shutdown returns ctx's error. It may be called more than once.
func (e *Exporter) Shutdown(ctx context.Context) error {
	var repeated bool
	e.update(func() {
		repeated, e.closed = e.closed, true
		e.flush()
		e.timer.Stop()
	})
	stop := context.AfterFunc(ctx, e.cancelSending)
	e.senders.Wait()
	stop()
	if repeated {
		return nil
	}
	defer e.cancelSending()
	if e.spool != nil {
		e.spool.Close()
	}
	e.client.Close()
	return ctx.Err()
}
