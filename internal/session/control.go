package session

import (
	"context"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/control"
	"github.com/gpuspan/gpuspan/internal/model"
)

// switchTime is how long a pause or a resume waits for the processes to switch their GPU capture.
const switchTime = 2 * time.Second

func (s *Session) answer(ctx context.Context, command control.Command) (status control.Status) {
	command, limit, err := command.Parse()
	if err != nil {
		return control.Status{Error: err.Error()}
	}
	if command == control.Dump {
		return s.dump(ctx)
	}
	err = s.listener.Do(ctx, func() {
		if command != control.Report {
			s.setPaused(command == control.Pause, limit)
		}
		status = s.status()
	})
	switching := func(p control.ProcessStatus) bool { return p.Switching }
	for deadline := time.Now().Add(switchTime); err == nil && command != control.Report &&
		slices.ContainsFunc(status.Processes, switching) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		err = s.listener.Do(ctx, func() { status = s.status() })
	}
	if err != nil {
		return control.Status{Error: err.Error()}
	}
	return status
}

// switching reports whether a process's capture of GPU work has yet to follow a pause or a resume.
func (s *Session) switching(a model.Activity) bool {
	if a.Paused {
		return a.UsesGPU && !a.GPUOff
	}
	return a.GPUOff && !s.budget.KeepsOff(a.Process.PID)
}

func (s *Session) status() control.Status {
	now, p := cupti.Now(), s.stages
	counts, running := p.ledger(), p.Correlator.Activities()
	status := control.Status{
		PID: s.config.PID, Program: s.start.Program, Age: now - s.start.Time, Paused: s.paused,
		Events: counts.Events(), Lost: counts.TotalLost(), Processes: control.Describe(running, now),
		Limit: s.stages.limiter.status(now), LimitEnded: s.stages.limiter.ended,
	}
	for i, a := range running {
		status.Processes[i].Switching = s.switching(a)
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
