package perfetto

import (
	"fmt"
	"strconv"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// maxGPUs bounds the GPUs that get counter tracks.
const maxGPUs = 1024

// A gpu is a whole GPU. It looks like a process, which has only counter tracks.
type gpu struct {
	process
	values map[string]float64 // the latest of each track
}

// Measured implements [model.DeviceObserver].
func (w *Writer) Measured(command *model.Process, ev event.Event) {
	stats.EachMeasurement(ev, func(uuid string, m stats.Measurement) {
		g := w.gpu(command, uuid)
		name := m.Series.Name + " (" + m.Series.Group.Unit + ")"
		if g == nil {
			return
		}
		latest, known := g.values[name]
		if known && latest == m.Value {
			return
		}
		g.values[name] = m.Value
		w.begin("C", &g.process, 0, name)
		w.microseconds("ts", command.Date(m.Start)-w.origin)
		fmt.Fprintf(w.out, `,"args":{"value":%s}}`, strconv.FormatFloat(m.Value, 'f', -1, 32))
	})
}

func (w *Writer) gpu(command *model.Process, uuid string) *gpu {
	if w.gpus[uuid] == nil && len(w.gpus) < maxGPUs {
		g := &gpu{process: process{pid: firstStreamLane + len(w.pids)}, values: map[string]float64{}}
		w.gpus[uuid], w.pids[g.pid] = g, true
		w.setOrigin(command)
		w.label(&g.process, 0, "process_name", display.Prefix(uuid, 12)+" on "+command.Job.Host())
	}
	return w.gpus[uuid]
}
