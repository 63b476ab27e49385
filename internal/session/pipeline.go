// Package session wires the stages together, for a live run or for a recording:
//
//	cupti.Listener or recording.Reader → correlate → shape → spans → exporter
//	      └→ recording.Writer                └→ summary, metrics
package session

import (
	"context"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/metrics"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/summary"
)

// ExportConfig says how events become spans and where those go. Zero values mean defaults.
type ExportConfig struct {
	Endpoint string // or "none"
	Protocol string
	job.Names
	SingleService     bool
	Traces            correlate.Config
	MaxSpansPerSecond int  // negative for no limit
	Quiet             bool // the summary says only what went wrong
}

// A pipeline takes events from one goroutine at a time.
type pipeline struct {
	log                *logger
	correlator         *correlate.Correlator
	shaper             *shape.Shaper
	builder            spans.Builder
	exporter           *exporter.Exporter // nil without a collector
	metrics            *metrics.Sender    // likewise
	troubles           troubles
	metricsFailure     error // of the last report, after close
	summary            summary.Summary
	unsent, sampledOut uint64
}

func newPipeline(ctx context.Context, c ExportConfig, live bool, log *logger, options ...exporter.Option) (*pipeline, error) {
	if err := c.Traces.Check(); err != nil {
		return nil, err
	}
	p := &pipeline{log: log, shaper: shape.New(c.Traces.MaxTraceSpans, c.MaxSpansPerSecond), builder: spans.Builder{SingleService: c.SingleService}}
	p.summary.Quiet = c.Quiet
	sampler, err := sampling.FromEnvironment()
	if err != nil {
		log.warn("%v", err)
	}
	warn := func(text string) { log.warn("%s", text) }
	p.correlator = correlate.New(c.Traces, sampler, p.export, warn)
	p.correlator.Observer = p.summary.Watch()
	if strings.EqualFold(c.Endpoint, "none") {
		return p, nil
	}
	p.troubles.log = log
	options = append(options, exporter.WithEndpoint(c.Endpoint), exporter.WithProtocol(c.Protocol), exporter.WithErrorHandler(p.troubles.handle))
	if err := p.connect(ctx, live, options); err != nil {
		return nil, err
	}
	if err := p.connectMetrics(ctx, live, options); err != nil {
		p.abort()
		return nil, err
	}
	return p, nil
}

// abort releases a pipeline that has had no events.
func (p *pipeline) abort() {
	if p.exporter != nil {
		_ = p.exporter.Shutdown(context.Background())
	}
	if p.metrics != nil {
		_ = p.metrics.Close(context.Background(), nil)
	}
}

func (p *pipeline) handle(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Notice:
		if e.Warning {
			p.log.warn("%s", e.Text)
		}
	case *event.Loss:
		p.log.warn("some events are being lost; the summary will say how many, and why")
		p.summary.AddDamage(e)
	}
	p.correlator.Handle(ev)
	if p.metrics.Wanted() {
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Device:
			p.metrics.ExpectGPU()
		case *event.Watermark:
			p.metrics.Tick(e.Time, p.state)
		}
	}
}

func (p *pipeline) export(t *model.Trace) model.Receipt {
	p.summary.Add(t)
	metered := p.metrics.Wanted()
	if metered {
		p.metrics.Add(t)
	}
	switch {
	case !t.Sampled:
		p.sampledOut += t.Root.Events()
		p.shaper.Forget(t)
	case p.exporter == nil:
		p.unsent += t.Root.Events()
	default:
		root, receipt := p.shaper.Shape(t)
		if root != nil {
			p.exporter.Export(p.builder.Spans(t, root))
			if metered {
				p.metrics.Exemplify(t, root)
			}
		}
		return receipt
	}
	return model.Receipt{}
}

// ledger returns the counts so far.
func (p *pipeline) ledger() ledger.Ledger {
	l := p.correlator.Ledger()
	l.Unsent, l.SampledOut, l.OverRate = p.unsent, p.sampledOut, p.shaper.OverRate
	if p.exporter != nil {
		stats := p.exporter.Stats()
		// Which spans were lost is not known, only how many events they stood for.
		l.Folded = min(p.shaper.Folded, stats.Sent.Weight)
		l.Exported = stats.Sent.Weight - l.Folded
		l.Spooled = stats.Spooled.Weight
		l.Lost[ledger.QueueFull] = stats.Dropped.Weight
		l.Lost[ledger.Rejected] = stats.Rejected.Weight
		l.Lost[ledger.Undelivered] = stats.Undelivered.Weight
	}
	return l
}

func (p *pipeline) state() metrics.State {
	s := metrics.State{Command: p.correlator.Command(), Ledger: p.ledger(), Busy: p.summary.Busy()}
	s.Start, s.Now = s.Command.Date(s.Command.Job.Time), p.correlator.Now()
	return s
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
	if p.exporter != nil {
		_ = p.exporter.Shutdown(ctx) // the stats tell what it cost
		stats := p.exporter.Stats()
		s.Collector, s.Spans, s.Spooled = p.exporter.String(), stats.Sent.Spans, stats.Spooled.Spans
		s.Refused = stats.Rejected.Spans + stats.Undelivered.Spans
	}
	s.Ledger = p.ledger()
	if p.metrics != nil {
		p.metricsFailure = p.metrics.Close(ctx, new(p.state()))
	}
	// No later report makes up for the last one, so only unsent spans may stand for its failure.
	if p.metricsFailure != nil && s.Spooled+s.Refused == 0 {
		p.troubles.tellOfMetrics(p.metricsFailure)
	}
	return s
}
