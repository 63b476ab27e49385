// Package session wires the stages together, for a live run or for a recording:
//
//	cupti.Listener or recording.Reader → correlate → spans → exporter
//	      └→ recording.Writer                └→ summary
package session

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/spans"
	"github.com/gpuspan/gpuspan/internal/summary"
)

// ExportConfig says how events become spans and where those go. Zero values mean defaults.
type ExportConfig struct {
	Endpoint      string // or "none"
	Protocol      string
	Service       string
	SingleService bool
	Traces        correlate.Config
}

// A pipeline takes events from one goroutine at a time.
type pipeline struct {
	log                *logger
	correlator         *correlate.Correlator
	builder            spans.Builder
	exporter           *exporter.Exporter // nil without a collector
	summary            summary.Summary
	unsent, sampledOut uint64
}

func newPipeline(ctx context.Context, c ExportConfig, log *logger, options ...exporter.Option) (*pipeline, error) {
	if c.Traces.MaxTraceDuration < 0 {
		return nil, errors.New("the longest trace duration must be positive, such as 5s")
	}
	for _, pattern := range c.Traces.HelperThreads {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("the helper thread pattern %q is malformed; use * for any text", pattern)
		}
	}
	p := &pipeline{log: log, builder: spans.Builder{SingleService: c.SingleService}}
	sampler, err := sampling.FromEnvironment()
	if err != nil {
		log.warn("%v", err)
	}
	p.correlator = correlate.New(c.Traces, sampler, p.export, func(text string) { log.warn("%s", text) })
	if strings.EqualFold(c.Endpoint, "none") {
		return p, nil
	}
	var first sync.Once
	options = append(options, exporter.WithEndpoint(c.Endpoint), exporter.WithProtocol(c.Protocol),
		exporter.WithErrorHandler(func(err error) {
			first.Do(func() { log.warn("sending to %s: %v", p.exporter, err) })
		}))
	if p.exporter, err = exporter.New(ctx, options...); errors.Is(err, exporter.ErrNoCollector) {
		p.summary.NoCollector, err = err.Error(), nil
	}
	return p, err
}

func (p *pipeline) handle(event cupti.Event) {
	switch e := event.(type) {
	case *cupti.Notice:
		if e.Warning {
			p.log.warn("%s", e.Text)
		}
	case *cupti.Loss:
		p.log.warn("some events are being lost; the summary will say how many, and why")
		if e.Reason == cupti.LostDetail || e.Reason == cupti.LostStrings || e.Reason == cupti.LostCorrupted {
			if p.summary.Damage == nil {
				p.summary.Damage = map[cupti.LossReason]uint64{}
			}
			p.summary.Damage[e.Reason] += e.Count
		}
	}
	p.correlator.Handle(event)
}

func (p *pipeline) export(t *correlate.Trace) {
	p.summary.Add(t)
	switch {
	case !t.Sampled:
		p.sampledOut += t.Root.Events()
	case p.exporter == nil:
		p.unsent += t.Root.Events()
	default:
		p.exporter.Export(p.builder.Spans(t))
	}
}

// progress returns a number that grows as long as the collector answers.
func (p *pipeline) progress() uint64 {
	if p.exporter == nil {
		return 0
	}
	stats := p.exporter.Stats()
	return stats.Sent.Spans + stats.Rejected.Spans
}

// close sends what is left until ctx is done, and balances the ledger.
func (p *pipeline) close(ctx context.Context) *summary.Summary {
	p.correlator.Close()
	s := &p.summary
	s.Ledger = p.correlator.Ledger()
	s.Ledger.Unsent, s.Ledger.SampledOut = p.unsent, p.sampledOut
	if p.exporter != nil {
		_ = p.exporter.Shutdown(ctx) // the stats tell what it cost
		stats := p.exporter.Stats()
		s.Collector, s.Spans, s.Ledger.Exported = p.exporter.String(), stats.Sent.Spans, stats.Sent.Weight
		s.Ledger.Lost[ledger.QueueFull] = stats.Dropped.Weight
		s.Ledger.Lost[ledger.Rejected] = stats.Rejected.Weight
		s.Ledger.Lost[ledger.Undelivered] = stats.Undelivered.Weight
	}
	return s
}
