package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/control"
)

// switchTime is how long a pause or a resume waits for the processes to switch their GPU capture.
const switchTime = 2 * time.Second

func (s *Session) answer(ctx context.Context, command control.Command) (status control.Status) {
	if !slices.Contains([]control.Command{control.Report, control.Pause, control.Resume}, command) {
		return control.Status{Error: fmt.Sprintf("it does not know the command %q; use the gpuspan that started it", command)}
	}
	err := s.listener.Do(ctx, func() {
		if command != control.Report {
			s.paused = command == control.Pause
			s.listener.SetPaused(s.paused)
		}
		status = s.status()
	})
	lags := func(p control.ProcessStatus) bool {
		return p.UsesGPU && p.GPU == p.Paused && (p.Paused || s.config.MaxOverhead <= 0)
	}
	for deadline := time.Now().Add(switchTime); err == nil && command != control.Report &&
		slices.ContainsFunc(status.Processes, lags) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		err = s.listener.Do(ctx, func() { status = s.status() })
	}
	if err != nil {
		return control.Status{Error: err.Error()}
	}
	return status
}

func (s *Session) status() control.Status {
	now, p := cupti.Now(), s.stages
	counts := p.ledger()
	status := control.Status{
		PID: s.config.PID, Program: s.start.Program, Age: now - s.start.Time, Paused: s.paused,
		Events: counts.Events(), Lost: counts.TotalLost(), Processes: control.Describe(p.Correlator.Activities(), now),
	}
	if p.exporter != nil {
		exported := p.exporter.Stats()
		status.Collector, status.Spans, status.Spooled = p.exporter.String(), exported.Sent.Spans, exported.Spooled.Spans
	}
	if s.recorder != nil {
		status.Recording = s.recorder.Path()
	}
	return status
}
