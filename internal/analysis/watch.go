package analysis

import (
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Watch follows a run, live or replayed, and says at any time what looks wrong. It takes finished traces,
// and is a [model.StepObserver]. Only one goroutine may use it at a time.
type Watch struct {
	loops *stats.Loops
}

// NewWatch returns a Watch that has seen nothing. The caller must give loops the same stretches as the Watch.
func NewWatch(loops *stats.Loops) *Watch { return &Watch{loops: loops} }

// Add takes a finished trace.
func (w *Watch) Add(*model.Trace) {}

// Stepped implements [model.StepObserver].
func (w *Watch) Stepped(*model.Process, *model.Stretch) {}

// Findings returns what looks wrong so far: at most one finding of each kind, from the costliest.
func (w *Watch) Findings() []Finding { return nil }

// Bound returns a sentence or two on what limits the run's speed, to show when there is no finding.
// It is empty if there was no GPU work.
func (w *Watch) Bound() string { return "" }
