package recording

import (
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

const (
	// maxOpenBytes bounds the memory for open ranges. Beyond it the oldest are forgotten.
	maxOpenBytes = 32 << 20
	// openRangeBytes is the memory that an open range takes, without its text and its stack.
	openRangeBytes = 256
	// maxNameBytes bounds the memory for a process's names. Beyond it, the names of streams and threads are forgotten.
	maxNameBytes = 8 << 20
	nameBytes    = 256
	maxWarnings  = 50
)

// A checkpoint remembers the events that later ones depend on, so that a new part can restate them and be
// read alone. The time that it takes to note an event does not depend on how many ranges are open.
type checkpoint struct {
	start     job.Start
	warnings  []event.Notice
	processes map[uint32]*openProcess

	oldest, newest  *openRange // the ends of the list of all processes' open ranges
	spare           *openRange // closed ranges for reuse, linked by next
	bytes, maxBytes int64      // the memory that the open ranges take, and its limit
	forgot          bool       // some open ranges were forgotten to stay within maxBytes

	// latest caches the stack that was used last, since the next event nearly always uses it too.
	latest    *rangeGroup
	latestKey stackKey
}

type stackKey struct {
	process, thread uint32
	domain          string
}

type openProcess struct {
	start     event.ProcessStart
	devices   map[uint32]event.Device
	switches  map[bool]event.Switch
	threads   map[uint32]event.ThreadStart
	names     map[event.Name]event.Name // the key is a copy with no header or text
	nameBytes int
	domains   map[string]*openDomain
	started   map[uint64]*openRange
}

type openDomain struct {
	started rangeGroup
	stacks  map[uint32]*rangeGroup // by thread
}

// A rangeGroup is a thread's stack of pushed ranges, or a domain's started ranges in any order.
type rangeGroup struct{ ranges []*openRange }

type openRange struct {
	event.RangeStart // a pushed range is kept in this form too, with its depth as the ID
	previous, next   *openRange
	group            *rangeGroup
	startedIn        *openProcess // nil for a pushed range
	index            int          // a started range's position in its group
}

func (r *openRange) size() int64 {
	size := openRangeBytes + len(r.Message) + len(r.Fields) + len(r.Context.State)
	if r.Stack != nil {
		size += frameBytes * len(r.Stack.Frames)
	}
	return int64(size)
}

// note updates the checkpoint with the next event of the stream.
func (c *checkpoint) note(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Call, *event.Return, *event.Work, *event.Mark, *event.Watermark, *event.Sample:
	case *event.Push:
		c.push(e)
	case *event.Pop:
		c.closeFrom(c.stack(&e.Header, e.Domain), uint64(e.Depth))
	case *job.Start:
		c.start = *e
	case *event.Notice:
		if e.Warning && len(c.warnings) < maxWarnings {
			c.warnings = append(c.warnings, *e)
		}
	case *event.ProcessStart:
		c.endProcess(e.Process)
		c.processes[e.Process] = &openProcess{
			start: *e, devices: map[uint32]event.Device{}, switches: map[bool]event.Switch{}, threads: map[uint32]event.ThreadStart{},
			names: map[event.Name]event.Name{}, domains: map[string]*openDomain{}, started: map[uint64]*openRange{},
		}
	case *event.ProcessEnd:
		c.endProcess(e.Process)
	default:
		p := c.processes[e.Head().Process]
		if p != nil {
			c.noteIn(p, e)
		}
	}
}

func (c *checkpoint) noteIn(p *openProcess, ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.RangeStart:
		c.close(p.started[e.ID])
		r, group := c.newRange(), &p.domain(e.Domain).started
		r.RangeStart, r.startedIn, r.index = *e, p, len(group.ranges)
		p.started[e.ID] = r
		c.open(r, group)
	case *event.RangeEnd:
		c.close(p.started[e.ID])
	case *event.DomainEnd:
		c.endDomain(p, e.Domain)
	case *event.Gap:
		if e.LostEnd {
			for _, d := range p.domains {
				c.closeFrom(&d.started, 0)
			}
		}
	case *event.ThreadStart:
		c.endThread(p, e.Thread)
		p.threads[e.Thread] = *e
	case *event.ThreadEnd:
		c.endThread(p, e.Thread)
		p.forgetName(event.Name{Of: event.NamedThread, ID: uint64(e.Thread)})
	case *event.Switch:
		p.switches[e.GPU] = *e
	case *event.Device:
		p.devices[e.Index] = *e
	case *event.Name:
		p.name(e)
	}
}

