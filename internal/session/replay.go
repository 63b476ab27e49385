package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
)

const (
	// replayPatience is how long a replay waits for a collector that takes nothing.
	replayPatience = 10 * time.Second
	// A backend for metrics is given up on when it has not answered for this many recordings in a row.
	metricsPatience = 3
)

// A Replayer sends the recordings and spools of one export, one after another.
type Replayer struct {
	config ExportConfig
	log    *logger
	lines  *linesFile // nil if spans go to a collector

	patience          time.Duration
	gaveUp            bool
	unansweredMetrics int // recordings in a row
}

// NewReplayer returns a Replayer that warns to log. If lines is not nil, spans are written to it as
// JSON in place of a collector.
func NewReplayer(c ExportConfig, log, lines io.Writer) *Replayer {
	r := &Replayer{config: c, log: newLogger(log), patience: replayPatience}
	if lines != nil {
		r.lines = &linesFile{out: lines}
	}
	return r
}

// GaveUp reports whether the collector stayed out of reach for the latest file. It would then be
// waited for in vain with each further one.
func (r *Replayer) GaveUp() bool { return r.gaveUp }

// Replay sends a recording's spans, at the collector's pace, and calls tick every so often.
// Of a damaged recording it sends what is whole, with a warning.
func (r *Replayer) Replay(ctx context.Context, reader *recording.Reader, tick func()) (*text.Summary, error) {
	overrides, err := job.Overrides(r.config.Names)
	if err != nil {
		r.log.warn("%v", err)
	}
	p, err := r.open(ctx)
	if err != nil {
		return nil, err
	}

	// Only a collector is given up on, and not a pipe at either end.
	began := time.Now()
	source := &replaySource{reader: reader, overrides: overrides, lines: r.lines}
	ctx, release := whileProgressing(ctx, r.patience, func() uint64 {
		if source.steps.Load()%2 == 1 || r.lines != nil {
			return uint64(time.Since(began))
		}
		return source.steps.Load() + p.progress()
	}, func() {})
	defer release()
	if p.exporter != nil {
		// This frees an Export that is waiting for room.
		defer context.AfterFunc(ctx, func() { _ = p.exporter.Shutdown(ctx) })()
	}
	err = pipeline.Replay(tick, pipeline.Input{Source: source, Pipeline: p.Pipeline})
	summary := r.close(ctx, p)
	return summary, cmp.Or(err, r.lines.failure())
}

// A replaySource reads a recording for an export. It applies the user's names to the run, and
// ends early once the output file has failed.
type replaySource struct {
	reader    *recording.Reader
	overrides []job.Attribute
	lines     *linesFile
	steps     atomic.Uint64 // odd while it waits for the reader
}

func (s *replaySource) Next() (event.Event, error) {
	if !s.reader.Ready() {
		s.steps.Add(1)
		defer s.steps.Add(1)
	}
	ev, err := s.reader.Next()
	// Only some events matter here.
	switch e := ev.(type) {
	case *job.Start:
		e.Override(s.overrides)
	case *event.Watermark:
		err = cmp.Or(err, s.lines.failure())
	}
	return ev, err
}

func (r *Replayer) open(ctx context.Context) (*stages, error) {
	options := []exporter.Option{exporter.WithBlocking()}
	if r.lines != nil {
		options = append(options, exporter.WithJSONLines(r.lines))
	}
	p, err := newStages(ctx, r.config, false, r.log, options...)
	if err != nil {
		return nil, err
	}
	if p.summary.NoCollector != "" {
		p.abort()
		return nil, fmt.Errorf("%s; start one, name one with --endpoint, or write a file with --output", p.summary.NoCollector)
	}
	if p.metrics != nil && r.unansweredMetrics >= metricsPatience {
		_ = p.metrics.Close(ctx, nil)
		p.metrics = nil
		r.log.warn("NOT SENT: the metrics of the remaining recordings, since their backend does not answer")
	}
	return p, nil
}

func (r *Replayer) close(ctx context.Context, p *stages) *text.Summary {
	s := p.close(ctx)
	r.gaveUp = p.troubles.outOfReach.Load() && p.exporter.Stats().Undelivered.Spans > 0
	switch {
	case errors.Is(p.metricsFailure, context.Canceled) || errors.Is(p.metricsFailure, context.DeadlineExceeded):
		r.unansweredMetrics++
	case p.metrics != nil:
		r.unansweredMetrics = 0
	}
	return s
}

// A linesFile keeps the error of a write for the Replayer, which ends the export with it. The
// exporter is not told, since it would report a failure of the collector.
type linesFile struct {
	out    io.Writer
	failed atomic.Pointer[error]
}

func (f *linesFile) Write(line []byte) (int, error) {
	if f.failure() == nil {
		if _, err := f.out.Write(line); err != nil {
			f.failed.Store(&err)
		}
	}
	return len(line), nil
}

// failure returns nil for a nil linesFile.
func (f *linesFile) failure() error {
	if f == nil || f.failed.Load() == nil {
		return nil
	}
	return *f.failed.Load()
}
