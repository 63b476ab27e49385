package spans

import (
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

var idleKeys = func() (keys [model.Untraced]string) {
	for cause := range model.Untraced {
		keys[cause] = "gpuspan.step.idle." + cause.String() + "_ns"
	}
	return keys
}()

func stepAttributes(a exporter.Attributes, step *model.Stretch) exporter.Attributes {
	a = a.Int("gpuspan.step.index", int64(step.Index)).Int("gpuspan.step.loop", int64(step.Loop.Number)).
		String("gpuspan.step.phase", step.Phase.String()).Int("gpuspan.step.duration_ns", step.Duration()).
		Int("gpuspan.step.busy_ns", step.Busy).Int("gpuspan.step.idle_ns", step.IdleTime())
	for cause, key := range idleKeys {
		if step.Idle[cause] > 0 {
			a = a.Int(key, step.Idle[cause])
		}
	}
	if step.Idle[model.Untraced] > 0 {
		a = a.Int("gpuspan.step.untraced_ns", step.Idle[model.Untraced])
	}
	return communication(a, step)
}

// group puts a group of GPU work in the GPU's service, so that Jaeger gives it the colour of that work.
func (b *Builder) group(s *exporter.Span, n *shape.Node) {
	if n.Ops > 0 {
		s.Resource = b.process.gpu
	}
	a := thread(s.Attributes.String("gpuspan.kind", "group"), n, n.Thread)
	if n.Turns > 0 && n.Fold.Count == 0 {
		a = a.Int("gpuspan.group.blocks", int64(n.Turns))
	}
	s.Attributes = a
}

// idle gives the kind idle only to a span that has the true times of a gap.
func idle(s *exporter.Span, n *shape.Node) {
	if n.Kind == shape.ShortGaps {
		s.Attributes = s.Attributes.String("gpuspan.kind", "group").String("gpuspan.idle.cause", n.Cause.String())
		return
	}
	a := s.Attributes.String("gpuspan.kind", "idle").String("gpuspan.idle.cause", n.Cause.String())
	if n.Gap.State != 0 {
		a = a.String("gpuspan.thread.state", n.Gap.State.String())
	}
	a = flag(a, "gpuspan.code.after", n.Gap.Stale)
	s.Attributes = optional(optional(a, "gpuspan.idle.during", n.Gap.During), "gpuspan.idle.next", n.Gap.Next)
}
