package metrics

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/gpuspan/gpuspan/internal/model"
)

type loopKey struct{ loop, rank int }

type phaseKey struct {
	phase model.Phase
	rank  int
}

// Stepped implements [model.StepObserver].
func (m *Meter) Stepped(p *model.Process, s *model.Stretch) {
	m.ranks.add(p, s)
	if s.Phase == model.Steady {
		m.stepSeries(p, s).add(s.Duration())
	}
	key := phaseKey{s.Phase, rank(p)}
	idle := m.idle[key]
	if idle == nil {
		if m.idle == nil {
			m.idle = map[phaseKey]*[model.Untraced]int64{}
		}
		idle = new([model.Untraced]int64)
		m.idle[key] = idle
	}
	for cause := range idle {
		idle[cause] += s.Idle[cause]
	}
}

func (m *Meter) stepSeries(p *model.Process, s *model.Stretch) *histogram {
	return m.steps.get(fine, loopKey{s.Loop.Number, rank(p)}, func(k loopKey) (loopKey, []attribute.KeyValue) {
		return k, withRank(k.rank, []attribute.KeyValue{attribute.Int("gpuspan.step.loop", k.loop)})
	})
}

func (m *Meter) collectSteps(c *collection) {
	m.collectRanks(c)
	m.steps.collect(c, "gpuspan.step.duration", "Steady steps' times, each from the start of its GPU work to the start of the next step's.")
	idle := counter[float64]{m: m, c: c, name: "gpuspan.gpu.idle", scale: 1e9}
	for key, byCause := range m.idle {
		// A cause is sent while it is still zero, or a backend's rate would miss its first increase.
		for cause, ns := range byCause {
			idle.set(ns, withRank(key.rank, []attribute.KeyValue{
				attribute.String("gpuspan.idle.cause", model.Cause(cause).String()), attribute.String("gpuspan.step.phase", key.phase.String()),
			})...)
		}
	}
	idle.finish("Time for which a process had no work running on a GPU.", "s")
}
