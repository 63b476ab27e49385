package metrics

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/otlp"
)

const (
	defaultInterval = 10 * time.Second
	// lastWait is how long a replay, or the end of a run, waits for a backend that does not answer.
	lastWait = 2 * time.Second
)

// A Sender sends a Meter's counts from a goroutine of its own. Its methods are for one goroutine
// at a time.
type Sender struct {
	Meter
	exporter sdkmetric.Exporter
	patient  bool // it waits for the backend
	interval int64
	due      int64

	queue    chan *collection
	done     chan struct{}
	abandon  context.CancelFunc
	unwanted atomic.Bool
	failure  error // of the latest report; it belongs to send until done is closed
}

// NewSender returns nil if there is nowhere to send metrics. A live one skips a collection
// rather than wait for the backend. Failures go to onError.
func NewSender(ctx context.Context, live bool, warn func(string), onError func(error), options ...exporter.Option) (*Sender, error) {
	s := &Sender{patient: !live, interval: int64(defaultInterval)}
	var err error
	s.exporter, err = exporter.NewMetrics(ctx, options...)
	if errors.Is(err, exporter.ErrNoMetrics) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	text := strings.TrimSpace(os.Getenv("OTEL_METRIC_EXPORT_INTERVAL"))
	if text != "" {
		ms, err := strconv.ParseUint(text, 10, 32)
		if err == nil && ms > 0 {
			s.interval = int64(ms) * int64(time.Millisecond)
		} else {
			warn(fmt.Sprintf("ignoring OTEL_METRIC_EXPORT_INTERVAL=%.80q: give whole milliseconds, such as 10000", text))
		}
	}
	s.queue, s.done = make(chan *collection, 1), make(chan struct{})
	ctx, s.abandon = context.WithCancel(context.WithoutCancel(ctx))
	go s.send(ctx, onError)
	return s, nil
}

// Wanted is false for a nil Sender, and once the backend has said that it takes no metrics.
func (s *Sender) Wanted() bool { return s != nil && !s.unwanted.Load() }

// Tick sends the counts if they are due at now, a time on the events' clock.
func (s *Sender) Tick(now int64, state func() State) {
	if s.due == 0 {
		s.due = now + s.interval
	}
	if now < s.due || !s.patient && len(s.queue) > 0 {
		return
	}
	s.due = now + s.interval
	s.enqueue(state(), time.After(lastWait))
}

// enqueue waits for room until giveUp delivers. It then merges the counts with those that are
// waiting, so that no delta is lost, and no longer waits for the backend.
func (s *Sender) enqueue(state State, giveUp <-chan time.Time) {
	c := s.collectFor(state)
	select {
	case s.queue <- c:
		return
	case <-giveUp:
		s.patient = false
	}
	select {
	case waiting := <-s.queue:
		if c.temporality == metricdata.DeltaTemporality {
			c.include(waiting)
		}
	default:
	}
	s.queue <- c
}

func (s *Sender) collectFor(state State) *collection {
	return s.collect(state, s.exporter.Temporality(sdkmetric.InstrumentKindCounter))
}

// Close sends the last counts, unless state is nil, and releases s. It returns the error of the last report.
func (s *Sender) Close(ctx context.Context, state *State) error {
	// Spans may have taken all the time there was. The counts of their loss are worth a moment more.
	wait := lastWait
	if ctx.Err() != nil {
		ctx, wait = context.WithoutCancel(ctx), 150*time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(ctx, s.abandon)()
	if state != nil && s.Wanted() {
		// Prometheus keeps milliseconds, and refuses a whole export that gives a series a second value for one.
		last := *state
		last.Now = max(last.Now, s.collected+int64(time.Millisecond))
		s.enqueue(last, time.After(wait/2))
	}
	close(s.queue)
	defer s.abandon()
	select {
	case <-s.done:
		return s.failure
	case <-time.After(lastWait + time.Second):
		return errors.New("the last metrics were not sent, since their export does not end")
	}
}

func (s *Sender) send(ctx context.Context, onError func(error)) {
	defer close(s.done)
	defer func() { _ = s.exporter.Shutdown(context.WithoutCancel(ctx)) }()
	var unsent *collection // deltas that the next report must include
	for c := range s.queue {
		if unsent != nil {
			c.include(unsent)
		}
		unsent = s.report(ctx, c)
		if s.failure != nil {
			onError(s.failure)
		}
	}
}

// report sends a collection, and sets s.failure. It returns the collection if it holds deltas of
// which the backend has taken none.
func (s *Sender) report(ctx context.Context, c *collection) (unsent *collection) {
	s.failure = s.exporter.Export(ctx, &c.ResourceMetrics)
	switch {
	case errors.Is(s.failure, exporter.ErrNoMetrics):
		s.failure = nil
		s.unwanted.Store(true)
	case c.temporality == metricdata.DeltaTemporality && errors.As(s.failure, new(*otlp.Failure)):
		return c
	}
	return nil
}
