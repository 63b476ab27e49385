package perfetto

import (
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestCounterTracksHaveEachChange(t *testing.T) {
	events := eventsOf(t, func(s *eventtest.Stream) {
		s.Measure(eventtest.MadeUpGPU{Uses: eventtest.KernelUses, Samples: true, Change: func(r *event.Reading) { r.Celsius = -1 }})
		s.Launch("matmul", 300*time.Millisecond)
		s.Sync()
		s.Sleep(5 * time.Millisecond)
	})
	tracks := map[string][]float64{}
	for _, e := range events["C "] {
		tracks[e.Name] = append(tracks[e.Name], e.Args["value"].(float64))
	}
	if !slices.Equal(tracks["tensor cores (%)"], []float64{89.9, 90, 0}) || !slices.Equal(tracks["SM clock (MHz)"], []float64{2000}) || tracks["temperature (°C)"] != nil {
		t.Errorf("got %v", tracks)
	}
}
