package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/summary"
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
func (r *Replayer) Replay(ctx context.Context, reader *recording.Reader, tick func()) (*summary.Summary, error) {
	overrides, err := job.Overrides(r.config.Names)
	if err != nil {
		r.log.warn("%v", err)
	}
	p, err := r.open(ctx)
	if err != nil {
		return nil, err
	}

	// Only a collector is given up on, and not a pipe at either end.
	var steps atomic.Uint64 // odd while reading
	ctx, release := whileProgressing(ctx, r.patience, func() uint64 {
		if steps.Load()%2 == 1 || r.lines != nil {
			return uint64(cupti.Now())
		}
		return steps.Load() + p.progress()
	}, func() {})
	defer release()
	if p.exporter != nil {
		// This frees an Export that is waiting for room.
		defer context.AfterFunc(ctx, func() { _ = p.exporter.Shutdown(ctx) })()
	}
	next := func() (event.Event, error) {
		if !reader.Ready() {
			steps.Add(1)
			defer steps.Add(1)
		}
		return reader.Next()
	}
	for {
		ev, err := next()
		if errors.Is(err, io.EOF) {
			return r.close(ctx, p), r.lines.failure()
		} else if err != nil {
			return r.close(ctx, p), err
		}
		// Only some events matter here.
		switch e := ev.(type) {
		case *job.Start:
			e.Override(overrides)
		case *event.Watermark:
			if err := r.lines.failure(); err != nil {
				return r.close(ctx, p), err
			}
			tick()
		}
		p.handle(ev)
	}
}

func (r *Replayer) open(ctx context.Context) (*pipeline, error) {
	options := []exporter.Option{exporter.WithBlocking()}
	if r.lines != nil {
		options = append(options, exporter.WithJSONLines(r.lines))
	}
	p, err := newPipeline(ctx, r.config, false, r.log, options...)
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

func (r *Replayer) close(ctx context.Context, p *pipeline) *summary.Summary {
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
