package spans

import (
	"math"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// minCounted is the least GPU time that can hold a whole sample of the counters.
const minCounted = 500_000

// addCounters adds the GPU's use during a step, a range or a kernel, if the samples of --counters tell it.
func (b *Builder) addCounters(a exporter.Attributes, n *shape.Node) exporter.Attributes {
	if !b.trace.Process.GPUs.Sampled() {
		return a
	}
	extent, use, known := b.useOf(n)
	if !known {
		return a
	}
	rounded := func(share float64) float64 { return math.Round(share*1000) / 1000 }
	a = a.Float("gpuspan.gpu.sm_active", rounded(use.SMActive)).Float("gpuspan.gpu.tensor_active", rounded(use.TensorActive)).
		Float("gpuspan.gpu.dram_throughput", rounded(use.DRAMThroughput))
	reading := b.trace.Process.GPU(extent.Device).ReadingAt(extent.End)
	return flag(a, "gpuspan.gpu.shared", reading != nil && model.IsShared(reading))
}

func (b *Builder) useOf(n *shape.Node) (e model.Extent, use model.Use, known bool) {
	t := b.trace
	switch {
	case n.Kind == shape.Host && t.Step != nil && (n.Range == t.Root || n.Range == t.StepRange):
		e, known = t.Root.Extent()
		e.Start, e.End = t.Step.Start, t.Step.End
		use, measured := b.mean(e)
		return e, use, known && measured
	case n.GPUTime < minCounted && n.Busy < minCounted:
	case n.Kind == shape.Host && n.Range.IsRange():
		return b.useOfAll(n, func(n *shape.Node) (model.Extent, int64) {
			e, _ := n.Range.Extent()
			e.Several = e.Several || n.Range.Untraced
			return e, n.Range.Busy
		})
	case n.Kind == shape.Graph || n.Kind == shape.Work && n.Work.Kind() != naming.Copy:
		return b.useOfAll(n, func(n *shape.Node) (model.Extent, int64) {
			return model.Extent{Start: n.Start, End: n.End, Device: n.Work.Stream.Device}, n.End - n.Start
		})
	}
	return e, use, false
}

// useOfAll returns the use during a node, or during the members of a fold. work gives a node's extent and its busy time.
func (b *Builder) useOfAll(n *shape.Node, work func(*shape.Node) (model.Extent, int64)) (all model.Extent, use model.Use, known bool) {
	if n.Fold.Count == 0 {
		e, busy := work(n)
		use, known = b.ownMean(e, busy)
		return e, use, known
	}
	var total, measured, busy int64
	for _, member := range n.Members() {
		e, ns := work(member)
		if member.Fold.Count > 0 || e.Start > e.End {
			return all, use, false
		}
		if total == 0 {
			all = e
		}
		all.Start, all.End, all.Several = min(all.Start, e.Start), max(all.End, e.End), all.Several || e.Several || e.Device != all.Device
		total, busy = total+e.End-e.Start, busy+ns
		own, ok := b.ownMean(e, ns)
		if ok {
			use, measured = use.Plus(own, float64(e.End-e.Start)), measured+e.End-e.Start
		}
	}
	switch {
	case measured > total/2:
		return all, model.Use{}.Plus(use, 1/float64(measured)), true
	case total > 0 && total >= (all.End-all.Start)/20*19: // they are short, but nothing else fits between them
		use, known = b.ownMean(all, busy)
		return all, use, known
	}
	return all, use, false
}

// ownMean is false if the SMs were active for longer than some work can account for. Other work then ran in its gaps.
func (b *Builder) ownMean(e model.Extent, busy int64) (model.Use, bool) {
	use, known := b.mean(e)
	return use, known && use.Explained(float64(busy)/float64(e.End-e.Start))
}

func (b *Builder) mean(e model.Extent) (model.Use, bool) {
	gpu := b.trace.Process.GPU(e.Device)
	if gpu == nil || e.Several || e.Start >= e.End {
		return model.Use{}, false
	}
	return gpu.Counters.Mean(e.Start, e.End)
}