func (p *openProcess) domain(name string) *openDomain {
	d := p.domains[name]
	if d == nil {
		d = &openDomain{stacks: map[uint32]*rangeGroup{}}
		p.domains[name] = d
	}
	return d
}

// stack returns a thread's pushed ranges in a domain, or nil if its process is unknown.
func (c *checkpoint) stack(h *event.Header, domain string) *rangeGroup {
	key := stackKey{h.Process, h.Thread, domain}
	if c.latest != nil && c.latestKey == key {
		return c.latest
	}
	p := c.processes[h.Process]
	if p == nil {
		return nil
	}
	stacks := p.domain(domain).stacks
	if stacks[h.Thread] == nil {
		stacks[h.Thread] = new(rangeGroup)
	}
	c.latest, c.latestKey = stacks[h.Thread], key
	return c.latest
}

func (c *checkpoint) push(e *event.Push) {
	stack := c.stack(&e.Header, e.Domain)
	if stack != nil {
		r := c.newRange()
		r.Header, r.Annotation, r.ID, r.Context, r.Stack, r.startedIn = e.Header, e.Annotation, uint64(e.Depth), e.Context, e.Stack, nil
		c.open(r, stack)
	}
}

func (c *checkpoint) newRange() *openRange {
	r := c.spare
	if r == nil {
		return new(openRange)
	}
	c.spare = r.next
	return r
}

func (c *checkpoint) open(r *openRange, group *rangeGroup) {
	r.previous, r.next, r.group = c.newest, nil, group
	if c.newest == nil {
		c.oldest = r
	} else {
		c.newest.next = r
	}
	c.newest, c.bytes, group.ranges = r, c.bytes+r.size(), append(group.ranges, r)
	for c.bytes > c.maxBytes {
		c.close(c.oldest)
		c.forgot = true
	}
}

// close forgets r, unless it is nil. A pushed range must be at the top or the bottom of its stack.
func (c *checkpoint) close(r *openRange) {
	if r == nil {
		return
	}
	ranges := r.group.ranges
	last := len(ranges) - 1
	switch {
	case r.startedIn != nil:
		delete(r.startedIn.started, r.ID)
		ranges[last].index = r.index
		ranges[r.index], r.group.ranges = ranges[last], ranges[:last]
	case ranges[last] == r:
		r.group.ranges = ranges[:last]
	default:
		r.group.ranges = ranges[1:]
	}
	if r.previous == nil {
		c.oldest = r.next
	} else {
		r.previous.next = r.next
	}
	if r.next == nil {
		c.newest = r.previous
	} else {
		r.next.previous = r.previous
	}
	c.bytes -= r.size()
	r.Message, r.Fields, r.Stack = "", "", nil
	r.next, c.spare = c.spare, r
}

// closeFrom closes a stack's ranges at that depth and deeper. A depth of 0 also empties a group of started ranges.
func (c *checkpoint) closeFrom(group *rangeGroup, depth uint64) {
	for group != nil && len(group.ranges) > 0 && group.ranges[len(group.ranges)-1].ID >= depth {
		c.close(group.ranges[len(group.ranges)-1])
	}
}

func (c *checkpoint) endThread(p *openProcess, thread uint32) {
	for _, d := range p.domains {
		c.closeFrom(d.stacks[thread], 0)
		delete(d.stacks, thread)
	}
	delete(p.threads, thread)
	c.latest = nil
}

func (c *checkpoint) endDomain(p *openProcess, name string) {
	d := p.domain(name)
	c.closeFrom(&d.started, 0)
	for _, stack := range d.stacks {
		c.closeFrom(stack, 0)
	}
	delete(p.domains, name)
	c.latest = nil
}

func (c *checkpoint) endProcess(number uint32) {
	p := c.processes[number]
	if p == nil {
		return
	}
	for _, name := range slices.Collect(maps.Keys(p.domains)) {
		c.endDomain(p, name)
	}
	delete(c.processes, number)
}

func (p *openProcess) name(e *event.Name) {
	key := event.Name{Of: e.Of, ID: e.ID, Domain: e.Domain}
	p.forgetName(key)
	if p.nameBytes > maxNameBytes {
		// Only streams and threads can be created without limit, so theirs are the names that pile up.
		for old := range p.names {
			if old.Of == event.NamedStream || old.Of == event.NamedThread {
				p.forgetName(old)
			}
		}
	}
	if p.nameBytes <= maxNameBytes {
		p.names[key] = *e
		p.nameBytes += nameBytes + len(e.Text)
	}
}

func (p *openProcess) forgetName(key event.Name) {
	old, known := p.names[key]
	if known {
		p.nameBytes -= nameBytes + len(old.Text)
		delete(p.names, key)
	}
}
