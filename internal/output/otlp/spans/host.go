package spans

import (
	"fmt"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

var kinds = [...]string{
	model.Pushed:      "range",
	model.Started:     "range",
	model.Window:      "window",
	model.LoneMark:    "mark",
	model.ProcessSpan: "process",
	model.StepRoot:    "step",
	model.ShareSpan:   "share",
}

func (b *Builder) host(s *exporter.Span, n *shape.Node) {
	r := n.Range
	isRoot := r == b.trace.Root || r == b.trace.StepRange
	a := thread(s.Attributes.String("gpuspan.kind", kinds[r.Kind]), n, r.Thread)
	a = flag(a, "gpuspan.parent.inferred", r.Inferred || n.Fold.Inferred)
	a = flag(b.shared(a, n, r.EndFields), "gpuspan.incomplete", r.Incomplete || n.Fold.Incomplete)
	a = flag(a, "gpuspan.gpu.untraced", r.Untraced || n.Fold.Untraced)
	if n.Fold.Count > 0 {
		s.Attributes = a
		return
	}
	switch {
	case r.Kind == model.ProcessSpan:
		a, s.Error = processAttributes(a, b.trace.Process)
		a, s.Error = processMemory(a, b.trace.Process, s.Error)
	case r.Kind == model.ShareSpan:
		a, s.Resource = shareAttributes(a, b.trace.Share), b.process.gpu
	case isRoot:
		a = a.Int("gpuspan.sequence", int64(b.trace.Sequence))
	}
	if isRoot && b.trace.Step != nil {
		a = stepMemory(stepAttributes(a, b.trace.Step), b.trace.Step)
	}
	if isRoot {
		for _, to := range b.trace.Links {
			s.Links = append(s.Links, link(to))
		}
	}
	if r.Link != (model.Ref{}) {
		s.Links = append(s.Links, link(r.Link))
	}
	s.Attributes = flag(a, "gpuspan.unfinished", r.Unfinished)
}

func (b *Builder) mark(s *exporter.Span, n *shape.Node) {
	m := n.Mark
	s.Attributes = thread(s.Attributes.String("gpuspan.kind", "mark"), n, m.Thread)
	switch {
	case m.Failed():
		fail(s, m.Failure)
	case m.Failure != nil:
		if n.Fold.Count == 0 {
			s.Attributes = failure(s.Attributes, m)
		}
	case m.Link == model.Ref{}:
		s.Attributes = b.shared(s.Attributes, n, "")
	case n.Fold.Count == 0:
		s.Links = append(s.Links, link(m.Link))
	}
}

func (b *Builder) stall(s *exporter.Span, n *shape.Node) {
	l := n.Stall
	a := thread(s.Attributes.String("gpuspan.kind", l.Kind.Group()), n, l.Thread)
	s.Attributes = flag(flag(a, "gpuspan.parent.inferred", l.Inferred || n.Fold.Inferred), "gpuspan.unfinished", l.Unfinished && n.Fold.Count == 0)
}

func (b *Builder) untimed(s *exporter.Span, n *shape.Node) {
	l, outcome := n.Launch, "unknown"
	if l.Outcome == model.Finished {
		outcome = "finished"
	}
	a := thread(s.Attributes.String("gpuspan.kind", "launch").String("gpuspan.outcome", outcome), n, l.Thread)
	if id, known := l.StreamID(); known && n.Fold.Count == 0 {
		a = a.Int("cuda.stream.id", int64(id))
	}
	s.Attributes = flag(flag(a, "gpuspan.suspect", l.Outcome == model.Suspect), "gpuspan.parent.inferred", l.Inferred || n.Fold.Inferred)
}

// events adds n's marks to s.
func (b *Builder) events(s *exporter.Span, n *shape.Node) {
	b.marks = b.marks[:0]
	for i := range n.Marks {
		m, from := &n.Marks[i], len(b.marks)
		if m.Link != (model.Ref{}) {
			s.Links = append(s.Links, link(m.Link))
			continue
		}
		if n.Range == nil || m.Thread != n.Range.Thread {
			b.marks = threadAttributes(b.marks, m.Thread)
		}
		if m.Failure != nil {
			b.marks = b.codes.add(failure(b.marks, m), m.Stack, failureAllowance)
		} else {
			b.marks = b.codes.add(b.marks, m.Stack, firstAllowance)
		}
		if m.Failed() {
			fail(s, m.Failure)
		}
		b.marks = b.annotation(b.marks, m.Name, &m.Annotation, "")
		s.Events = append(s.Events, exporter.Event{Name: m.Name, Time: m.Time + b.trace.Epoch, Attributes: b.marks[from:]})
	}
}

// failure describes the call that m is of.
func failure(a exporter.Attributes, m *model.Mark) exporter.Attributes {
	a = a.String("error.type", m.Failure.Error)
	if m.Failure.Bytes > 0 {
		a = unsigned(a, "cuda.bytes", m.Failure.Bytes)
	}
	return flag(a, "gpuspan.recovered", !m.Failed())
}

// fail marks a span as failed. The first failure is kept, since later ones tend to follow from it.
func fail(s *exporter.Span, f *event.Failure) {
	if s.Error != "" {
		return
	}
	s.Attributes, s.Error = s.Attributes.String("error.type", f.Error), f.String()
	if f.Bytes == 1 {
		s.Error += ", asking for 1 byte"
	} else if f.Bytes > 1 {
		s.Error += fmt.Sprintf(", asking for %d bytes", f.Bytes)
	}
}

// thread adds the attributes of n's thread, unless n has no thread or several.
func thread(a exporter.Attributes, n *shape.Node, t *model.Thread) exporter.Attributes {
	if t == nil || n.Fold.Threads {
		return a
	}
	return threadAttributes(a, t)
}

func threadAttributes(a exporter.Attributes, t *model.Thread) exporter.Attributes {
	return optional(a.Int("thread.id", int64(t.ID)), "thread.name", t.Name)
}
