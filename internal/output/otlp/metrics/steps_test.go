package metrics

import (
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// collected returns each point that is not zero, or that is a gauge's, by its metric's name and its attributes.
func collected(m *Meter, findings ...analysis.Finding) map[string]float64 {
	points := map[string]float64{}
	c := m.collect(State{Command: &model.Process{Job: new(job.Start)}, Findings: findings}, metricdata.CumulativeTemporality)
	for _, metric := range c.ScopeMetrics[0].Metrics {
		note := func(a attribute.Set, value float64) {
			points[metric.Name+" "+a.Encoded(attribute.DefaultEncoder())] = value
		}
		switch data := metric.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				note(p.Attributes, p.Sum)
			}
		case metricdata.Sum[float64]:
			for _, p := range data.DataPoints {
				if p.Value != 0 {
					note(p.Attributes, p.Value)
				}
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				note(p.Attributes, p.Value)
			}
		}
	}
	return points
}

func TestOnlySteadyStepsAreTimedAndAllIdleTimeIsCounted(t *testing.T) {
	var m Meter
	p := &model.Process{Place: job.Place{Ranked: true, Rank: 3}}
	s := model.Stretch{Loop: new(model.Loop), End: 4e9, Usage: model.Usage{Idle: [model.Causes]int64{model.IdleHost: 1e9, model.Untraced: 2e9}}}
	for _, s.Phase = range []model.Phase{model.WarmUp, model.Steady, model.Steady} {
		m.Stepped(p, &s)
	}
	want := map[string]float64{
		"gpuspan.step.duration gpuspan.rank=3,gpuspan.step.loop=0":                           8,
		"gpuspan.gpu.idle gpuspan.idle.cause=host,gpuspan.rank=3,gpuspan.step.phase=steady":  2,
		"gpuspan.gpu.idle gpuspan.idle.cause=host,gpuspan.rank=3,gpuspan.step.phase=warm-up": 1,
	}
	got := collected(&m)
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v", got)
	}
	allocations := testing.AllocsPerRun(10, func() { m.Stepped(p, &s) })
	if allocations > 0 {
		t.Errorf("a step takes %v allocations", allocations)
	}
}

func TestAStepThatIsATenthSlowerIsInAnotherBucket(t *testing.T) {
	for ns := int64(100 * time.Microsecond); ns < int64(100*time.Second); ns += ns / 1000 {
		if fine.bucket(ns) == fine.bucket(ns+ns/10) {
			t.Fatalf("%d ns shares its bucket", ns)
		}
	}
}

func TestAFindingThatGoesAwayFallsToZero(t *testing.T) {
	var m Meter
	with := collected(&m, analysis.Finding{Kind: "starved", Stake: 2e9, Of: new(model.Process)})
	got := fmt.Sprint(with, collected(&m))
	if got != "map[gpuspan.finding.stake gpuspan.finding.kind=starved:2] map[gpuspan.finding.stake gpuspan.finding.kind=starved:0]" {
		t.Errorf("got %s", got)
	}
}
