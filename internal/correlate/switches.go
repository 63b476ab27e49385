package correlate

import "github.com/gpuspan/gpuspan/cupti/event"

// MidStep reports whether a process is likely to finish its capture period's first whole step soon.
func (c *Correlator) MidStep(process uint32) bool {
	p := c.processes[process]
	return p != nil && p.capture.MidStep(p.now)
}

func (p *process) switched(e *event.Switch) {
	changed := p.capture.Switch(e, p.now)
	off := p.capture.Off()
	if off {
		p.openWhenOff = p.opened
	}
	if p.capture.Paused() {
		p.openWhenPaused = p.opened
	}
	if !changed {
		return
	}
	p.Untraced, p.Paused = p.capture.OffTime()
	if off {
		for _, t := range p.threads {
			p.dropCall(t)
		}
		p.closeWindows(true)
	}
	if p.c.Observer != nil {
		p.c.Observer.Switched(p.Process, p.now, !off)
	}
}

// dropCall is for one that capture has ended in the middle of. Its work may have wrong times.
func (p *process) dropCall(t *thread) {
	if isSync(t.call.op) {
		p.waiters--
	}
	if l := t.call.launch; l != nil {
		l.Returned, l.optional, l.calling = p.now, true, false
		l.settle()
		p.byCorrelation.remove(l)
		p.c.pool.freeLaunch(l)
	}
	t.call = call{}
}

// launchedWhileOff reports whether work whose launch was not seen is from a time without capture.
func (p *process) launchedWhileOff(correlation uint32, start int64) bool {
	if correlation == 0 { // the GPU launched it, as in a graph's loop
		return p.capture.StartedWhileOff(start)
	}
	return p.capture.CalledWhileOff(p.unwrap(correlation))
}
