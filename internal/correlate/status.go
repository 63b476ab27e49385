package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

var callNames = [...]string{
	event.OpKernel: "kernel launch", event.OpMemcpy: "copy", event.OpMemset: "memset", event.OpGraph: "graph launch",
	event.OpStreamSync: model.StreamSync.String(), event.OpEventSync: model.EventSync.String(), event.OpDeviceSync: model.DeviceSync.String(),
	event.OpFree: "free", event.OpLoad: model.ModuleLoad.String(), event.OpLink: model.JIT.String(), event.OpLookup: model.ModuleLoad.String(),
}

// Activities returns what each running process is in the middle of. They are valid until the next event.
func (c *Correlator) Activities() []model.Activity {
	var all []model.Activity
	for _, p := range c.running() {
		off := p.capture.GPUOff()
		all = append(all, model.Activity{
			Process: p.Process, Paused: p.capture.Paused(), UsesGPU: p.gpu > 0 || off, GPUOff: off,
			Ranges: p.ongoingRanges, Calls: p.ongoingCalls, Launches: p.ongoingLaunches,
		})
	}
	return all
}

func (p *process) ongoingRanges(yield func(model.Ongoing) bool) {
	for r := p.all.first; r != nil; r = r.links[inProcess].next {
		if !yield(model.Ongoing{Thread: r.Thread, Name: r.Name, Since: r.Start}) {
			return
		}
	}
}

func (p *process) ongoingCalls(yield func(model.Ongoing) bool) {
	for _, t := range p.threads {
		op := int(t.call.op)
		if op != 0 && op < len(callNames) && !yield(model.Ongoing{Thread: &t.Thread, Name: callNames[op], Since: t.call.time}) {
			return
		}
	}
}

func (p *process) ongoingLaunches(yield func(model.Ongoing) bool) {
	for _, l := range p.queue {
		if p.awaited(l) && !p.hasFinished(l) && !yield(model.Ongoing{Thread: l.Thread, Name: p.c.launchName(l), Range: l.in, Since: l.Time}) {
			return
		}
	}
}
