package recording

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const partlyRestatedNotice = "more was open when the recording was rotated than it had room to restate, so some ranges are missing; raise --max-output-size"

// restate calls write with each event that a new part must begin with. Once full reports true, it leaves
// out all events except those without which the part would be misread. The function more may be nil. If not,
// it returns further events to restate for a process.
func (c *checkpoint) restate(now int64, more func(process uint32) []event.Event, write func(event.Event), full func() bool) {
	write(&c.start)
	var events, openCalls []event.Event
	for _, number := range slices.Sorted(maps.Keys(c.processes)) {
		write(&c.processes[number].start)
		events = c.processes[number].appendState(events)
	}
	for i := range c.warnings {
		write(&c.warnings[i])
	}
	for r := c.oldest; r != nil; r = r.next {
		events = append(events, r.event())
	}
	for _, number := range slices.Sorted(maps.Keys(c.processes)) {
		if more != nil {
			past, open := splitOpenCalls(more(number))
			events, openCalls = append(events, past...), append(openCalls, open...)
		}
	}
	slices.SortStableFunc(events, func(a, b event.Event) int { return cmp.Compare(a.Head().Time, b.Head().Time) })

	// Each thread with open ranges gets a Gap, because the earlier contents of those ranges are not in this part.
	var gaps []event.Header
	hasGap, partial := map[event.Header]bool{}, c.forgot
	for _, e := range events {
		if full() {
			partial = true
			break
		}
		write(e)
		// Only some events matter here.
		switch e.(type) {
		case *event.Push, *event.RangeStart:
			gap := event.Header{Process: e.Head().Process, Thread: e.Head().Thread, Time: now}
			if !hasGap[gap] {
				gaps, hasGap[gap] = append(gaps, gap), true
			}
		}
	}
	for _, gap := range gaps {
		write(&event.Gap{Header: gap})
	}
	// Open calls come last, because a Gap would end them.
	for _, e := range openCalls {
		write(e)
	}
	if partial {
		write(&event.Notice{Header: event.Header{Time: now}, Text: partlyRestatedNotice, Warning: true})
	}
}

func (r *openRange) event() event.Event {
	if r.startedIn != nil {
		return &r.RangeStart
	}
	return &event.Push{Header: r.Header, Annotation: r.Annotation, Depth: int(r.ID), Context: r.Context, Stack: r.Stack}
}

func (p *openProcess) appendState(events []event.Event) []event.Event {
	for _, t := range p.threads {
		events = append(events, &t)
	}
	for _, d := range p.devices {
		events = append(events, &d)
	}
	for _, s := range p.switches {
		events = append(events, &s)
	}
	for _, name := range p.names {
		events = append(events, &name)
	}
	return events
}

// splitOpenCalls separates the calls that are not directly followed by their Return from all other events.
func splitOpenCalls(events []event.Event) (rest, open []event.Event) {
	for i, e := range events {
		_, isCall := e.(*event.Call)
		returns := false
		if i+1 < len(events) {
			_, returns = events[i+1].(*event.Return)
		}
		if isCall && !returns {
			open = append(open, e)
		} else {
			rest = append(rest, e)
		}
	}
	return rest, open
}
