package correlate

import "github.com/gpuspan/gpuspan/cupti/event"

// Restate returns the events that another Correlator needs in order to understand a process's
// later GPU work without its past: its memory, the graphs that exist, its pace, and the calls that have not returned or
// whose work has not come.
func (c *Correlator) Restate(process uint32) []event.Event {
	p := c.processes[process]
	if p == nil {
		return nil
	}
	events := append(p.graphs.Restate(process, p.now), p.launches.Restate(process)...)
	events = append(events, p.restatePace()...)
	// It has the time of the process's start, so that it comes first and a part with little room has it.
	held := p.memory.Restate(event.Header{Process: process, Time: p.Start}, p.now)
	if held != nil {
		events = append(events, held)
	}
	for _, t := range p.threads.sorted() {
		call := t.restateCall(process)
		if call != nil {
			events = append(events, call)
		}
	}
	return events
}
