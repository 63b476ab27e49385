// Package session sets up the export of a live run or of a recording:
//
//	cupti.Listener or recording.Reader → pipeline → shape → spans → exporter
//	      └→ recording.Writer               └→ stats, findings, metrics
package session

import (
	"context"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/metrics"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/stats"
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

// stages is a pipeline with everything behind it, up to the collector and the summary.
// It takes events from one goroutine at a time.
type stages struct {
	*pipeline.Pipeline
	log                *logger
	shaper             *shape.Shaper
	builder            spans.Builder
	exporter           *exporter.Exporter // nil without a collector
	metrics            *metrics.Sender    // likewise
	troubles           troubles
	metricsFailure     error // of the last report, after close
	totals             stats.Totals
	watch              *analysis.Watch
	announcer          *announcer
	limiter            limiter
	flight             *flightRecorder // nil if there is none
	files              savedFiles
	summary            text.Summary
	unsent, sampledOut uint64
}

func newStages(ctx context.Context, c ExportConfig, live bool, log *logger, options ...exporter.Option) (*stages, error) {
	if err := c.Traces.Check(); err != nil {
		return nil, err
	}
	p := &stages{log: log, shaper: shape.New(c.Traces.MaxTraceSpans, c.MaxSpansPerSecond), builder: spans.Builder{SingleService: c.SingleService}}
	sampler, err := sampling.FromEnvironment()
	if err != nil {
		log.warn("%v", err)
	}
	p.watch = analysis.NewWatch(&p.totals.Loops)
	p.announcer = newAnnouncer(p.watch.Findings)
	p.Pipeline = pipeline.New(pipeline.Config{
		Traces: c.Traces, Sampler: sampler, Warn: func(warning string) { log.warn("%s", warning) },
		Subscribers: []pipeline.Subscriber{&p.totals, p.watch, metering{p}, &p.limiter, alarm{p}}, Export: p.export, Handled: p.handled,
	})
	p.summary = text.Summary{Run: &p.Run, Totals: &p.totals, Quiet: c.Quiet}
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

// abort releases stages that have had no events.
func (p *stages) abort() {
	if p.exporter != nil {
		_ = p.exporter.Shutdown(context.Background())
	}
	if p.metrics != nil {
		_ = p.metrics.Close(context.Background(), nil)
	}
}

func (p *stages) handled(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *job.Saved:
		p.files.expect(e)
	case *event.Loss:
		p.log.warn("some events are being lost; the summary will say how many, and why")
	case *event.Watermark:
		if p.metrics.Wanted() {
			p.metrics.Tick(e.Time, p.state)
		}
	}
}

// metering is the subscriber that feeds the metrics, for as long as a backend wants them.
type metering struct{ stages *stages }

func (m metering) Add(t *model.Trace) {
	if m.stages.metrics.Wanted() {
		m.stages.metrics.Add(t)
	}
}

func (m metering) Stepped(p *model.Process, s *model.Stretch) {
	if m.stages.metrics.Wanted() {
		m.stages.metrics.Stepped(p, s)
	}
}

func (m metering) Measured(_ *model.Process, ev event.Event) {
	reading, ok := ev.(*event.Reading)
	if ok && m.stages.metrics.Wanted() {
		m.stages.metrics.Read(reading)
	}
}

func (p *stages) export(t *model.Trace) model.Receipt {
	p.builder.Recording = p.fileOf(t.Root.ID, p.flight.fileFor(t, p.Correlator.Command()))
	switch {
	case !t.Sampled:
		p.sampledOut += t.Root.Events()
		p.shaper.Forget(t)
	case p.exporter == nil:
		p.unsent += t.Root.Events()
	default:
		root, receipt := p.shaper.Shape(t)
		if root != nil {
			p.send(t, root)
			if p.metrics.Wanted() {
				p.metrics.Exemplify(t, root)
			}
		}
		return receipt
	}
	return model.Receipt{}
}

// send exports a shaped trace. The command's span takes all the run's findings, and any other trace those that are news.
func (p *stages) send(t *model.Trace, root *shape.Node) {
	var news []analysis.Finding
	switch {
	case t.Root.Kind == model.ProcessSpan && t.Process == p.Correlator.Command():
		news = p.watch.Findings()
	case root.IsSpan() || len(root.Children) > 0:
		news = p.announcer.news(t)
	}
	if len(news) == 0 {
		p.exporter.Export(p.builder.Spans(t, root))
		return
	}
	dropped := p.exporter.Stats().Dropped
	p.exporter.Export(p.builder.Spans(t, root, news...))
	if p.exporter.Stats().Dropped == dropped {
		p.announcer.sent(news)
	}
}

// ledger returns the counts so far.
func (p *stages) ledger() ledger.Ledger {
	l := p.Correlator.Ledger()
	l.Unsent, l.SampledOut, l.OverRate = p.unsent, p.sampledOut, p.shaper.OverRate
	if p.exporter != nil {
		counts := p.exporter.Stats()
		// Which spans were lost is not known, only how many events they stood for.
		l.Folded = min(p.shaper.Folded, counts.Sent.Weight)
		l.Exported = counts.Sent.Weight - l.Folded
		l.Spooled = counts.Spooled.Weight
		l.Lost[ledger.QueueFull] = counts.Dropped.Weight
		l.Lost[ledger.Rejected] = counts.Rejected.Weight
		l.Lost[ledger.Undelivered] = counts.Undelivered.Weight
	}
	return l
}

func (p *stages) state() metrics.State {
	s := metrics.State{Command: p.Correlator.Command(), Ledger: p.ledger(), Devices: p.totals.Sorted(), Findings: p.watch.Findings()}
	s.Start, s.Now = s.Command.Date(s.Command.Job.Time), p.Correlator.Now()
	return s
}

// progress returns a number that grows as long as the collector answers.
func (p *stages) progress() uint64 {
	if p.exporter == nil {
		return 0
	}
	counts := p.exporter.Stats()
	return counts.Sent.Spans + counts.Rejected.Spans
}

// close sends what is left until ctx is done, and balances the ledger.
func (p *stages) close(ctx context.Context) *text.Summary {
	p.Close()
	s := &p.summary
	s.Findings, s.Bound = p.watch.Findings(), p.watch.Bound()
	if p.exporter != nil {
		_ = p.exporter.Shutdown(ctx) // the stats tell what it cost
		counts := p.exporter.Stats()
		s.Collector, s.Spans, s.Spooled = p.exporter.String(), counts.Sent.Spans, counts.Spooled.Spans
		s.Refused = counts.Rejected.Spans + counts.Undelivered.Spans
	}
	s.Ledger = p.ledger()
	if p.metrics != nil {
		p.metricsFailure = p.metrics.Close(ctx, new(p.state()))
	}
	// No later export makes up for the last one of the metrics. So its failure is reported, unless the
	// summary already says that spans were not sent.
	if p.metricsFailure != nil && s.Spooled+s.Refused == 0 {
		p.troubles.tellOfMetrics(p.metricsFailure)
	}
	return s
}
