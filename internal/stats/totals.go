package stats

import "github.com/gpuspan/gpuspan/internal/model"

// Totals adds up a run for its summary, whether or not its traces are delivered. It takes both
// finished traces and work as it is reported. The zero value is ready to use.
type Totals struct {
	Tables
	Devices
	Loops Loops
}

// Stepped implements [model.StepObserver].
func (t *Totals) Stepped(p *model.Process, s *model.Stretch) { t.Loops.Stepped(p, s) }
