package spans

import (
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// rank makes a rank's row in the trace of a job's step. It may be all that the rank sends of the step, so it has the
// step's figures, and the code behind its longest idle gap.
func (b *Builder) rank(s *exporter.Span, n *shape.Node) {
	step := b.trace.Step
	a := stepAttributes(s.Attributes.String("gpuspan.kind", "rank"), step).Int("gpuspan.job.step", int64(step.Job.Number))
	a = flag(a, "gpuspan.rank.detailed", len(n.Children) > 0)
	var longest model.Gap
	for _, gap := range step.Gaps {
		if gap.Cause != model.IdlePeer && gap.End-gap.Start > longest.End-longest.Start {
			longest = gap
		}
	}
	if longest.Stack != nil && 10*(longest.End-longest.Start) >= step.Duration() {
		a = append(a, b.codes.of(longest.Stack).site...)
	}
	s.Attributes = a
	if n.Apart {
		s.Links = append(s.Links, link(model.Ref{Trace: apartID(b.trace, n), Span: n.Children[0].ID}))
	}
}

// apartID returns the id of the trace that holds a row's detail if that has no room in the job's trace.
// Its second word stays, since samplers that go by ratio compare that.
func apartID(t *model.Trace, row *shape.Node) model.TraceID {
	return model.TraceID{uint64(row.ID.Derive(t.ID[0])), t.ID[1]}
}

// communication adds a step's figures for its collectives, if it has any.
func communication(a exporter.Attributes, step *model.Stretch) exporter.Attributes {
	if step.Collectives.Count == 0 {
		return a
	}
	return a.Int("gpuspan.step.collectives", int64(step.Collectives.Count)).Int("gpuspan.step.communication_ns", step.Collectives.Time).
		Int("gpuspan.step.exposed_ns", step.Exposed).Int("gpuspan.step.own_ns", step.Own())
}

func (b *Builder) collective(s *exporter.Span, n *shape.Node) {
	c := n.Launch.CollectiveOf(n.Work)
	a := s.Attributes.String("gpuspan.kind", "collective").String("gpuspan.collective.operation", c.Name())
	if c.Communicator.ID != 0 {
		a = a.String("gpuspan.collective.communicator", c.Communicator.String())
	}
	a = positive(a, "gpuspan.collective.ranks", uint64(c.Communicator.Size))
	s.Resource = b.process.gpu
	if n.Fold.Count > 0 {
		s.Attributes = unsigned(a, "gpuspan.collective.bytes", n.Fold.Bytes)
		return
	}
	calls, bytes := c.Total()
	a = positive(unsigned(a, "gpuspan.collective.bytes", bytes), "gpuspan.collective.sequence", c.Sequence)
	if n.Work.Node != nil {
		a = positive(a, "gpuspan.collective.replay", n.Launch.Replay)
	}
	if calls > 1 {
		a = a.Int("gpuspan.collective.calls", int64(calls))
	} else if c.Op.HasPeer() {
		a = a.Int("gpuspan.collective.peer", int64(c.Peer))
	}
	transfer := n.End - n.Start
	if c.Transfer > 0 {
		transfer = min(transfer, c.Transfer)
		a = a.Int("gpuspan.collective.wait_ns", n.End-n.Start-transfer).Int("gpuspan.collective.transfer_ns", transfer).Bool("gpuspan.estimated", true)
	}
	s.Attributes = a.Int("gpuspan.collective.bytes_per_second", model.Bandwidth(bytes, transfer))
}

// positive adds a number for which 0 means unknown.
func positive(a exporter.Attributes, key string, value uint64) exporter.Attributes {
	if value == 0 {
		return a
	}
	return unsigned(a, key, value)
}
