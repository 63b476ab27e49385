package session

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// alarm is the subscriber that passes on what the watchdog finds: to the log, and as spans and metrics.
// It also shows the flight recorder each step.
type alarm struct{ stages *stages }

func (alarm) Add(*model.Trace) {}

func (a alarm) Stepped(p *model.Process, s *model.Stretch) { a.stages.flight.stepped(p, s) }

func (a alarm) Silenced(s *model.Silence) {
	p := a.stages
	if p.metrics.Wanted() {
		p.metrics.Silenced(s)
	}
	switch {
	case !s.Over:
		if s.IsHang() {
			p.log.say("HANG: %s", analysis.DescribeSilence(s))
		}
		a.send(s, p.builder.Silence(s, p.fileOf(s.Ref.Span, p.flight.silenced(s))))
	case s.Resumed:
		if s.IsHang() {
			p.log.say("%s is making progress again, after %s", s.Process, display.Duration(s.Duration()))
		}
		a.send(s, p.builder.Resumption(s))
	}
}

func (a alarm) send(s *model.Silence, span *exporter.Span) {
	if a.stages.exporter != nil && s.Sampled {
		a.stages.exporter.Export(func(yield func(*exporter.Span) bool) { yield(span) })
	}
}

// A stopWatcher finds out which silent processes are stopped, and whether the whole job is. The agent has a session of
// its own, so it runs on after Ctrl-Z. That stops the job's first process too, which a signal to one rank does not.
type stopWatcher struct {
	due       int64
	suspended bool
}

// watchStops puts any changes into the stream, before the watermark at which the watchdog would need them.
func (s *Session) watchStops(now int64) {
	w := &s.stops
	if now < w.due {
		return
	}
	interval := time.Second
	if s.config.Traces.HangAfter > 0 {
		interval = min(interval, s.config.Traces.HangAfter/4)
	}
	w.due = now + int64(interval)
	quiet := s.stages.Correlator.Quiet(interval)
	if len(quiet) == 0 && !w.suspended {
		return
	}
	// The job is looked at last. It is then found suspended if any of its processes was found stopped for that reason.
	for _, p := range quiet {
		if isStopped(p.PID) != p.Stopped {
			s.handle(&job.Stop{Header: event.Header{Process: p.Process, Time: now}, Stopped: !p.Stopped})
		}
	}
	if isStopped(s.config.PID) != w.suspended {
		w.suspended = !w.suspended
		s.handle(&job.Stop{Header: event.Header{Time: now}, Stopped: w.suspended})
	}
}

// isStopped reports whether a signal or a debugger has stopped a process. Any user may read that.
func isStopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	return bytes.HasPrefix(afterName, []byte(" T ")) || bytes.HasPrefix(afterName, []byte(" t "))
}
