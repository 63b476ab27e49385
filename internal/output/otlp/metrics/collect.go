package metrics

import (
	"cmp"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A State is what other stages know of a run at one time.
type State struct {
	Command    *model.Process
	Start, Now int64 // since 1970
	Ledger     ledger.Ledger
	Devices    []*stats.Device
	Findings   []analysis.Finding
}

// A collection is the metrics of one instant.
type collection struct {
	metricdata.ResourceMetrics
	start, now  time.Time
	temporality metricdata.Temporality
}

func (c *collection) add(name, description, unit string, data metricdata.Aggregation) {
	scope := &c.ScopeMetrics[0]
	scope.Metrics = append(scope.Metrics, metricdata.Metrics{Name: name, Description: description, Unit: unit, Data: data})
}

func (m *Meter) collect(s State, temporality metricdata.Temporality) *collection {
	if temporality == metricdata.DeltaTemporality {
		s.Start = cmp.Or(m.collected, s.Start)
	}
	m.collected = s.Now
	c := &collection{start: time.Unix(0, s.Start), now: time.Unix(0, s.Now), temporality: temporality}
	c.Resource = resourceOf(s.Command)
	c.ScopeMetrics = []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: "github.com/gpuspan/gpuspan"}}}

	m.kernels.collect(c, "gpuspan.kernel.duration", "Kernels' times on the GPU.")
	m.ranges.collect(c, "gpuspan.range.duration", "NVTX ranges' times on the host.")
	m.stalls.collect(c, "gpuspan.stall.duration", "Times for which a thread waited for the GPU, for memory, or for code to be loaded.")
	m.collectSteps(c)
	m.collectSilences(c)
	m.collectFindings(c, s.Findings)

	busy := counter[float64]{m: m, c: c, name: "gpuspan.gpu.busy", scale: 1e9}
	for _, d := range s.Devices {
		busy.set(d.Busy(), identity(d.Device)...)
	}
	busy.finish("Time for which the job kept a GPU busy.", "s")
	m.collectHardware(c, s)
	m.collectMemory(c, s.Command)

	copied := counter[int64]{m: m, c: c, name: "gpuspan.memcpy.bytes", scale: 1}
	for k, bytes := range m.copied {
		copied.set(bytes, optional("cuda.memcpy.host_memory", k.hostMemory, attribute.String("hw.id", k.device), attribute.String("cuda.memcpy.kind", k.kind))...)
	}
	copied.finish("Bytes copied.", "By")

	events, l := counter[int64]{m: m, c: c, name: "gpuspan.events", scale: 1}, &s.Ledger
	outcome := attribute.Key("gpuspan.outcome")
	events.set(int64(l.Exported+l.Folded), outcome.String("exported"))
	events.set(int64(l.Filtered), outcome.String("filtered"))
	events.set(int64(l.SampledOut+l.OverRate), outcome.String("sampled_out"))
	events.set(int64(l.Unsent), outcome.String("unsent"))
	for reason, n := range l.Lost {
		events.set(int64(n), outcome.String("lost"), attribute.String("gpuspan.reason", ledger.Reason(reason).Key()))
	}
	events.finish("What has become of ranges, marks, GPU operations and calls.", "{event}")

	folded := counter[int64]{m: m, c: c, name: "gpuspan.events.folded", scale: 1}
	folded.set(int64(l.Folded))
	folded.finish("Those of the exported events that are only part of a sum.", "{event}")
	return c
}

// resourceOf describes the run and not one of its processes, since those may come and go without end.
func resourceOf(command *model.Process) *resource.Resource {
	start := command.Job
	attributes := optional(job.JobID, start.ID(command.Place), attribute.String("service.instance.id", fmt.Sprintf("%016x", start.Seed[0])))
	for _, a := range start.Resource {
		attributes = append(attributes, attribute.String(a.Key, a.Value))
	}
	return resource.NewSchemaless(attributes...)
}

func identity(d event.Device) []attribute.KeyValue {
	return optional("hw.model", d.Model, attribute.String("hw.id", d.UUID))
}

type counterKey struct {
	name       string
	attributes attribute.Distinct
}

// A counter gathers the points of a sum that only grows.
type counter[N int64 | float64] struct {
	m      *Meter
	c      *collection
	name   string
	scale  N // of the totals given to set, for each unit
	points []metricdata.DataPoint[N]
}

func (n *counter[N]) set(total int64, attributes ...attribute.KeyValue) {
	set, value := attribute.NewSet(attributes...), total
	if n.c.temporality == metricdata.DeltaTemporality {
		if n.m.reported == nil {
			n.m.reported = map[counterKey]int64{}
		}
		key := counterKey{n.name, set.Equivalent()}
		value, n.m.reported[key] = total-n.m.reported[key], total
	}
	n.points = append(n.points, metricdata.DataPoint[N]{Attributes: set, StartTime: n.c.start, Time: n.c.now, Value: N(value) / n.scale})
}

func (n *counter[N]) finish(description, unit string) {
	if len(n.points) > 0 {
		n.c.add(n.name, description, unit, metricdata.Sum[N]{DataPoints: n.points, Temporality: n.c.temporality, IsMonotonic: true})
	}
}
