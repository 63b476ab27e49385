package perfetto

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// stepLane is above every thread id that Linux gives, and comes before the streams.
const stepLane = firstStreamLane - 1

// Stepped implements [model.StepObserver]. It gives each process a lane with its steps, and its long idle gaps in them.
func (w *Writer) Stepped(from *model.Process, s *model.Stretch) {
	if s.Loop == nil && len(s.Gaps) == 0 {
		return
	}
	p := w.process(from)
	if !p.stepped {
		p.stepped = true
		w.label(p, stepLane, "thread_name", "GPU steps and idle gaps")
	}
	if s.Loop != nil {
		w.slice(from, stepLane, "step", "GPU step", s.Start, s.End)
		fmt.Fprintf(w.out, `,"args":{"index":%d,"loop":%d,"phase":%q,"gpu_busy_ns":%d`, s.Index, s.Loop.Number, s.Phase, s.Busy)
		w.communication(s)
		for cause, ns := range s.Idle {
			if ns > 0 {
				fmt.Fprintf(w.out, `,"idle_%s_ns":%d`, model.Cause(cause), ns)
			}
		}
		_, _ = w.out.WriteString("}}")
	}
	for i := range s.Gaps {
		g := &s.Gaps[i]
		w.slice(from, stepLane, "idle", "idle: "+g.Cause.String(), g.Start, g.End)
		fmt.Fprintf(w.out, `,"args":{"next":%s,"during":%s`, w.quote(g.Next), display.Quote(g.During))
		if g.State != 0 {
			fmt.Fprintf(w.out, `,"thread_state":%q`, g.State)
		}
		if g.Stale {
			_, _ = w.out.WriteString(`,"after_site":true`)
		}
		w.endArguments(g.Stack)
	}
}
