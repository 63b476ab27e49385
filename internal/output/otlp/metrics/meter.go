// Package metrics counts every event, before any folding or sampling, and sends the counts as
// OTLP metrics. docs/metrics.md describes them.
//
// It keeps its own sums, since the SDK's instruments go by the time of the call, which a replay
// does not have, and cost more than all the rest of a kernel's way through the pipeline.
package metrics

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// maxLabel keeps a whole collection well below the 4 MiB that collectors accept.
const maxLabel = 128

// A Meter is not safe for concurrent use. The zero value is ready to use.
type Meter struct {
	kernels  histograms[string]
	ranges   histograms[rangeKey]
	stalls   histograms[stallKey]
	steps    histograms[loopKey]
	idle     map[phaseKey]*[model.Untraced]int64
	found    map[findingKey]bool // in any collection so far
	silences silences
	copied   map[copyKey]int64
	gpus     map[string]*gpuReadings // by UUID
	ranks    ranks
	patterns naming.Patterns

	recentKernels memo.Cache[string, *histogram]
	recentRanges  memo.Cache[rangeName, *histogram]

	reported  map[counterKey]int64 // at the last collection
	collected int64                // its time since 1970
}

type rangeKey struct {
	pattern, domain string
	rank            int
}

type rangeName struct {
	naming.Label
	domain string
	rank   int
}

type stallKey struct {
	stall model.StallKind
	rank  int
}

type copyKey struct {
	device, kind, hostMemory string
}

// Add counts a trace.
func (m *Meter) Add(t *model.Trace) {
	p := t.Process
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			if r.IsRange() {
				m.rangeSeries(p, r).add(r.End - r.Start)
			}
		},
		Stall: func(_ *model.Range, s *model.Stall) { m.stallSeries(p, s).add(s.Duration()) },
		Launch: func(_ *model.Range, l *model.Launch) {
			for i := range l.Work {
				m.addWork(p, &l.Work[i])
			}
		},
	})
}

func (m *Meter) addWork(p *model.Process, w *model.Work) {
	switch w.Op {
	case event.OpKernel, event.OpGraph:
		m.kernelSeries(w).add(w.End - w.Start)
	case event.OpMemcpy:
		if m.copied == nil {
			m.copied = map[copyKey]int64{}
		}
		device, _ := p.Device(w.Stream.Device)
		m.copied[copyKey{device.UUID, naming.CopyKind(w.Copy), naming.HostMemory(w.Copy)}] += int64(w.Bytes)
	}
}

// Exemplify takes exemplars from a trace that is being exported, and that has been counted.
func (m *Meter) Exemplify(t *model.Trace, root *shape.Node) {
	if t.Step != nil && t.Step.Phase == model.Steady {
		m.stepSeries(t.Process, t.Step).exemplify(model.Ref{Trace: t.ID, Span: root.ID}, t.Step.End+t.Epoch, t.Step.Duration())
	}
	if root.Apart { // the other spans are not in t's trace
		return
	}
	root.Walk(func(n *shape.Node) {
		var h *histogram
		switch {
		case n.Kind == shape.Host && n.Range.IsRange():
			h = m.rangeSeries(t.Process, n.Range)
		case n.Kind == shape.Stall:
			h = m.stallSeries(t.Process, n.Stall)
		case n.Kind == shape.Work && (n.Work.Op == event.OpKernel || n.Work.Op == event.OpGraph):
			h = m.kernelSeries(n.Work)
		default:
			return
		}
		duration := n.End - n.Start
		if n.Fold.Count > 0 {
			duration = n.Fold.Max
		}
		h.exemplify(model.Ref{Trace: t.ID, Span: n.ID}, n.End+t.Epoch, duration)
	})
}

func (m *Meter) kernelSeries(w *model.Work) *histogram {
	name := w.Name()
	return m.recentKernels.Get(memo.Text(name), name, func() *histogram {
		return m.kernels.get(coarse, cut(name), func(name string) (string, []attribute.KeyValue) {
			name = strings.Clone(name)
			return name, []attribute.KeyValue{attribute.String("gpuspan.name", name)}
		})
	})
}

func (m *Meter) rangeSeries(p *model.Process, r *model.Range) *histogram {
	return m.recentRanges.Get(memo.Text(r.Name)+uintptr(rank(p)), rangeName{r.Label, r.Domain, rank(p)}, func() *histogram {
		return m.ranges.get(coarse, rangeKey{cut(m.patterns.Of(r.Label)), cut(r.Domain), rank(p)}, func(k rangeKey) (rangeKey, []attribute.KeyValue) {
			k.pattern = strings.Clone(k.pattern)
			return k, withRank(k.rank, optional("nvtx.domain", k.domain, attribute.String("gpuspan.name", k.pattern)))
		})
	})
}

func (m *Meter) stallSeries(p *model.Process, s *model.Stall) *histogram {
	return m.stalls.get(coarse, stallKey{s.Kind, rank(p)}, func(k stallKey) (stallKey, []attribute.KeyValue) {
		return k, withRank(k.rank, []attribute.KeyValue{attribute.String("gpuspan.name", k.stall.String())})
	})
}

func cut(label string) string {
	if len(label) > maxLabel {
		return strings.ToValidUTF8(label[:maxLabel], "")
	}
	return label
}

func rank(p *model.Process) int {
	if p.Place.Ranked {
		return p.Place.Rank
	}
	return -1
}

func withRank(rank int, attributes []attribute.KeyValue) []attribute.KeyValue {
	if rank < 0 {
		return attributes
	}
	return append(attributes, attribute.Int("gpuspan.rank", rank))
}

func optional(key, value string, others ...attribute.KeyValue) []attribute.KeyValue {
	if value == "" {
		return others
	}
	return append(others, attribute.String(key, value))
}
