package metrics

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// sameReading is Hardware that says the same of every GPU.
type sameReading Reading

func (r sameReading) Read(string) Reading { return Reading(r) }
func (sameReading) Close()                {}

func TestGaugesThatAGPUDoesNotTellAreLeftOut(t *testing.T) {
	c := new(Meter).collect(State{Command: &model.Process{Job: new(job.Start)}, Devices: []*stats.Device{{}}}, metricdata.CumulativeTemporality)
	before := len(c.ScopeMetrics[0].Metrics)
	c.addHardware(sameReading{Utilization: 0, MemoryUsed: 1, MemoryTotal: -1, Watts: -1, Celsius: 1})
	var names []string
	for _, m := range c.ScopeMetrics[0].Metrics[before:] {
		names = append(names, m.Name)
	}
	if !slices.Equal(names, []string{"hw.gpu.utilization", "hw.gpu.memory.usage", "hw.temperature"}) {
		t.Errorf("got %q", names)
	}
}
