package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/otlp"
	"github.com/gpuspan/gpuspan/internal/output/otlp/metrics"
)

// troubles tells the user of an exporter's errors: the first of each kind, since the others mostly repeat it.
type troubles struct {
	log                                    *logger
	collector                              fmt.Stringer // set before anything is sent
	ofSpans, ofAnswers, ofSpool, ofMetrics sync.Once
	ofAbsence                              sync.Once
	spansFailed                            atomic.Bool
	outOfReach                             atomic.Bool // the latest failure was one that OTLP would retry
}

func (t *troubles) handle(err error) {
	tell := func() { t.log.warn("sending to %s: %v", t.collector, err) }
	switch {
	case errors.As(err, new(otlp.Ignored)):
		t.log.warn("%v", err)
	case errors.Is(err, exporter.ErrNotSpooled):
		t.ofSpool.Do(func() { t.log.warn("%v; see --spool-size, and the disk of XDG_STATE_HOME", err) })
	case errors.As(err, new(*otlp.Partial)):
		t.ofAnswers.Do(tell)
	default:
		t.spansFailed.Store(true)
		t.outOfReach.Store(otlp.IsTransient(err))
		t.ofSpans.Do(tell)
	}
}

// handleMetrics keeps quiet if spans have failed too, since the cause is then usually the same.
func (t *troubles) handleMetrics(err error) {
	if !t.spansFailed.Load() {
		t.tellOfMetrics(err)
	}
}

func (t *troubles) tellOfMetrics(err error) {
	t.ofMetrics.Do(func() { t.log.warn("%v; OTEL_METRICS_EXPORTER=none turns metrics off", err) })
}

// connect makes the exporter of spans. A wrong variable never stops a live run, which then goes
// without a collector and says why.
func (p *stages) connect(ctx context.Context, live bool, options []exporter.Option) error {
	e, err := exporter.New(ctx, options...)
	switch {
	case err == nil:
		p.exporter, p.troubles.collector = e, e
	case errors.Is(err, exporter.ErrNoCollector):
		p.summary.NoCollector = display.Printable(err.Error())
		if errors.As(err, new(otlp.Untrusted)) {
			p.warnOfNoCollector(err.Error())
		}
	case live && errors.As(err, new(otlp.Unusable)):
		p.summary.NoCollector = "no collector can be used: " + display.Printable(err.Error())
		p.warnOfNoCollector(err.Error())
	default:
		return err
	}
	return nil
}

func (p *stages) warnOfNoCollector(why string) {
	p.troubles.ofAbsence.Do(func() { p.log.warn("no traces will be sent: %s", why) })
}

// WarnOfNoCollector says why spans have nowhere to go, if that is so and has not been said. It is
// for a caller that prints no summary.
func (s *Session) WarnOfNoCollector() {
	if s.NoCollector() != "" {
		s.stages.warnOfNoCollector(s.NoCollector() + "; agent.WithEndpoint or OTEL_EXPORTER_OTLP_ENDPOINT names one")
	}
}

// connectMetrics makes the sender of metrics. A wrong variable costs only the metrics.
func (p *stages) connectMetrics(ctx context.Context, live bool, options []exporter.Option) (err error) {
	warn := func(text string) { p.log.warn("%s", text) }
	p.metrics, err = metrics.NewSender(ctx, live, warn, p.troubles.handleMetrics, options...)
	if !errors.As(err, new(otlp.Unusable)) {
		return err
	}
	if p.exporter != nil {
		p.log.warn("no metrics will be sent: %v", err)
	}
	return nil
}
