package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

var callNames = [...]string{
	event.OpKernel: "kernel launch", event.OpMemcpy: "copy", event.OpMemset: "memset", event.OpGraph: "graph launch",
	event.OpStreamSync: model.StreamSync.String(), event.OpEventSync: model.EventSync.String(), event.OpDeviceSync: model.DeviceSync.String(),
	event.OpFree: "free", event.OpLoad: model.ModuleLoad.String(), event.OpLink: model.JIT.String(), event.OpLookup: model.ModuleLoad.String(),
	event.OpAlloc: model.Allocation.String(),
}

// Activities returns what each running process is in the middle of. They are valid until the next event.
func (c *Correlator) Activities() []model.Activity {
	var all []model.Activity
	for _, p := range c.running() {
		off := p.capture.GPUOff()
		all = append(all, model.Activity{
			Process: p.Process, Paused: p.capture.Paused(), UsesGPU: p.launches.Watermark() > 0 || off, GPUOff: off,
			Ranges: p.ongoingRanges, Calls: p.ongoingCalls, Launches: p.ongoingLaunches, Away: p.awayThreads,
		})
	}
	return all
}

func (p *process) ongoingRanges(yield func(model.Ongoing) bool) {
	for r := range p.open.each {
		if !yield(model.Ongoing{Thread: r.Thread, Name: r.Name, Since: r.Start, Stack: r.Stack}) {
			return
		}
	}
}

func (p *process) ongoingCalls(yield func(model.Ongoing) bool) {
	for t := range p.threads.each {
		op, since := t.callOp()
		if op != 0 && int(op) < len(callNames) && !yield(model.Ongoing{Thread: &t.Thread, Name: callNames[op], Since: since, Stack: t.callStack()}) {
			return
		}
	}
}

func (p *process) ongoingLaunches(yield func(model.Ongoing) bool) {
	for c := range p.launches.Unfinished {
		if !yield(model.Ongoing{Thread: c.Thread, Name: p.run.names.launch(c), Range: c.RangeName, Since: c.Time, Stack: c.Stack}) {
			return
		}
	}
}

func (p *process) awayThreads(yield func(model.Ongoing, *event.Sample) bool) {
	for t := range p.threads.each {
		if t.sample.Time != 0 && !yield(model.Ongoing{Thread: &t.Thread, Since: t.left, Stack: t.sample.Stack}, &t.sample) {
			return
		}
	}
}
