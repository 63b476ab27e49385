package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/policy"
)

// Rhythm returns what is known of a process's steps and ranges, or nil if the process is unknown.
func (c *Correlator) Rhythm(process uint32) *policy.Rhythm {
	p := c.processes[process]
	if p == nil {
		return nil
	}
	return &p.capture.Rhythm
}

// switched follows a pause, a resume, or a switch of GPU capture.
func (p *process) switched(e *event.Switch) {
	changed := p.capture.Switch(e, p.now)
	off := p.capture.Off()
	if off {
		p.open.flagAll(p.capture.Paused())
		p.collectives.LaunchesMissed()
	}
	if p.capture.Paused() {
		p.collectives.Interrupted()
	}
	p.backwardCallers.forget(p)
	p.shares.Switched(p.now, off, p.capture.Paused())
	if !changed {
		return
	}
	p.Untraced, p.Paused = p.capture.OffTime()
	if off {
		for t := range p.threads.each {
			p.dropCall(t)
		}
		p.closeWindows(true)
		p.steps.Hole(p.now)
	}
	if p.run.Observer != nil {
		p.run.Observer.Switched(p.Process, p.now, !off)
	}
}

// launchedWhileOff reports whether work whose launch was not seen is from a time without capture.
func (p *process) launchedWhileOff(correlation uint32, start int64) bool {
	if correlation == 0 { // the GPU launched it, as in a graph's loop
		return p.capture.StartedWhileOff(start)
	}
	return p.capture.CalledWhileOff(p.launches.Widen(correlation))
}
